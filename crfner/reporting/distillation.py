"""A teacher, its student and an untaught model side by side."""

from typing import Any

from crfner.errors import option
from crfner.experiments.distillation import Verdict
from crfner.reporting.tables import Table, number, percent


def verdict_table(verdict: Verdict) -> Table:
    rows = [
        [name, percent(counts.micro.f1 if counts else None), number(speed, ",.0f")]
        for name, (counts, speed) in verdict.systems.items()
    ]
    return Table("", ["model", "dev F1", "tokens/s"], rows)


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    systems = {
        name: {"dev": counts and counts.to_json(), "tokens_per_second": speed}
        for name, (counts, speed) in verdict.systems.items()
    }
    return {**systems, "gain": verdict.gain and verdict.gain._asdict()}


def _gap(verdict: Verdict) -> float | None:
    """By how much the teacher beats the untaught model."""
    teacher, untaught = verdict.systems["teacher"].counts, verdict.systems["untaught"].counts
    return teacher.micro.f1 - untaught.micro.f1 if teacher and untaught else None


def verdict_words(verdict: Verdict) -> str:
    gain, gap = verdict.gain, _gap(verdict)
    if gain is None:
        return f"Without {option('dev')}, there is no telling whether teaching helped."
    change = (
        f"{100 * gain.mean:+.1f} (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    )
    if gain.low > 0:
        return f"Teaching helped: dev F1 changed by {change}."
    if gain.mean > 0:
        said = f"Teaching did not clearly help: dev F1 changed by {change}, which may be chance."
    else:
        said = f"Teaching did not help: dev F1 changed by {change}. Use `crfner train` instead."
    if gap is not None and gap <= 0:
        return f"{said} The teacher is no better than the untaught model."
    return f"{said} Try more text, or text that is more like the dev set."
