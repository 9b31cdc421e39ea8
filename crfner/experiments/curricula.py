"""Whether a curriculum helps: in F1 at equal epochs, in F1 at equal work, or in speed.

Work is counted in passes over the whole training set. A curriculum's early stages see only part
of it, so in as many epochs it does less work than plain training. Under L-BFGS it may do more,
since every new subset restarts the search.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from crfner.experiments.figures import COLOURS, Curve, draw_curves, draw_forest, figure
from crfner.experiments.findings import (
    CHANGE_HEADER,
    change_cells,
    compare,
    f1_cells,
    f1_header,
    method_note,
    records,
)
from crfner.experiments.runner import Run
from crfner.experiments.study import Configuration, Outcome, Study
from crfner.experiments.tables import Cell, Measure, Table, number, p_value
from crfner.scoring.significance import Difference, corrected, seed_test
from crfner.training.curriculum import DIFFICULTIES, Curriculum

PLAIN, MATCHED = "none", "none, same work"
TARGET_SHARE = 0.95


def grid(template: Curriculum) -> list[Curriculum]:
    """Each difficulty in both directions, and the random control, whose reverse is no different."""
    measures = [name for name in DIFFICULTIES if name != "random"]
    return [replace(template, difficulty="random", anti=False)] + [
        replace(template, difficulty=name, anti=anti) for name in measures for anti in (False, True)
    ]


def _trace(run: Run) -> tuple[list[float], list[float]]:
    """Work and dev F1 after each stage."""
    stages = run.details["stages"]
    return [stage["work"] for stage in stages], [stage["dev_f1"] for stage in stages]


def _work(outcome: Outcome) -> float:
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


def _mean_curve(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    traces = [_trace(run) for run in outcome.runs]
    work = np.linspace(max(w[0] for w, _ in traces), min(w[-1] for w, _ in traces), 200)
    return work, 100 * np.mean([np.interp(work, *trace) for trace in traces], axis=0)


@dataclass(frozen=True)
class CurriculumStudy:
    study: Study
    outcomes: Mapping[str, Outcome]

    @property
    def judged_on(self) -> str:
        return self.study.scored[-1]

    @property
    def curricula(self) -> list[str]:
        return [name for name in self.outcomes if name not in (PLAIN, MATCHED)]

    @cached_property
    def equal_epochs(self) -> dict[str, Difference]:
        return compare(self.outcomes, dict.fromkeys(self.curricula, PLAIN), self.judged_on)

    @cached_property
    def equal_work(self) -> dict[str, Difference]:
        return compare(self.outcomes, dict.fromkeys(self.curricula, MATCHED), self.judged_on)

    @property
    def target(self) -> float:
        return TARGET_SHARE * fmean(self.outcomes[PLAIN].f1s("dev"))

    @cached_property
    def work_to_target(self) -> dict[str, list[float]]:
        """For the configurations whose every run gets there."""
        reached = {}
        for name in (PLAIN, *self.curricula):
            runs = self.outcomes[name].runs
            found = [work_to_reach(*_trace(run), self.target) for run in runs]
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

    def _f1_table(self, title: str, baseline: str, changes: Mapping[str, Difference]) -> Table:
        rows = [
            [
                name,
                number(_work(self.outcomes[name]), ".1f"),
                *f1_cells(self.study, self.outcomes[name]),
                *change_cells(changes.get(name)),
            ]
            for name in (baseline, *self.curricula)
        ]
        note = (
            f"{method_note(self.study)} Changes are in {self.judged_on} F1, from the first row. "
            "Work is in passes over the whole training set."
        )
        return Table(
            title, ["curriculum", "work", *f1_header(self.study), *CHANGE_HEADER], rows, note
        )

    def _speed_row(self, name: str) -> list[Cell]:
        if name not in self.work_to_target:
            return [name, None, None, None, None]
        work = number(fmean(self.work_to_target[name]))
        if name not in self.speed:
            return [name, work, None, None, None]
        mean, low, high, _, p_holm = self.speed[name]
        bounds = Measure(f"[{low:+.2f}, {high:+.2f}]", {"low": low, "high": high})
        return [name, work, number(mean, "+.2f"), bounds, p_value(p_holm)]

    def tables(self) -> dict[str, Table]:
        speed = Table(
            f"Work to reach a dev F1 of {100 * self.target:.2f}",
            ["curriculum", "work", *CHANGE_HEADER],
            [self._speed_row(name) for name in (PLAIN, *self.curricula)],
            f"That is {TARGET_SHARE:.0%} of plain training's final F1. Less is faster; a blank "
            "means that some run never got there. These intervals allow for seeds only.",
        )
        return {
            "equal-epochs": self._f1_table("At equal epochs", PLAIN, self.equal_epochs),
            "equal-work": self._f1_table("At equal work", MATCHED, self.equal_work),
            "speed": speed,
        }

    def _curves(self) -> dict[str, Curve]:
        kinds = list(dict.fromkeys(name.removeprefix("anti-") for name in self.curricula))
        curves = {}
        for name in (PLAIN, *self.curricula):
            kind = name.removeprefix("anti-")
            colour = "black" if name == PLAIN else COLOURS[kinds.index(kind) % len(COLOURS)]
            work, f1s = _mean_curve(self.outcomes[name])
            curves[name] = Curve(work.tolist(), f1s.tolist(), colour=colour, dashed=kind != name)
        return curves

    def draw(self, folder: Path) -> None:
        with figure(folder / "changes.png", 11, 1.3 + 0.3 * len(self.curricula), 2) as panels:
            families = {"epochs": self.equal_epochs, "work": self.equal_work}
            panels[1].sharex(panels[0])
            for axes, (unit, changes) in zip(panels, families.items(), strict=True):
                draw_forest(axes, changes)
                axes.set_title(f"Against no curriculum at equal {unit}, on {self.judged_on}")
        curves = self._curves()
        with figure(folder / "work.png", 11, 4, 2) as (whole, detail):
            for axes in (whole, detail):
                draw_curves(axes, curves, "passes over the whole training set", "mean dev F1")
            whole.get_legend().remove()
            whole.set_title("Dev F1 against work")
            lowest_end = min(curve.y[-1] for curve in curves.values())
            detail.set_ylim(lowest_end - 3, max(max(curve.y) for curve in curves.values()) + 0.5)
            detail.set_title("The top, enlarged")

    def to_json(self) -> dict[str, Any]:
        families = {"equal_epochs": self.equal_epochs, "equal_work": self.equal_work}
        return {
            "judged_on": self.judged_on,
            "target_f1": self.target,
            "configurations": records(self.study, self.outcomes, **families, extra_work=self.speed),
        }


def study_curricula(study: Study, curricula: Sequence[Curriculum]) -> CurriculumStudy:
    """`study` scores a "dev" set, and then a "test" set if that is to be the judge."""
    plain = Configuration(study.settings)
    ordered = {each.name: replace(plain, curriculum=each) for each in curricula}
    outcomes = study.run({PLAIN: plain, **ordered}, watched="dev")
    budget = fmean(_work(outcomes[name]) for name in ordered)
    stages = round(outcomes[PLAIN].mean(lambda run: _stages_within(_trace(run)[0], budget)))
    matched = Configuration(replace(study.settings, epochs=max(1, stages)))
    return CurriculumStudy(study, outcomes | study.run({MATCHED: matched}, watched="dev"))
