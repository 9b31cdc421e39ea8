"""Remake the tables, figures and README of this folder: python results/harvey/remake.py"""

import argparse
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from crfner.experiments.figures import COLOURS, draw_bars, figure
from crfner.experiments.findings import CHANGE_HEADER, change_cells, compare
from crfner.experiments.tables import Measure, Table, mean_and_spread
from published import TABLE_5

from crfner.commands.terminal import note, progress_bar
from crfner.corpus.datasets import load_dataset
from crfner.corpus.sentence import Sentence
from crfner.experiments.curricula import PLAIN, CurriculumStudy, grid, study_curricula
from crfner.experiments.runner import Runner
from crfner.experiments.splits import Split
from crfner.experiments.study import Study
from crfner.files import make_folder, write_text
from crfner.machine import processor_name
from crfner.scoring.counts import Counts
from crfner.scoring.seen import Seen
from crfner.scoring.significance import Difference, estimate, paired_tests
from crfner.scoring.statistics import describe_entities
from crfner.scoring.subsets import sentence_subsets
from crfner.training.curriculum import Curriculum
from crfner.training.feature_choice import choose_features

COLUMNS = ("POINT", "AREA", "ROAD", "RIVER", "micro")
RATES = ("precision", "recall", "f1")
MEASURES = ("max", "complex", "commonness")
PAPER_SUBSETS = ("short", "long", "simple", "complex")
SubsetCounts = Mapping[str, Mapping[str, list[Counts]]]  # configuration, subset, seed


def triple(values: Sequence[float]) -> Measure:
    parts = dict(zip(("P", "R", "F1"), values, strict=True))
    return Measure(" / ".join(f"{value:.2f}" for value in values), parts)


def table_5(findings: CurriculumStudy) -> Table:
    rows = []
    for name in (PLAIN, *findings.curricula):
        runs = [{**c.by_type, "micro": c.micro} for c in findings.outcomes[name].counts("test")]
        cells = [
            triple([100 * fmean(getattr(run[column], rate) for run in runs) for rate in RATES])
            for column in COLUMNS
        ]
        rows.append(["CRF" if name == PLAIN else f"CRF, {name}", "measured", *cells])
    for name, scores in TABLE_5.items():
        rows.append([name, "published", *(triple(scores[column]) for column in COLUMNS)])
    caveat = (
        "The paper's columns for Point and Area, and for Road and River, are exchanged here: only "
        "then do its recalls fit the test set's counts and its own micro recalls."
    )
    header = ["system", "source", *(column.capitalize() for column in COLUMNS)]
    return Table("Test precision / recall / F1", header, rows, caveat, text_columns=2)


def figure_2(path: Path, sentences: Sequence[Sentence]) -> None:
    statistics = describe_entities(sentences)
    lengths = statistics["entity_lengths"]
    lengths = {str(n): lengths.get(str(n), 0) for n in range(1, max(map(int, lengths)) + 1)}
    clues = dict(sorted(statistics["entity_clues"].items(), key=lambda item: -item[1]))
    titles = "Entities by length in tokens", "Complex entities by clue word"
    with figure(path, 11, 3.4, 2) as panels:
        for axes, counts, title in zip(panels, (lengths, clues), titles, strict=True):
            draw_bars(axes, list(counts), {"": list(counts.values())}, "entities", None, "{:.0f}")
            axes.set_title(title)


def percentages(runs: Sequence[Counts]) -> list[float]:
    return [100 * run.micro.f1 for run in runs]


def figure_3(path: Path, subsets: SubsetCounts) -> None:
    scores = {
        name: [percentages(subsets[name][subset]) for subset in PAPER_SUBSETS]
        for name in (PLAIN, *MEASURES)
    }
    means, spreads = (
        {name: list(map(summary, row)) for name, row in scores.items()}
        for summary in (fmean, stdev)
    )
    with figure(path, 9, 3.8) as (axes,):
        draw_bars(axes, PAPER_SUBSETS, means, "test F1, mean ± sd over seeds", spreads)
        axes.set_title("Easy and hard subsets, by curriculum")


