"""What each feature group is worth, and what more training data would be. Every row retrains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

from crfner.corpus.parts import items_of
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError
from crfner.experiments.outcomes import Outcome, Outcomes, changes_in_f1, records
from crfner.experiments.splits import Split, samples
from crfner.experiments.study import Configuration, Study
from crfner.scoring.significance import Difference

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


@dataclass(frozen=True)
class Ablation:
    features: str
    """The name of the feature set."""
    design: str
    steps: Mapping[str, Step]
    outcomes: Outcomes
    changes: Mapping[str, Difference]

    def to_json(self) -> dict[str, Any]:
        configurations = records(self.outcomes, change=self.changes)
        return {"design": self.design, "configurations": configurations}


def ablate(study: Study, design: str = "leave-one-out", base: Sequence[str] = ()) -> Ablation:
    if design not in DESIGNS:
        raise CrfnerError(f"unknown design {design!r}; choose from {', '.join(DESIGNS)}")
    steps = plan(design, list(study.features.groups), base)
    outcomes = study.run(
        {name: Configuration(study.settings, s.groups) for name, s in steps.items()}
    )
    baselines = {name: step.against for name, step in steps.items() if step.against}
    changes = changes_in_f1(outcomes, baselines, study.scored[0])
    return Ablation(study.features.name, design, steps, outcomes, changes)


@dataclass(frozen=True)
class LearningCurve:
    features: str
    """The name of the feature set."""
    items: str
    """What `sentences` counts: "sentences", "texts" or "documents"."""
    sentences: Mapping[str, int]
    outcomes: Outcomes
    changes: Mapping[str, Difference]

    def to_json(self) -> dict[str, Any]:
        rows = records(self.outcomes, change=self.changes)
        configurations = [{**row, "sentences": self.sentences[row["name"]]} for row in rows]
        return {"design": "learning-curve", "configurations": configurations}


def learning_curve(study: Study, shares: Sequence[float] = SHARES) -> LearningCurve:
    """Each share is encoded afresh, as lexicons taken from labels must shrink along with it."""
    whole = Configuration(study.settings, tuple(study.features.groups))
    sentences: dict[str, int] = {}
    outcomes: dict[str, Outcome] = {}
    study = replace(study, tokenizer=study.tokenizer or Tokenizer.fit(study.splits[0].train))
    drawn = [samples(split.train, shares, study.seeds[0]) for split in study.splits]
    for index, share in enumerate(shares):
        splits = [Split(own[index], s.scored) for own, s in zip(drawn, study.splits, strict=True)]
        name = f"{100 * share:g}%"
        sentences[name] = round(fmean(len(split.train) for split in splits))
        outcomes |= replace(study, splits=splits).run({name: whole})
    baselines = dict(zip(list(outcomes)[1:], outcomes, strict=False))
    changes = changes_in_f1(outcomes, baselines, study.scored[0])
    return LearningCurve(
        study.features.name, items_of(splits[0].train), sentences, outcomes, changes
    )
