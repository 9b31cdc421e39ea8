"""What each feature group is worth, and what more training data would be. Every row retrains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError
from crfner.experiments.figures import Curve, curve_plot, forest_plot
from crfner.experiments.findings import (
    CHANGE_HEADER,
    change_cells,
    compare,
    f1_cells,
    f1_header,
    method_note,
    records,
)
from crfner.experiments.splits import Split, subsample
from crfner.experiments.study import Configuration, Outcome, Study
from crfner.experiments.tables import Cell, Table, number
from crfner.scoring.significance import Difference, estimate

DESIGNS = ("leave-one-out", "add-one", "cumulative")
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)


class Step(NamedTuple):
    groups: tuple[str, ...]
    changed: str | None = None
    """The group by which it differs from the step named `against`."""
    against: str | None = None


def plan(design: str, groups: Sequence[str], base: Sequence[str] = ()) -> dict[str, Step]:
    """`base` groups are in every step. Designs that add start from them, or from the first."""
    if unknown := [name for name in base if name not in groups]:
        raise CrfnerError(f"no group is called {unknown[0]!r}; there are {', '.join(groups)}")
    leaving_out = design == "leave-one-out"
    kept = set(base if base or leaving_out else groups[:1])
    varied = [name for name in groups if name not in kept]
    if not varied or len(groups) < 2:
        raise CrfnerError("an ablation needs two or more groups, and one that is not in the base")

    def with_base(added: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in groups if name in kept or name in added)

    if leaving_out:
        steps = {"all groups": Step(tuple(groups))}
        for name in varied:
            rest = tuple(other for other in groups if other != name)
            steps[f"without {name}"] = Step(rest, name, "all groups")
        return steps
    previous = start = f"only {', '.join(with_base([]))}"
    steps = {start: Step(with_base([]))}
    for index, name in enumerate(varied):
        if design == "add-one":
            steps[f"with {name}"] = Step(with_base([name]), name, start)
        else:
            steps[f"and {name}"] = Step(with_base(varied[: index + 1]), name, previous)
            previous = f"and {name}"
    return steps


def _cost_cells(outcome: Outcome) -> list[Cell]:
    weights = round(outcome.mean(lambda run: run.details["weights"]))
    return [weights, number(outcome.mean(lambda run: run.seconds), ".1f")]


@dataclass(frozen=True)
class Ablation:
    study: Study
    design: str
    steps: Mapping[str, Step]
    outcomes: Mapping[str, Outcome]
    changes: Mapping[str, Difference]

    @property
    def title(self) -> str:
        return f"{self.design.capitalize()} ablation of the feature set {self.study.features.name}"

    def _row(self, name: str) -> list[Cell]:
        outcome, step = self.outcomes[name], self.steps[name]
        counted = step.groups if step.changed is None else [step.changed]
        attributes = outcome.mean(lambda run: sum(run.details["attributes"][g] for g in counted))
        scores = [*f1_cells(self.study, outcome), *change_cells(self.changes.get(name))]
        return [name, *scores, round(attributes), *_cost_cells(outcome)]

    def tables(self) -> dict[str, Table]:
        header = ["", *f1_header(self.study), *CHANGE_HEADER, "attributes", "weights", "seconds"]
        against = "the row above" if self.design == "cumulative" else "the first row"
        note = (
            f"{method_note(self.study)} Changes are in {self.study.scored[0]} F1, from {against}. "
            "Attributes are the group's own; non-zero weights and seconds are the whole model's."
        )
        return {self.design: Table(self.title, header, list(map(self._row, self.steps)), note)}

    def draw(self, folder: Path, prefix: str = "") -> None:
        forest_plot(folder / f"{prefix}{self.design}.png", self.changes, self.title)

    def to_json(self) -> dict[str, Any]:
        configurations = records(self.study, self.outcomes, change=self.changes)
        return {"design": self.design, "configurations": configurations}


def ablate(study: Study, design: str = "leave-one-out", base: Sequence[str] = ()) -> Ablation:
    if design not in DESIGNS:
        raise CrfnerError(f"unknown design {design!r}; choose from {', '.join(DESIGNS)}")
    steps = plan(design, list(study.features.groups), base)
    outcomes = study.run(
        {name: Configuration(study.settings, s.groups) for name, s in steps.items()}
    )
    baselines = {name: step.against for name, step in steps.items() if step.against}
    return Ablation(study, design, steps, outcomes, compare(outcomes, baselines, study.scored[0]))


@dataclass(frozen=True)
class LearningCurve:
    study: Study
    sentences: Mapping[str, int]
    outcomes: Mapping[str, Outcome]
    changes: Mapping[str, Difference]

    @property
    def title(self) -> str:
        return f"Learning curve of the feature set {self.study.features.name}"

    def tables(self) -> dict[str, Table]:
        header = ["share", "sentences", *f1_header(self.study), *CHANGE_HEADER]
        rows = [
            [
                *(name, self.sentences[name], *f1_cells(self.study, outcome)),
                *(*change_cells(self.changes.get(name)), *_cost_cells(outcome)),
            ]
            for name, outcome in self.outcomes.items()
        ]
        note = (
            f"{method_note(self.study)} Changes are in {self.study.scored[0]} F1, from the row "
            "above. Each share is one random sample, which holds the smaller ones."
        )
        return {"learning-curve": Table(self.title, [*header, "weights", "seconds"], rows, note)}

    def draw(self, folder: Path, prefix: str = "") -> None:
        curves = {}
        for scored in self.study.scored:
            points = [estimate(outcome.counts(scored)) for outcome in self.outcomes.values()]
            lines = zip(*((100 * p.mean, 100 * p.low, 100 * p.high) for p in points), strict=True)
            mean, low, high = lines
            curves[scored] = Curve(list(self.sentences.values()), mean, low, high)
        labels = "training sentences", f"{' and '.join(curves)} F1, with 95% interval"
        curve_plot(folder / f"{prefix}learning-curve.png", curves, self.title, *labels)

    def to_json(self) -> dict[str, Any]:
        rows = records(self.study, self.outcomes, change=self.changes)
        configurations = [{**row, "sentences": self.sentences[row["name"]]} for row in rows]
        return {"design": "learning-curve", "configurations": configurations}


def learning_curve(study: Study, shares: Sequence[float] = SHARES) -> LearningCurve:
    """Each share is encoded afresh, as lexicons taken from labels must shrink along with it."""
    whole = Configuration(study.settings, tuple(study.features.groups))
    sentences: dict[str, int] = {}
    outcomes: dict[str, Outcome] = {}
    study = replace(study, tokenizer=study.tokenizer or Tokenizer.fit(study.splits[0].train))
    for share in shares:
        splits = [Split(subsample(s.train, share, study.seeds[0]), s.scored) for s in study.splits]
        name = f"{100 * share:g}%"
        sentences[name] = round(fmean(len(split.train) for split in splits))
        outcomes |= replace(study, splits=splits).run({name: whole})
    baselines = dict(zip(list(outcomes)[1:], outcomes, strict=False))
    return LearningCurve(study, sentences, outcomes, compare(outcomes, baselines, study.scored[0]))