def figure_4(path: Path, findings: CurriculumStudy) -> None:
    scores = {name: percentages(each.counts("test")) for name, each in findings.outcomes.items()}
    with figure(path, 7.5, 3.6) as (axes,):
        mean, spread = fmean(scores[PLAIN]), stdev(scores[PLAIN])
        axes.axhspan(mean - spread, mean + spread, color="black", alpha=0.07, linewidth=0)
        axes.axhline(mean, color="black", linewidth=1, label="no curriculum")
        for index, (label, prefix) in enumerate((("easy first", ""), ("hard first", "anti-"))):
            rows = [scores[prefix + name] for name in MEASURES]
            places = [place + 0.2 * index - 0.1 for place in range(len(rows))]
            means, spreads = list(map(fmean, rows)), list(map(stdev, rows))
            axes.errorbar(places, means, spreads, fmt="o", color=COLOURS[index], label=label)
        axes.set_xticks(range(len(MEASURES)), MEASURES)
        axes.set(xlim=(-0.5, len(MEASURES) - 0.5), ylabel="test F1, mean ± sd over seeds")
        axes.set_title("Curriculum against anti-curriculum")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def subset_table(subsets: SubsetCounts) -> Table:
    header = [
        f"{name.replace('_', ' ')} ({len(r[0].table):,})" for name, r in subsets[PLAIN].items()
    ]
    rows = [
        [name, *(mean_and_spread([run.micro.f1 for run in runs]) for runs in row.values())]
        for name, row in subsets.items()
    ]
    return Table("Test F1 by subset (tweets)", ["curriculum", *header], rows)


def direction_table(changes: Mapping[str, Difference]) -> Table:
    rows = [[name, *change_cells(change)] for name, change in changes.items()]
    return Table("Easy first minus hard first, test F1", ["difficulty", *CHANGE_HEADER], rows)


def quoted(name: str, change: Difference, scale: float = 100) -> str:
    mean, low, high = (scale * value for value in change[:3])
    return f"{name} ({mean:+.2f}, interval {low:+.2f} to {high:+.2f})"


def significant(changes: Mapping[str, Difference], sign: int) -> list[str]:
    return [name for name, each in changes.items() if each.significant and sign * each.mean > 0]


def verdict(changes: Mapping[str, Difference], words: Sequence[str], scale: float = 100) -> str:
    """`words` are for a difference above zero and one below."""
    if not changes:
        return "Too few runs reached the target to tell."
    sentences = [
        f"Significantly {word}: {'; '.join(quoted(n, changes[n], scale) for n in names)}."
        for word, sign in zip(words, (1, -1), strict=True)
        if (names := significant(changes, sign))
    ]
    if sentences:
        if not all(change.significant for change in changes.values()):
            sentences.append("No other difference is significant.")
        return " ".join(sentences)
    ranked = sorted(changes, key=lambda name: changes[name].mean)
    ends = (quoted(name, changes[name], scale) for name in (ranked[0], ranked[-1]))
    return f"No difference is significant. They range from {' to '.join(ends)}."


def headline(findings: CurriculumStudy) -> str:
    if better := significant(findings.equal_epochs, 1):
        return f"**Yes: {', '.join(better)} raised test F1 significantly.**"
    if better := significant(findings.equal_work, 1):
        return f"**Only under a budget: {', '.join(better)} won at equal work, not equal epochs.**"
    ceiling = 100 * max(change.high for change in findings.equal_epochs.values())
    return (
        "**No: no curriculum raised test F1 significantly.** The intervals rule out a gain above "
        f"{max(0, ceiling):.1f} F1; this test set cannot rule out a smaller one."
    )


