"""A search of training settings, and the feature-set file that holds the best."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import tomli_w

from crfner.errors import CrfnerError
from crfner.experiments.outcomes import Outcomes, changes_in_f1, records
from crfner.experiments.study import Configuration, Study
from crfner.features.feature_set import FeatureSet
from crfner.scoring.significance import Difference
from crfner.training.corpus import task_of
from crfner.training.settings import warn_of_idle

Space = Mapping[str, Sequence[Any]]
UNTUNED = "untuned"


def default_space(study: Study) -> Space:
    settings = study.settings
    idle = task_of(study.splits[0].train).idle_settings
    space: dict[str, Sequence[float]]
    if settings.algorithm == "lbfgs":
        space = {"l1": (0.0, 0.03, 0.1, 0.3), "l2": (0.01, 0.03, 0.1, 0.3, 1.0)}
    else:
        rates = [settings.rate * factor for factor in (0.5, 1, 2)]
        space = {"rate": rates, "dropout": (0.2, 0.35, 0.5, 0.6)}
        space["margin"] = (0.0, 1.0, 2.0, 3.0)
    space["threshold"] = (0.0, 0.3, 0.4, 0.5)
    return {name: values for name, values in space.items() if name not in idle}


def candidates(space: Space, trials: int, seed: int) -> list[dict[str, Any]]:
    """The whole grid if it has at most `trials` points; otherwise that many of them, at random."""
    choices = {name: list(dict.fromkeys(values)) for name, values in space.items()}
    size = math.prod(map(len, choices.values()))
    points = []
    for code in sorted(random.Random(seed).sample(range(size), min(size, trials))):
        point = {}
        for name, values in choices.items():
            code, index = divmod(code, len(values))
            point[name] = values[index]
        points.append(point)
    return points


@dataclass(frozen=True)
class Tuning:
    features: FeatureSet
    changed: Mapping[str, Mapping[str, Any]]
    """The settings that each configuration changes."""
    outcomes: Outcomes
    """Best first; the untuned settings win a tie."""
    changes: Mapping[str, Difference]

    @property
    def best(self) -> str:
        return next(iter(self.outcomes))

    def feature_file(self) -> str:
        """TOML that stands alone, so it keeps its meaning if the set it came from changes."""
        features = self.features
        tuned = features.with_settings(self.changed[self.best])
        heading = f"# The feature set {features.name!r}, with settings by `crfner tune`."
        return f"{heading}\n\n{tomli_w.dumps(tuned.to_tables())}"

    def to_json(self) -> dict[str, Any]:
        configurations = records(self.outcomes, change=self.changes)
        return {"best": self.changed[self.best], "configurations": configurations}


def tune(study: Study, space: Space | None = None, trials: int = 24) -> Tuning:
    """No trial depends on another's result, so all can run at once."""
    space = space or default_space(study)
    if "patience" in space:
        raise CrfnerError("a study never stops early, so search epochs, not patience")
    if "caseless" in space:
        raise CrfnerError(
            "caseless cannot be tuned, as trials score text as written; set it instead"
        )
    if "split" in space:
        raise CrfnerError("split cannot be tuned, as all trials share their tokens; set it instead")
    for name, values in space.items():
        for value in values:  # refused now, though the sample might have missed it
            study.settings.updated({name: value})
    algorithms = space.get("algorithm", [study.settings.algorithm])
    warn_of_idle(space, algorithms, task_of(study.splits[0].train))
    changed: dict[str, Mapping[str, Any]] = {UNTUNED: {}}
    for point in candidates(space, trials, study.seeds[0]):
        changed[" ".join(f"{name}={value}" for name, value in point.items())] = point
    outcomes = study.run(
        {name: Configuration(study.settings.updated(point)) for name, point in changed.items()}
    )
    scored = study.scored[0]
    ranked = sorted(outcomes, key=lambda name: -fmean(outcomes[name].f1s(scored)))
    changes = changes_in_f1(outcomes, {name: UNTUNED for name in ranked if name != UNTUNED}, scored)
    return Tuning(study.features, changed, {name: outcomes[name] for name in ranked}, changes)
