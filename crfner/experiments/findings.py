"""What the studies' results have in common: their columns, their notes and their JSON."""

from collections.abc import Mapping
from typing import Any

from crfner.experiments.runner import Run
from crfner.experiments.study import Outcome, Study
from crfner.experiments.tables import Cell, interval, mean_and_spread, p_value, percent
from crfner.scoring.significance import Difference, estimate, paired_tests

CHANGE_HEADER = ("change", "95% interval", "Holm p")


def compare(
    outcomes: Mapping[str, Outcome], baselines: Mapping[str, str], scored: str
) -> dict[str, Difference]:
    """Test each key of `baselines` against its value, as one family."""
    return paired_tests(
        {
            name: (outcomes[name].counts(scored), outcomes[baseline].counts(scored))
            for name, baseline in baselines.items()
        }
    )


def f1_header(study: Study) -> list[str]:
    return [f"{name} F1" for name in study.scored]


def f1_cells(study: Study, outcome: Outcome) -> list[Cell]:
    return [mean_and_spread(outcome.f1s(name)) for name in study.scored]


def change_cells(change: Difference | None) -> list[Cell]:
    if change is None:
        return [None] * len(CHANGE_HEADER)
    bounds = interval(change.low, change.high, "+.2f")
    return [percent(change.mean, "+.2f"), bounds, p_value(change.p_holm)]


def method_note(study: Study) -> str:
    seeds, folds = len(study.seeds), len(study.splits)
    pooling = f"{folds} folds, pooled. " if folds > 1 else ""
    if seeds == 1:
        return f"{pooling}One seed, so intervals allow only for the sample of sentences."
    return f"{pooling}Mean ± sd over {seeds} seeds; intervals allow for sentences and seeds."


def _run_record(run: Run) -> dict[str, Any]:
    scores = {name: counts.to_json() for name, counts in run.counts.items()}
    return {"signature": run.signature, "scores": scores, "seconds": run.seconds, **run.details}


def records(
    study: Study, outcomes: Mapping[str, Outcome], **families: Mapping[str, Difference]
) -> list[dict[str, Any]]:
    """Each configuration's F1, its place in each family of tests, and its signed runs."""
    return [
        {
            "name": name,
            "f1": {scored: estimate(outcome.counts(scored))._asdict() for scored in study.scored},
            **{key: tests[name]._asdict() for key, tests in families.items() if name in tests},
            "runs": [_run_record(run) for run in outcome.runs],
        }
        for name, outcome in outcomes.items()
    ]
