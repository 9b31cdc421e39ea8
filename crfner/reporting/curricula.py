"""Tables and figures of a study of curricula."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

import numpy as np

from crfner.experiments.curricula import (
    MATCHED,
    PLAIN,
    TARGET_SHARE,
    CurriculumStudy,
    total_work,
    trace,
)
from crfner.experiments.outcomes import Outcome
from crfner.reporting.figures import COLOURS, Curve, draw_curves, draw_forest, figure
from crfner.reporting.studies import f1_cells, f1_header, method_note
from crfner.reporting.tables import CHANGE_HEADER, Table, change_cells, number
from crfner.scoring.significance import Difference


def _f1_table(
    study: CurriculumStudy, title: str, baseline: str, changes: Mapping[str, Difference]
) -> Table:
    rows = []
    for name in (baseline, *study.curricula):
        outcome = study.outcomes[name]
        work = number(total_work(outcome), ".1f")
        rows.append([name, work, *f1_cells(outcome), *change_cells(changes.get(name))])
    note = (
        f"{method_note(study.outcomes)} Changes are in {study.judged_on} F1, from the first row. "
        "Work is in passes over the whole training set."
    )
    header = ["curriculum", "work", *f1_header(study.outcomes), *CHANGE_HEADER]
    return Table(title, header, rows, note)


def _speed_table(study: CurriculumStudy) -> Table:
    work = {name: fmean(by_seed) for name, by_seed in study.work_to_target.items()}
    rows = [
        [name, number(work.get(name)), *change_cells(study.speed.get(name), scale=1)]
        for name in (PLAIN, *study.curricula)
    ]
    return Table(
        f"Work to reach a dev F1 of {100 * study.target:.2f}",
        ["curriculum", "work", *CHANGE_HEADER],
        rows,
        f"That is {TARGET_SHARE:.0%} of plain training's final F1. Less is faster; a blank "
        "means that some run never got there. These intervals allow for seeds only.",
    )


def curriculum_tables(study: CurriculumStudy) -> dict[str, Table]:
    return {
        "equal-epochs": _f1_table(study, "At equal epochs", PLAIN, study.equal_epochs),
        "equal-work": _f1_table(study, "At equal work", MATCHED, study.equal_work),
        "speed": _speed_table(study),
    }


def _mean_curve(outcome: Outcome, colour: str, dashed: bool) -> Curve:
    """Dev F1 against work, over the range of work that every run covers."""
    traces = [trace(run) for run in outcome.runs]
    work = np.linspace(max(w[0] for w, _ in traces), min(w[-1] for w, _ in traces), 200)
    f1s = 100 * np.mean([np.interp(work, *each) for each in traces], axis=0)
    return Curve(work.tolist(), f1s.tolist(), colour=colour, dashed=dashed)


def _draw_changes(path: Path, study: CurriculumStudy) -> None:
    families = {"epochs": study.equal_epochs, "work": study.equal_work}
    with figure(path, 11, 1.3 + 0.3 * len(study.curricula), 2) as panels:
        panels[1].sharex(panels[0])
        for axes, (unit, changes) in zip(panels, families.items(), strict=True):
            draw_forest(axes, changes)
            axes.set_title(f"Against no curriculum at equal {unit}, on {study.judged_on}")


def _draw_work(path: Path, study: CurriculumStudy) -> None:
    kinds = list(dict.fromkeys(name.removeprefix("anti-") for name in study.curricula))
    curves = {}
    for name in (PLAIN, *study.curricula):
        kind = name.removeprefix("anti-")
        colour = "black" if name == PLAIN else COLOURS[kinds.index(kind) % len(COLOURS)]
        curves[name] = _mean_curve(study.outcomes[name], colour, dashed=kind != name)
    with figure(path, 11, 4, 2) as (whole, detail):
        for axes in (whole, detail):
            draw_curves(axes, curves, "passes over the whole training set", "mean dev F1")
        whole.get_legend().remove()
        whole.set_title("Dev F1 against work")
        lowest_end = min(curve.y[-1] for curve in curves.values())
        detail.set_ylim(lowest_end - 3, max(max(curve.y) for curve in curves.values()) + 0.5)
        detail.set_title("The top, enlarged")


def draw_curricula(folder: Path, study: CurriculumStudy) -> None:
    _draw_changes(folder / "changes.png", study)
    _draw_work(folder / "work.png", study)
