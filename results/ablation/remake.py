"""Leave-one-out and add-one ablations, and a learning curve, of the English feature sets."""

import tempfile
from dataclasses import replace

from crfner.datasets import load_dataset
from crfner.experiments.ablation import ablate, learning_curve
from crfner.experiments.splits import Split
from crfner.experiments.study import Study
from crfner.reporting.studies import (
    ablation_table,
    draw_ablation,
    draw_learning_curve,
    learning_curve_table,
)
from results.remaking import Remake, note, start


def remake_corpus(remake: Remake, name: str) -> None:
    data = load_dataset(name, note)
    split = Split(data["train"], {"dev": data["dev"]})
    study = Study(remake.features(name, split.train), [split], remake.seeds, remake.runner, note)
    regions, outcomes = {f"{name}-method": remake.method()}, {}
    for design in ("leave-one-out", "add-one"):
        ablation = ablate(study, design)
        draw_ablation(remake.folder / f"{name}-{design}.png", ablation)
        regions[f"{name}-{design}"] = ablation_table(ablation)
        outcomes |= ablation.outcomes
    curve = learning_curve(study)
    draw_learning_curve(remake.folder / f"{name}-learning-curve.png", curve)
    remake.fill(regions | {f"{name}-learning-curve": learning_curve_table(curve)})
    remake.write_runs(outcomes | curve.outcomes, f"{name}-runs", ["weights"])


def main() -> None:
    remake = start(__file__, parts=("harvey", "wnut17"))
    # Runs are kept in any case, so that one which two tables share is trained once.
    with tempfile.TemporaryDirectory() as scratch:
        runner = replace(remake.runner, folder=remake.runner.folder or scratch)
        for name in remake.parts:
            remake_corpus(replace(remake, runner=runner), name)


if __name__ == "__main__":
    main()
