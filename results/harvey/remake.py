"""The curriculum study of the HarveyNER paper, with its Table 5 and Figures 2 to 4."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Sentence
from crfner.datasets import load_dataset
from crfner.experiments.curricula import PLAIN, CurriculumStudy, grid, study_curricula
from crfner.experiments.outcomes import Outcome, Outcomes, Run, changes_in_f1
from crfner.experiments.splits import Split
from crfner.experiments.study import Study
from crfner.reporting.curricula import curriculum_tables, draw_curricula
from crfner.reporting.figures import COLOURS, figure, legend
from crfner.reporting.tables import CHANGE_HEADER, Measure, Table, change_cells, mean_and_spread
from crfner.scoring.counts import Counts
from crfner.scoring.seen import Seen
from crfner.scoring.significance import paired_tests
from crfner.scoring.statistics import describe_entities
from crfner.scoring.subsets import sentence_subsets
from crfner.training.curriculum import Curriculum
from results.harvey.published import TABLE_5
from results.remaking import Remake, note, start

COLUMNS = ("POINT", "AREA", "ROAD", "RIVER", "micro")
RATES = ("precision", "recall", "f1")
MEASURES = ("max", "complex", "commonness")
PAPER_SUBSETS = ("short", "long", "simple", "complex")


def draw_bars(
    axes: Any,
    categories: Sequence[str],
    series: Mapping[str, Sequence[float]],
    y_label: str,
    errors: Mapping[str, Sequence[float]] | None = None,
    label_format: str = "{:.1f}",
) -> None:
    """A cluster of bars for each category, one bar from each series, each with its value."""
    width = 0.8 / len(series)
    drawn = []
    for index, (name, heights) in enumerate(series.items()):
        places = np.arange(len(categories)) + (index + 0.5) * width - 0.4
        bars = axes.bar(
            places,
            heights,
            width * 0.92,
            yerr=errors[name] if errors else None,
            color=COLOURS[index % len(COLOURS)],
            error_kw={"linewidth": 0.9},
        )
        axes.bar_label(bars, fmt=label_format, fontsize=7.5, padding=1.5)
        drawn.append(bars)
    axes.set_xticks(range(len(categories)), categories)
    axes.set_ylabel(y_label)
    axes.grid(axis="y")
    if len(series) > 1:
        legend(axes, drawn, list(series))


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
    header = ["system", "source", *(column.capitalize() for column in COLUMNS)]
    return Table("Test precision / recall / F1", header, rows, text_columns=2)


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


def figure_3(path: Path, outcomes: Outcomes) -> None:
    scores = {
        name: [percentages(outcomes[name].counts(subset)) for subset in PAPER_SUBSETS]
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


def with_parts(run: Run, masks: Mapping[str, np.ndarray]) -> Run:
    """The run, with counts for each subset of the test set and for each type in it."""
    test = run.counts["test"]
    subsets = {name: test.select(mask) for name, mask in masks.items()}
    types = {name: test.of_types([name]) for name in test.types}
    return replace(run, counts={**run.counts, **subsets, **types})


def subset_table(
    outcomes: Outcomes, names: Sequence[str], masks: Mapping[str, np.ndarray]
) -> Table:
    header = [f"{subset.replace('_', ' ')} ({mask.sum():,})" for subset, mask in masks.items()]
    rows = [[name, *(mean_and_spread(outcomes[name].f1s(s)) for s in masks)] for name in names]
    return Table("Test F1 by subset (tweets)", ["curriculum", *header], rows)


def significant_on_subsets(outcomes: Outcomes, curricula: Sequence[str]) -> str:
    tests = paired_tests(
        {
            f"{name} on {subset}": (outcomes[name].counts(subset), outcomes[PLAIN].counts(subset))
            for name in curricula
            for subset in PAPER_SUBSETS
        }
    )
    return "; ".join(name for name, test in tests.items() if test.significant) or "none"


def direction_table(outcomes: Outcomes) -> Table:
    changes = changes_in_f1(outcomes, {name: f"anti-{name}" for name in MEASURES}, "test")
    rows = [[name, *change_cells(change)] for name, change in changes.items()]
    return Table("Easy first minus hard first, test F1", ["difficulty", *CHANGE_HEADER], rows)


def run_study(remake: Remake, features: str, corpora: Mapping[str, Corpus]) -> CurriculumStudy:
    split = Split(corpora["train"], {"dev": corpora["dev"], "test": corpora["test"]})
    chosen = remake.features(features, split.train)
    study = Study(chosen, [split], remake.seeds, remake.runner, note)
    return study_curricula(study, grid(Curriculum()))


def ceiling(findings: CurriculumStudy) -> str:
    """The largest gain that any interval allows."""
    return f"{100 * max(change.high for change in findings.equal_epochs.values()):.2f}"


def with_contextual_features(remake: Remake, corpora: Mapping[str, Corpus]) -> None:
    findings = run_study(remake, "contextual", corpora)
    regions = {**curriculum_tables(findings), "ceiling": ceiling(findings)}
    regions["method"] = remake.method()
    remake.fill({f"contextual-{name}": region for name, region in regions.items()})
    remake.write_runs(findings.outcomes, "contextual-runs")


def with_default_features(remake: Remake, corpora: Mapping[str, Corpus]) -> None:
    train, dev, test = corpora["train"], corpora["dev"], corpora["test"]
    findings = run_study(remake, "default", corpora)
    masks = sentence_subsets(test, Seen.of(train))
    outcomes = {
        name: Outcome.of([with_parts(run, masks) for run in outcome.runs])
        for name, outcome in findings.outcomes.items()
    }
    remake.fill(
        {
            **curriculum_tables(findings),
            "table5": table_5(findings),
            "subsets": subset_table(outcomes, [PLAIN, *findings.curricula], masks),
            "significant-subsets": significant_on_subsets(outcomes, findings.curricula),
            "direction": direction_table(outcomes),
            "ceiling": ceiling(findings),
            "method": remake.method(),
        }
    )
    remake.write_runs(outcomes)
    draw_curricula(remake.folder, findings)
    figure_2(remake.folder / "figure2.png", [*train, *dev, *test])
    figure_3(remake.folder / "figure3.png", outcomes)
    figure_4(remake.folder / "figure4.png", findings)


def main() -> None:
    parts = {"default": with_default_features, "contextual": with_contextual_features}
    remake, corpora = start(__file__, list(parts)), load_dataset("harvey", note)
    for name in remake.parts:
        parts[name](remake, corpora)


if __name__ == "__main__":
    main()
