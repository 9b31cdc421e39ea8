"""Tables and figures of ablations, learning curves and tuning."""

from collections.abc import Sequence

from crfner.experiments.ablation import Ablation, LearningCurve
from crfner.experiments.outcomes import Outcome, Outcomes
from crfner.experiments.tuning import Tuning
from crfner.files import StrPath
from crfner.reporting.figures import Curve, curve_plot, forest_plot
from crfner.reporting.scores import BLOCKS_NOTE
from crfner.reporting.tables import (
    CHANGE_HEADER,
    Cell,
    Table,
    change_cells,
    mean_and_spread,
    number,
)
from crfner.scoring.significance import estimate

_COST_HEADER = ("weights", "seconds")


def _scored(outcomes: Outcomes) -> list[str]:
    return next(iter(outcomes.values())).scored


def _measure(outcomes: Outcomes) -> str:
    return next(iter(outcomes.values())).measure


def f1_header(outcomes: Outcomes) -> list[str]:
    return [f"{name} {_measure(outcomes)}" for name in _scored(outcomes)]


def f1_cells(outcome: Outcome) -> list[Cell]:
    return [mean_and_spread(outcome.f1s(name)) for name in outcome.scored]


def method_note(outcomes: Outcomes) -> str:
    outcome = next(iter(outcomes.values()))
    seeds, folds = len(outcome.by_seed), len(outcome.by_seed[0])
    units = outcome.counts(outcome.scored[0])[0].units.name
    note = f"Mean ± sd over {seeds} seeds; intervals allow for {units} and seeds."
    if seeds == 1:
        note = f"One seed, so intervals allow only for the sample of {units}."
    return f"{folds} folds, pooled. " * (folds > 1) + note + f" {BLOCKS_NOTE}" * (units == "blocks")


def _cost_cells(outcome: Outcome) -> list[Cell]:
    weights = round(outcome.mean(lambda run: run.details["weights"]))
    return [weights, number(outcome.mean(lambda run: run.seconds), ".1f")]


def _attributes(outcome: Outcome, groups: Sequence[str]) -> int:
    return round(outcome.mean(lambda run: sum(run.details["attributes"][g] for g in groups)))


def _ablation_title(ablation: Ablation) -> str:
    return f"{ablation.design.capitalize()} ablation of the feature set {ablation.features}"


def ablation_table(ablation: Ablation) -> Table:
    outcomes, rows = ablation.outcomes, []
    for name, step in ablation.steps.items():
        outcome = outcomes[name]
        scores = [*f1_cells(outcome), *change_cells(ablation.changes.get(name))]
        attributes = _attributes(outcome, [step.changed] if step.changed else step.groups)
        rows.append([name, *scores, attributes, *_cost_cells(outcome)])
    against = "the row above" if ablation.design == "cumulative" else "the first row"
    costs = ("attributes", *_COST_HEADER)
    return Table(
        _ablation_title(ablation),
        ["", *f1_header(outcomes), *CHANGE_HEADER, *costs],
        rows,
        f"{method_note(outcomes)} Changes are in {f1_header(outcomes)[0]}, from {against}.",
        details=costs,
        details_note="Attributes are the group's own; non-zero weights and seconds are the whole "
        "model's.",
    )


def draw_ablation(path: StrPath, ablation: Ablation) -> None:
    forest_plot(path, ablation.changes, _ablation_title(ablation), _measure(ablation.outcomes))


def _curve_title(curve: LearningCurve) -> str:
    return f"Learning curve of the feature set {curve.features}"


def learning_curve_table(curve: LearningCurve) -> Table:
    outcomes, rows = curve.outcomes, []
    for share, outcome in outcomes.items():
        scores = [*f1_cells(outcome), *change_cells(curve.changes.get(share))]
        rows.append([share, curve.sentences[share], *scores, *_cost_cells(outcome)])
    header = ["share", curve.items, *f1_header(outcomes), *CHANGE_HEADER, *_COST_HEADER]
    note = (
        f"{method_note(outcomes)} Changes are in {f1_header(outcomes)[0]}, from the row above. "
        "Each share is one random sample, which holds the smaller ones."
    )
    return Table(_curve_title(curve), header, rows, note, details=_COST_HEADER)


def draw_learning_curve(path: StrPath, curve: LearningCurve) -> None:
    lines = {}
    for scored in _scored(curve.outcomes):
        points = [estimate(outcome.counts(scored)) for outcome in curve.outcomes.values()]
        lines[scored] = Curve(
            list(curve.sentences.values()),
            [100 * point.mean for point in points],
            low=[100 * point.low for point in points],
            high=[100 * point.high for point in points],
        )
    y_label = f"{' and '.join(lines)} {_measure(curve.outcomes)}, with 95% interval"
    curve_plot(path, lines, _curve_title(curve), f"training {curve.items}", y_label)


def tuning_table(tuning: Tuning) -> Table:
    rows = [
        [name, *f1_cells(outcome), *change_cells(tuning.changes.get(name))]
        for name, outcome in tuning.outcomes.items()
    ]
    header = ["settings", *f1_header(tuning.outcomes), *CHANGE_HEADER]
    note = f"{method_note(tuning.outcomes)} Changes are from the untuned settings."
    return Table(f"Tuning {tuning.features.name}", header, rows, note, details=["95% interval"])


def draw_tuning(path: StrPath, tuning: Tuning) -> None:
    forest_plot(path, tuning.changes, "Against the untuned settings", _measure(tuning.outcomes))


def tuning_verdict(tuning: Tuning) -> str:
    change = tuning.changes.get(tuning.best)
    if change is None:
        return "Nothing tried beat the untuned settings, so they are kept."
    judgement = "is" if change.significant else "is not"
    return (
        f"Best: {tuning.best}. Its gain of {100 * change.mean:.2f} in {_measure(tuning.outcomes)} "
        f"{judgement} significant after {len(tuning.changes)} trials. The best of many scores is "
        "too high: judge the result on a test set."
    )
