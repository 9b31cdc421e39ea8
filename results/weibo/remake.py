"""Remake the tables, figure and README of this folder: python results/weibo/remake.py"""

import argparse
import math
import warnings
from pathlib import Path

import numpy as np
import runs
from runs import ALONE, BASELINE, DOWNLOADS, FIXED, LADDER, LAMBDAS, UNPREPARED, VARIANTS

from crfner.commands.terminal import note, progress_bar
from crfner.corpus.datasets import load_dataset
from crfner.errors import CrfnerWarning
from crfner.experiments.figures import draw_forest, figure
from crfner.experiments.findings import CHANGE_HEADER, change_cells, compare
from crfner.experiments.runner import Runner
from crfner.experiments.splits import Split
from crfner.experiments.study import Outcome
from crfner.experiments.tables import Cell, Table, interval, mean_and_spread, number
from crfner.files import make_folder, write_text
from crfner.scoring.counts import Counts
from crfner.scoring.seen import Seen
from crfner.scoring.significance import Difference, estimate
from crfner.scoring.subsets import names_and_nominals
from crfner.training.joint import MODES

Outcomes = dict[str, Outcome]
STEPS = {name: other for name, (_, other) in LADDER.items()}
OTHERS = {name: other for name, (_, other) in VARIANTS.items()}
JOINT = {FIXED: None, ALONE: FIXED, **dict.fromkeys((*MODES, runs.SPARSE, runs.PIPELINE), ALONE)}
JOINT |= {runs.STACKED: BASELINE}
SWEEP = {f"lambda {weight}": ALONE if weight else None for weight in LAMBDAS}


def spread(counts: list[Counts]) -> Cell:
    return mean_and_spread([each.micro.f1 for each in counts])


def headline_table(outcomes: Outcomes, fresh: np.ndarray) -> Table:
    systems = {
        "crfner baseline weibo": BASELINE,
        "the same, without the prepared text": UNPREPARED,
        "the same, with only what crfner data downloads (weibo-pipeline)": DOWNLOADS,
    }
    rows: list[list[Cell]] = []
    for label, name in systems.items():
        test, strict = outcomes[name].counts("test"), outcomes[name].counts("strict")
        kinds = [names_and_nominals(each) for each in strict]
        cells = [spread(test), interval(*estimate(test)[2:], ".1f"), spread(strict)]
        cells += [spread([each[kind] for each in kinds]) for kind in ("names", "nominals")]
        rows.append([label, *cells, spread([each.select(fresh) for each in test])])
    published = {"2015 model": (56.05, None, None), "2016 joint LSTM": (58.99, 55.28, 62.97)}
    rows += [[f"published: {n}", None, None, *map(number, f), None] for n, f in published.items()]
    header = ["system", "F1", "95% interval", "B- rule", "names", "nominals", "without copies"]
    remark = (
        f"F1 counts {test[0].micro.gold} entities, as conlleval does. The authors' B- rule counts "
        f"{strict[0].micro.gold}, and is used for names and nominals too. {(~fresh).sum()} of the "
        f"{len(fresh)} test messages also occur in train; the last column leaves them out."
    )
    return Table("Revised test set", header, rows, remark)


def changes_of(outcomes: Outcomes, against: dict) -> dict[str, Difference]:
    return compare(outcomes, {name: other for name, other in against.items() if other}, "test")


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


def verdict(changes: dict[str, Difference]) -> str:
    def listed(label: str, chosen) -> str:
        names = [f"{n} ({100 * c.mean:+.1f})" for n, c in changes.items() if chosen(c)]
        return f"- **{label}:** {'; '.join(names)}.\n" if names else ""

    return (
        listed("Helps", lambda change: change.significant and change.mean > 0)
        + listed("Hurts", lambda change: change.significant and change.mean < 0)
        + listed("No significant change", lambda change: not change.significant)
    )


def joint_answer(outcomes: Outcomes) -> str:
    changes = {n: c for n, c in changes_of(outcomes, JOINT).items() if n in MODES}
    changes |= changes_of(outcomes, SWEEP)
    if better := [name for name, c in changes.items() if c.significant and c.mean > 0]:
        return f"**Joint training helps NER: {', '.join(better)}.**"
    ceiling = math.ceil(1000 * max(change.high for change in changes.values())) / 10
    return (
        "**In this linear model the segmentation loss does not help NER significantly, in any mode "
        f"or at any lambda.** The intervals rule out a gain above {ceiling} F1."
    )


