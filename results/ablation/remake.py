"""Remake the tables, plots and README of this folder: python results/ablation/remake.py"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from crfner.commands.terminal import note, progress_bar
from crfner.corpus.datasets import load_dataset
from crfner.experiments.ablation import DESIGNS, Ablation, LearningCurve, ablate, learning_curve
from crfner.experiments.runner import Runner
from crfner.experiments.splits import Split
from crfner.experiments.study import Study
from crfner.features.feature_set import FeatureSet
from crfner.files import make_folder, write_text
from crfner.machine import processor_name
from crfner.scoring.significance import Difference
from crfner.training.feature_choice import choose_features

CORPORA = {"harvey": "HarveyNER", "wnut17": "WNUT-17"}
CURVE = "learning-curve"
DEFAULT_DESIGNS = ["leave-one-out", "add-one", CURVE]
# For a significant fall in F1, and for a significant rise.
FINDINGS = {
    "leave-one-out": ("Removing these costs F1", "Removing these raises F1"),
    "add-one": ("Added alone, these cost F1", "Added alone, these raise F1"),
    "cumulative": ("Added in turn, these cost F1", "Added in turn, these raise F1"),
}


def quoted(change: Difference) -> str:
    return f"{100 * change.mean:+.2f}, interval {100 * change.low:+.2f} to {100 * change.high:+.2f}"


def ablation_summary(ablation: Ablation) -> str:
    changes = {ablation.steps[name].changed: change for name, change in ablation.changes.items()}
    ranked = sorted(changes, key=lambda group: -abs(changes[group].mean))
    sentences = []
    for opening, sign in zip(FINDINGS[ablation.design], (-1, 1), strict=True):
        groups = [g for g in ranked if changes[g].significant and sign * changes[g].mean > 0]
        if groups:
            listed = "; ".join(f"`{group}` ({quoted(changes[group])})" for group in groups)
            sentences.append(f"{opening} significantly: {listed}.")
    if not sentences:
        return (
            "No group makes a significant difference. The largest is that of "
            f"`{ranked[0]}` ({quoted(changes[ranked[0]])})."
        )
    if rest := [f"`{group}`" for group in ranked if not changes[group].significant]:
        sentences.append(f"No significant difference is shown for {', '.join(rest)}.")
    return " ".join(sentences)


def curve_summary(curve: LearningCurve) -> str:
    last = list(curve.changes.values())[-1]
    judgement = "significant" if last.significant else "not significant"
    return f"The change in F1 from half the training set to all is {judgement} ({quoted(last)})."


def prepared_note(features: FeatureSet) -> str:
    uses = {name: features.prepared_files([name]) for name in features.groups}
    marked = [f"`{name}` ({', '.join(files)})" for name, files in uses.items() if files]
    if not marked:
        return "No group here uses a prepared resource."
    return (
        "These groups use prepared resources, which `crfner data` cannot download, and so does "
        f"every row that keeps one of them: {'; '.join(marked)}."
    )


def sections(corpus: str, study: Study, designs: Iterable[str], folder: Path) -> Iterator[str]:
    yield f"## {CORPORA[corpus]}\n\n{prepared_note(study.features)}\n"
    for design in designs:
        started = time.perf_counter()
        findings = learning_curve(study) if design == CURVE else ablate(study, design)
        seconds = time.perf_counter() - started
        (table,) = findings.tables().values()
        stem = f"{corpus}-{design}"
        table.write(folder, stem)
        write_text(folder / f"{stem}.runs.json", json.dumps(findings.to_json()) + "\n")
        findings.draw(folder, f"{corpus}-")
        summary = curve_summary(findings) if design == CURVE else ablation_summary(findings)
        yield (
            f"### {design.capitalize().replace('g-c', 'g c')}\n\n{summary}\n\n"
            f"![{table.title}]({stem}.png)\n\n{table.to_markdown()}\n"
            f"These {len(table.rows)} rows × {len(study.seeds)} seeds took {seconds:.0f} s.\n"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=Path(__file__).parent)
    parser.add_argument("--designs", nargs="+", choices=[*DESIGNS, CURVE], default=DEFAULT_DESIGNS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--epochs", type=int, help="for a quick trial")
    return parser.parse_args()


def main() -> None:
    arguments, started = parse_arguments(), time.perf_counter()
    folder, body = make_folder(arguments.output), []
    for corpus in CORPORA:
        data = load_dataset(corpus, note)
        features = choose_features(corpus, data["train"])
        if arguments.epochs:
            features = replace(features, training={**features.training, "epochs": arguments.epochs})
        with tempfile.TemporaryDirectory() as runs, progress_bar(CORPORA[corpus]) as progress:
            runner = Runner(runs, arguments.jobs, progress=progress)
            split = Split(data["train"], {"dev": data["dev"]})
            study = Study(features, [split], range(arguments.seeds), runner, note)
            body += sections(corpus, study, arguments.designs, folder)
    flags = f" --designs {' '.join(arguments.designs)}" * (arguments.designs != DEFAULT_DESIGNS)
    flags += f" --seeds {arguments.seeds}" * (arguments.seeds != 5)
    flags += f" --epochs {arguments.epochs}" * bool(arguments.epochs)
    seconds = time.perf_counter() - started
    opening = f"""\
# Feature ablation

What each group of the feature sets `harvey` and `wnut17` is worth. Every row is retrained, and
its last epoch is scored on dev; the test sets are not used. The feature sets were themselves
developed with these dev sets in view, which favours the groups that were kept.

Every row keeps the whole set's settings and threshold. That handicaps a model with few groups, so
the add-one gains are overstated, on WNUT-17 greatly.

Groups overlap, so one that can be left out at no cost may still be useful when the others are
gone. Intervals are 95% and uncorrected; significance is after Holm's correction within a table
([method](../../docs/evaluation.md#intervals-and-tests)).

`python results/ablation/remake.py{flags}` makes everything here, this page included.
It took {seconds:.0f} s with `--jobs {arguments.jobs}` on {processor_name()}. A run that two
tables share is trained once. Each table is also here as JSON, CSV and LaTeX, and its `.runs.json`
has every run's signature.
"""
    write_text(folder / "README.md", "\n".join([opening, *body]))


if __name__ == "__main__":
    main()
