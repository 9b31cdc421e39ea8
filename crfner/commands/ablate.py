"""`crfner ablate`: what each feature group, or more data, is worth."""

import click

from crfner.commands.studies import Findings, Request, folder_option, folds_option, study_options
from crfner.experiments.ablation import DESIGNS, ablate, learning_curve


@click.command("ablate")
@folder_option("-o", "--output")
@click.option(
    "--design",
    type=click.Choice([*DESIGNS, "learning-curve"]),
    default=DESIGNS[0],
    show_default=True,
)
@click.option(
    "--base",
    metavar="GROUP",
    multiple=True,
    help="A group that is always kept. Repeatable.  [default: the first, in designs that add]",
)
@click.option("--test", "test_path", metavar="TEST", help="Also report F1 on this corpus.")
@folds_option
@study_options
def command(
    request: Request, design: str, base: tuple[str, ...], test_path: str | None, folds: int | None
) -> None:
    """Retrain without each feature group, or with less data, and test the difference."""
    if base and design not in DESIGNS:
        raise click.UsageError("a learning curve uses every group, so it takes no --base")
    with request.study(test_path, folds) as study:
        findings: Findings = (
            ablate(study, design, base) if design in DESIGNS else learning_curve(study)
        )
    request.report(design, findings)
