"""`crfner tune`: search the training settings, and write them into a feature set."""

from typing import Any

import click

from crfner.commands.models import setting_value
from crfner.commands.studies import Request, folder_option, folds_option, study_options
from crfner.escapes import printable
from crfner.experiments.tuning import tune
from crfner.files import check_writable, write_text
from crfner.reporting.studies import draw_tuning, tuning_table, tuning_verdict


def _parse_space(
    _: click.Context, __: click.Parameter, items: tuple[str, ...]
) -> dict[str, list[Any]]:
    space: dict[str, list[Any]] = {}
    for item in items:
        name, equals, values = item.partition("=")
        if not equals:
            raise click.BadParameter(f"write NAME=A,B,..., such as dropout=0.3,0.5, not {item!r}")
        space.setdefault(name, []).extend(map(setting_value, values.split(",")))
    return space


@click.command("tune")
@click.option("-o", "--output", required=True, metavar="FILE", help="The feature set to write.")
@click.option(
    "--search",
    "space",
    metavar="NAME=A,B,...",
    multiple=True,
    callback=_parse_space,
    help="A training setting and the values to try, such as dropout=0.3,0.5. Repeatable."
    "  [default: the trainer's main settings]",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 100_000),
    default=24,
    metavar="N",
    help="Try at most N combinations of values, chosen at random if there are more.  [default: 24]",
)
@folder_option("--results")
@folds_option
@study_options
def command(
    request: Request, output: str, space: dict[str, list[Any]], trials: int, folds: int | None
) -> None:
    """Find the training settings that suit a corpus.

    Tries combinations of settings on TRAIN, scored on --dev or, without that, by cross-validation.
    Writes the feature set with the chosen settings to FILE, for `train --features FILE`.
    """
    check_writable(output)
    with request.study("tuning", folds=folds) as study:
        findings = tune(study, space, trials)
    write_text(output, findings.feature_file())
    tables = {"tuning": tuning_table(findings)}
    request.report("tuning", findings, tables, lambda to: draw_tuning(to / "tuning.png", findings))
    click.echo(printable(f"{tuning_verdict(findings)}\nWrote {output}."), err=request.as_json)