def readme(outcomes: Outcomes, tables: dict[str, Table], seeds: int, pku_file: str) -> str:
    shown = {name: each.to_markdown() for name, each in tables.items()}
    return f"""\
# Weibo NER

Peng and Dredze's corpus, as revised by He and Sun. Published figures are from the authors'
supplement to "Improving Named Entity Recognition for Chinese Social Media with Word Segmentation
Representation Learning" (ACL 2016). `python results/weibo/remake.py` makes everything here, this
page included. [The manual](../../docs/chinese.md) describes the models.

{shown["scores"]}
The baseline has resources that the published models lacked (BERT's input table, and other
unlabelled text), so this is no like-for-like comparison of models.

- Figures are the mean ± sd over {seeds} seeds of the tagger. The vectors and the pipeline's
  segmenter are built once, so their own randomness is not in the spread.
- Features and settings were chosen by four-fold cross-validation over train and dev, so dev scores
  are a little high. One earlier configuration was also scored on test, once (60.39, one seed).
  Every run trains on train alone, and its last epoch is scored.
- Segmenters are trained on `{pku_file}`. No system reads the files' position digits.
- The prepared text is `unlabelled/weibo.txt.gz`: 451,842 messages, with those of dev and test
  removed. It is no public download. BERT's table comes from the Hugging Face hub.
- Intervals are 95%, and allow for the sample of messages and for seeds. Holm's correction is
  within each table ([method](../../docs/evaluation.md#intervals-and-tests)).

## The ladder

{shown["ladder"]}
{verdict(changes_of(outcomes, STEPS))}
{shown["variants"]}
{verdict(changes_of(outcomes, OTHERS))}
"Characters only" is the default set. It and the two other bundled sets have the default settings.
All other rows have the baseline's, whose heavy dropout and slow sparse features suit a model with
vectors and starve one without. So the ladder's first step changes the settings too.

## Joint training

{joint_answer(outcomes)}

Unless a row says otherwise, the tagger has the baseline's character features and settings, and a
window of shared vectors, which start as skip-gram character vectors from the prepared text.
The segmenter reads only that window, and lambda is 1. At lambda 0 the NER loss alone
tunes the vectors.

{shown["joint"]}
{verdict(changes_of(outcomes, JOINT))}
{shown["lambda"]}
![Each change in test F1, with its interval](changes.png)

Each table is also here as JSON, CSV and LaTeX.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=Path(__file__).parent)
    parser.add_argument("--runs", metavar="DIR", help="keep finished runs here, and reuse them")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    folder, seeds = make_folder(arguments.output), range(arguments.seeds)
    with warnings.catch_warnings(action="ignore", category=CrfnerWarning):  # tags opened by I-
        weibo, pku = load_dataset("weibo", note), load_dataset("pku", note)
    test = weibo["test"]
    scored = {"dev": weibo["dev"], "test": test, "strict": [each.strict() for each in test]}
    with progress_bar("Runs") as progress:
        split, runner = Split(weibo["train"], scored), Runner(arguments.runs, progress=progress)
        outcomes = runs.ordinary_outcomes(split, seeds, runner)
        outcomes |= runs.joint_outcomes(split, pku, seeds, runner)

    tables = {
        "scores": headline_table(outcomes, ~Seen.of(weibo["train"]).copies(test)),
        "ladder": table("Each row adds to the one above", outcomes, STEPS),
        "variants": table("Other combinations", outcomes, OTHERS),
        "joint": table("Modes of joint training", outcomes, JOINT, words=True),
        "lambda": table("Lambda, in joint mode", outcomes, SWEEP, words=True),
    }
    for name, each in tables.items():
        each.write(folder, name)
    changes = {
        f"{name}  (against {short(against[name])})": change
        for against in (STEPS, OTHERS, JOINT)
        for name, change in changes_of(outcomes, against).items()
    }
    with figure(folder / "changes.png", 11, 5.6) as (axes,):
        draw_forest(axes, changes)
        axes.set_title("Weibo NER, revised test set")
    page = readme(outcomes, tables, len(seeds), Path(pku["train"].path).name)
    write_text(folder / "README.md", page)


if __name__ == "__main__":
    main()
