"""`crfner curriculum`: every curriculum against plain training."""

import click

from crfner.commands.studies import Request, folder_option, study_options
from crfner.corpus.complexity import CLUES
from crfner.experiments.curricula import grid, study_curricula
from crfner.reporting.curricula import curriculum_tables, draw_curricula
from crfner.training.curriculum import Curriculum


def _parse_clues(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, int]:
    if text is None:
        return dict(CLUES)
    clues = {}
    for item in text.split(","):
        word, _equals, level = item.rpartition("=")
        if not word.strip() or not level.strip().isdecimal():
            raise click.BadParameter(f"write WORD=LEVEL, such as and=3,of=1, not {item!r}")
        clues[word.strip().lower()] = int(level)
    return clues


@click.command("curriculum")
@folder_option("-o", "--output")
@click.option("--test", "test_path", metavar="TEST", help="Judge on this corpus, not on DEV.")
@click.option(
    "--start", default=0.5, metavar="P0", show_default=True, help="The first stage's share of data."
)
@click.option(
    "--full-at", type=int, metavar="T", help="Stages before all data is used.  [default: half]"
)
@click.option(
    "--lambda",
    "balance",
    default=1.0,
    show_default=True,
    help="The weight of complexity against length in commonness.",
)
@click.option(
    "--clues",
    metavar="WORD=LEVEL,...",
    callback=_parse_clues,
    help="Words that make an entity complex.  [default: HarveyNER's]",
)
@study_options
def command(
    request: Request,
    test_path: str | None,
    start: float,
    full_at: int | None,
    balance: float,
    clues: dict[str, int],
) -> None:
    """Compare each curriculum with plain training, at equal epochs and at equal work."""
    if not request.dev_path:
        raise click.UsageError("give --dev: the study follows F1 on it after every stage")
    curricula = grid(Curriculum(start=start, full_at=full_at, balance=balance, clues=clues))
    with request.study(test_path) as study:
        findings = study_curricula(study, curricula)
    tables = curriculum_tables(findings)
    request.report("curriculum", findings, tables, lambda to: draw_curricula(to, findings))