def readme(
    findings: CurriculumStudy,
    tables: Mapping[str, Table],
    directions: Mapping[str, Difference],
    by_subset: Mapping[str, Difference],
    remade: str,
) -> str:
    study, plain = findings.study, findings.outcomes[PLAIN]
    f1, first = estimate(plain.counts("test")), plain.runs[0]
    shown = {name: table.to_markdown() for name, table in tables.items()}
    better = "better", "worse"
    return f"""\
# Curricula on HarveyNER

The study of Chen, Xu, Zhang and Huang, "Crossroads, Buildings and Neighborhoods: A Dataset for
Fine-grained Location Recognition" (NAACL 2022), repeated with a CRF on the data that their
annotators labelled. Published figures are from the paper's submitted version.

{remade}

## Does a curriculum help a CRF?

{headline(findings)}

Without one, test F1 is {100 * f1.mean:.2f} (95% interval {100 * f1.low:.1f} to \
{100 * f1.high:.1f}).

- **F1 at equal epochs.** {verdict(findings.equal_epochs, better)}
- **F1 at equal work.** {verdict(findings.equal_work, better)}
- **Passes to reach a dev F1 of {100 * findings.target:.1f}.** \
{verdict(findings.speed, ("slower", "faster"), 1)}
- **F1 on the paper's four subsets.** {verdict(by_subset, better)}
- **Easy first, compared with hard first.** {verdict(directions, better)}

Every run uses the default feature set (`{study.features.name}`) for \
{first.details["settings"]["epochs"]} epochs, and its last epoch is scored, so nothing is chosen
on dev or test. Curricula start on half the tweets and reach all of them halfway; lambda is 1.
There are {len(study.seeds)} seeds. Intervals are 95% and uncorrected; significance is after Holm's
correction within each point above ([method](../../docs/evaluation.md#intervals-and-tests)).

![Each curriculum's change in F1](changes.png)

{shown["equal-epochs"]}
{shown["equal-work"]}
![Dev F1 against work](work.png)

{shown["speed"]}
## Table 5

{shown["table5"]}
## Figure 2: the hard entities

![Entities by length and by clue word, over all three splits](figure2.png)

## Figure 3: easy and hard subsets

![Test F1 on the four subsets](figure3.png)

{shown["subsets"]}
## Figure 4: the direction of the curriculum

![Easy first against hard first](figure4.png)

{shown["direction"]}
Each table is also here as JSON, CSV and LaTeX. `curriculum.runs.json` has every run's signature.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=Path(__file__).parent)
    parser.add_argument("--seeds", type=int, default=5, choices=range(2, 101), metavar="N")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--epochs", type=int, help="for a quick trial")
    return parser.parse_args()


def main() -> None:
    arguments, started = parse_arguments(), time.perf_counter()
    folder = make_folder(arguments.output)
    corpora = load_dataset("harvey", note)
    train, dev, test = corpora["train"], corpora["dev"], corpora["test"]
    features = choose_features(None, train)
    if arguments.epochs:
        features = replace(features, training={**features.training, "epochs": arguments.epochs})
    with progress_bar("Runs") as progress:
        runner = Runner(jobs=arguments.jobs, progress=progress)
        split = Split(train, {"dev": dev, "test": test})
        study = Study(features, [split], range(arguments.seeds), runner, note)
        findings = study_curricula(study, grid(Curriculum()))

    masks = sentence_subsets(test, Seen.of(train))
    subsets = {
        name: {
            subset: [run.select(mask) for run in findings.outcomes[name].counts("test")]
            for subset, mask in masks.items()
        }
        for name in (PLAIN, *findings.curricula)
    }
    by_subset = paired_tests(
        {
            f"{name} on {subset}": (subsets[name][subset], subsets[PLAIN][subset])
            for name in findings.curricula
            for subset in PAPER_SUBSETS
        }
    )
    directions = compare(findings.outcomes, {name: f"anti-{name}" for name in MEASURES}, "test")
    tables = findings.tables() | {
        "table5": table_5(findings),
        "subsets": subset_table(subsets),
        "direction": direction_table(directions),
    }
    for name, table in tables.items():
        table.write(folder, name)
    write_text(folder / "curriculum.runs.json", json.dumps(findings.to_json()) + "\n")
    findings.draw(folder)
    figure_2(folder / "figure2.png", [*train, *dev, *test])
    figure_3(folder / "figure3.png", subsets)
    figure_4(folder / "figure4.png", findings)
    flags = f" --seeds {arguments.seeds}" * (arguments.seeds != 5)
    flags += f" --epochs {arguments.epochs}" * bool(arguments.epochs)
    remade = (
        f"`python results/harvey/remake.py{flags}` makes everything here, this page included. It "
        f"took {time.perf_counter() - started:.0f} s with `--jobs {arguments.jobs}` on "
        f"{processor_name()}."
    )
    write_text(folder / "README.md", readme(findings, tables, directions, by_subset, remade))


if __name__ == "__main__":
    main()
