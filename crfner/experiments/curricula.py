"""Whether a curriculum helps: in F1 at equal epochs, in F1 at equal work, or in speed.

Work is counted in passes over the whole training set. A curriculum's early stages see only part
of it, so in as many epochs it does less work than plain training. Under L-BFGS it may do more,
since every new subset restarts the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from crfner.experiments.outcomes import Outcome, Outcomes, Run, changes_in_f1, records
from crfner.experiments.study import Configuration, Study
from crfner.scoring.significance import Difference, corrected, seed_test
from crfner.training.corpus import check_curriculum_suits, task_of
from crfner.training.curriculum import DIFFICULTIES, Curriculum

PLAIN, MATCHED = "none", "none, same work"
TARGET_SHARE = 0.95


def grid(template: Curriculum) -> list[Curriculum]:
    """Each difficulty in both directions, and the random control, whose reverse is no different."""
    measures = [name for name in DIFFICULTIES if name != "random"]
    return [replace(template, difficulty="random", anti=False)] + [
        replace(template, difficulty=name, anti=anti) for name in measures for anti in (False, True)
    ]


def trace(run: Run) -> tuple[list[float], list[float]]:
    """Work and dev F1 after each stage."""
    stages = run.details["stages"]
    return [stage["work"] for stage in stages], [stage["dev_f1"] for stage in stages]


def total_work(outcome: Outcome) -> float:
    return outcome.mean(lambda run: run.details["stages"][-1]["work"])


def work_to_reach(work: Sequence[float], f1s: Sequence[float], target: float) -> float | None:
    """Where the line through (0, 0) and the stages first reaches `target`, if it ever does."""
    work, f1s = [0.0, *work], [0.0, *f1s]
    for stage in range(1, len(work)):
        if f1s[stage] >= target:
            return float(np.interp(target, f1s[stage - 1 : stage + 1], work[stage - 1 : stage + 1]))
    return None


def _stages_within(work: Sequence[float], budget: float) -> float:
    """How many stages take `budget`, going on at the mean pace if the run ended short of it."""
    if budget > work[-1]:
        return len(work) * budget / work[-1]
    return float(np.interp(budget, work, np.arange(1, len(work) + 1)))


@dataclass(frozen=True)
class CurriculumStudy:
    outcomes: Outcomes

    @property
    def judged_on(self) -> str:
        return self.outcomes[PLAIN].scored[-1]

    @property
    def curricula(self) -> list[str]:
        return [name for name in self.outcomes if name not in (PLAIN, MATCHED)]

    @cached_property
    def equal_epochs(self) -> dict[str, Difference]:
        return changes_in_f1(self.outcomes, dict.fromkeys(self.curricula, PLAIN), self.judged_on)

    @cached_property
    def equal_work(self) -> dict[str, Difference]:
        return changes_in_f1(self.outcomes, dict.fromkeys(self.curricula, MATCHED), self.judged_on)

    @property
    def target(self) -> float:
        return TARGET_SHARE * fmean(self.outcomes[PLAIN].f1s("dev"))

    @cached_property
    def work_to_target(self) -> dict[str, list[float]]:
        """For the configurations whose every run gets there."""
        reached = {}
        for name in (PLAIN, *self.curricula):
            runs = self.outcomes[name].runs
            found = [work_to_reach(*trace(run), self.target) for run in runs]
            if None not in found:
                reached[name] = [work for work in found if work is not None]
        return reached

    @cached_property
    def speed(self) -> dict[str, Difference]:
        """The extra work that each curriculum needs to reach the target."""
        others = dict(self.work_to_target)
        plain = others.pop(PLAIN, [])
        if len(plain) < 2:
            return {}
        return corrected({name: seed_test(work, plain) for name, work in others.items()})

    def to_json(self) -> dict[str, Any]:
        families = {"equal_epochs": self.equal_epochs, "equal_work": self.equal_work}
        return {
            "judged_on": self.judged_on,
            "target_f1": self.target,
            "configurations": records(self.outcomes, **families, extra_work=self.speed),
        }


def study_curricula(study: Study, curricula: Sequence[Curriculum]) -> CurriculumStudy:
    """`study` scores a "dev" set, and then a "test" set if that is to be the judge."""
    check_curriculum_suits(task_of(study.splits[0].train))
    plain = Configuration(study.settings)
    ordered = {each.name: replace(plain, curriculum=each) for each in curricula}
    outcomes = study.run({PLAIN: plain, **ordered}, watched="dev")
    budget = fmean(total_work(outcomes[name]) for name in ordered)
    stages = round(outcomes[PLAIN].mean(lambda run: _stages_within(trace(run)[0], budget)))
    matched = Configuration(replace(study.settings, epochs=max(1, stages)))
    return CurriculumStudy(outcomes | study.run({MATCHED: matched}, watched="dev"))
