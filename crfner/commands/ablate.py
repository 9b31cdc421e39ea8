"""`crfner ablate`: what each feature group, or more data, is worth."""

import click

from crfner.commands.studies import Request, folder_option, folds_option, study_options
from crfner.experiments.ablation import DESIGNS, ablate, learning_curve
from crfner.reporting.studies import (
    ablation_table,
    draw_ablation,
    draw_learning_curve,
    learning_curve_table,
)


@click.command("ablate")
@folder_option("-o", "--output")
@click.option(
    "--design",
    type=click.Choice([*DESIGNS, "learning-curve"]),
    default=DESIGNS[0],
    show_default=True,
    help="leave-one-out drops each group in turn. add-one adds each group to the base alone, and "
    "cumulative adds them one after another. learning-curve trains on 1/16, 1/8, ... of TRAIN.",
)
@click.option(
    "--base",
    metavar="GROUP",
    multiple=True,
    help="A feature group that every run keeps. Repeatable.  [default: none for leave-one-out; "
    "the feature set's first group for add-one and cumulative]",
)
@click.option("--test", "test_path", metavar="TEST", help="Also report F1 on this corpus.")
@folds_option
@study_options
def command(
    request: Request, design: str, base: tuple[str, ...], test_path: str | None, folds: int | None
) -> None:
    """Measure what each feature group, or more data, is worth.

    Trains on TRAIN with and without each group, and prints each change in F1 with its 95% interval.
    F1 is measured on --dev or, without that, by cross-validation.
    """
    if base and design not in DESIGNS:
        raise click.UsageError("a learning curve uses every group, so it takes no --base")
    picture = f"{design}.png"
    if design in DESIGNS:
        with request.study(design, test_path, folds) as study:
            ablation = ablate(study, design, base)
        tables = {design: ablation_table(ablation)}
        request.report(design, ablation, tables, lambda to: draw_ablation(to / picture, ablation))
    else:
        with request.study(design, test_path, folds) as study:
            curve = learning_curve(study)
        tables = {design: learning_curve_table(curve)}
        request.report(design, curve, tables, lambda to: draw_learning_curve(to / picture, curve))
