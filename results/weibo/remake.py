"""The Weibo baseline, the steps that lead to it, and joint training with word segmentation."""

import math
import warnings
from pathlib import Path

import numpy as np

from crfner.datasets import load_dataset
from crfner.errors import CrfnerWarning
from crfner.experiments.outcomes import Outcomes, changes_in_f1
from crfner.experiments.splits import Split
from crfner.reporting.figures import draw_forest, figure
from crfner.reporting.tables import (
    CHANGE_HEADER,
    Cell,
    Table,
    change_cells,
    interval,
    mean_and_spread,
    number,
)
from crfner.scoring.counts import Counts
from crfner.scoring.seen import Seen
from crfner.scoring.significance import Difference, estimate
from crfner.scoring.subsets import names_and_nominals
from crfner.training.joint import MODES
from results.remaking import note, start
from results.weibo import systems
from results.weibo.systems import ALONE, BASELINE, FIXED, LADDER, LAMBDAS, VARIANTS

HEADLINES = {
    "crfner baseline weibo": BASELINE,
    "the same, without the prepared text": systems.UNPREPARED,
    "the same, with only what crfner data downloads (weibo-pipeline)": systems.DOWNLOADS,
    "default features, no outside resources": systems.PLAIN,
}
# For each table, its rows and the row that each is tested against.
STEPS = {name: other for name, (_, other) in LADDER.items()}
OTHERS = {name: other for name, (_, other) in VARIANTS.items()}
JOINT = {
    FIXED: None,
    ALONE: FIXED,
    **dict.fromkeys((*MODES, systems.SPARSE, systems.PIPELINE), ALONE),
    systems.STACKED: BASELINE,
}
SWEEP = {f"lambda {weight}": ALONE if weight else None for weight in LAMBDAS}


def spread(counts: list[Counts]) -> Cell:
    return mean_and_spread([each.micro.f1 for each in counts])


def headline_table(outcomes: Outcomes, fresh: np.ndarray) -> Table:
    rows: list[list[Cell]] = []
    for label, name in HEADLINES.items():
        test, strict = outcomes[name].counts("test"), outcomes[name].counts("strict")
        kinds = [names_and_nominals(each) for each in strict]
        cells = [spread(test), interval(*estimate(test)[2:], ".1f"), spread(strict)]
        cells += [spread([each[kind] for each in kinds]) for kind in ("names", "nominals")]
        rows.append([label, *cells, spread([each.select(fresh) for each in test])])
    published = {"2015 model": (56.05, None, None), "2016 joint LSTM": (58.99, 55.28, 62.97)}
    rows += [[f"published: {n}", None, None, *map(number, f), None] for n, f in published.items()]
    header = ["system", "F1", "95% interval", "B- rule", "names", "nominals", "without copies"]
    return Table("Revised test set", header, rows)


def changes_of(outcomes: Outcomes, against: dict) -> dict[str, Difference]:
    baselines = {name: other for name, other in against.items() if other}
    return changes_in_f1(outcomes, baselines, "test")


def short(name: str) -> str:
    return "baseline" if name == BASELINE else name


def table(title: str, outcomes: Outcomes, against: dict, words: bool = False) -> Table:
    changes, rows = changes_of(outcomes, against), []
    for name, other in against.items():
        test = outcomes[name].counts("test")
        row = [name, other and short(other)]
        row += [spread(outcomes[name].counts("dev")), spread(test)]
        row += [interval(*estimate(test)[2:], ".1f"), *change_cells(changes.get(name))]
        if words:
            f1s = [run.details["word_f1"] for run in outcomes[name].runs]
            row.append(mean_and_spread(f1s) if all(f1s) else None)
        rows.append(row)
    header = ["system", "against", "dev F1", "test F1", "test interval", *CHANGE_HEADER]
    return Table(title, header + ["PKU word F1"] * words, rows, text_columns=2)


def joint_ceiling(outcomes: Outcomes) -> float:
    """The largest gain from the segmentation loss that any interval allows, rounded up."""
    by_mode = changes_of(outcomes, JOINT)
    changes = [*(by_mode[mode] for mode in MODES), *changes_of(outcomes, SWEEP).values()]
    return math.ceil(1000 * max(change.high for change in changes)) / 10


def draw_changes(path: Path, outcomes: Outcomes) -> None:
    changes = {
        f"{name}  (against {short(against[name])})": change
        for against in (STEPS, OTHERS, JOINT)
        for name, change in changes_of(outcomes, against).items()
    }
    with figure(path, 11, 5.6) as (axes,):
        draw_forest(axes, changes)
        axes.set_title("Weibo NER, revised test set")


def main() -> None:
    remake = start(__file__)
    with warnings.catch_warnings(action="ignore", category=CrfnerWarning):  # tags opened by I-
        weibo, pku = load_dataset("weibo", note), load_dataset("pku", note)
    test = weibo["test"]
    scored = {"dev": weibo["dev"], "test": test, "strict": [each.strict() for each in test]}
    split = Split(weibo["train"], scored)
    outcomes = systems.ordinary_outcomes(remake, split) | systems.joint_outcomes(remake, split, pku)

    remake.fill(
        {
            "scores": headline_table(outcomes, ~Seen.of(weibo["train"]).copies(test)),
            "ladder": table("Each row adds to the one above", outcomes, STEPS),
            "variants": table("Other combinations", outcomes, OTHERS),
            "joint": table("Modes of joint training", outcomes, JOINT, words=True),
            "lambda": table("Lambda, in joint mode", outcomes, SWEEP, words=True),
            "ceiling": str(joint_ceiling(outcomes)),
            "file": f"`{Path(pku['train'].path).name}`",
            "method": remake.method(),
        }
    )
    remake.write_runs(outcomes, details=["word_f1"])
    draw_changes(remake.folder / "changes.png", outcomes)


if __name__ == "__main__":
    main()
