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
@click.option("--test", "test_path", metavar="TEST", help="Compare F1 on this corpus, not on DEV.")
@click.option(
    "--start",
    default=0.5,
    metavar="SHARE",
    show_default=True,
    help="The share of the training sentences that the first epoch uses.",
)
@click.option(
    "--full-at",
    type=int,
    metavar="N",
    help="Use all the sentences after N epochs.  [default: half the epochs]",
)
@click.option(
    "--lambda",
    "balance",
    default=1.0,
    show_default=True,
    help="In the `commonness` curriculum, how much an entity's clue words count beside its length.",
)
@click.option(
    "--clues",
    metavar="WORD=LEVEL,...",
    callback=_parse_clues,
    help="Words that make an entity hard, each with a level of difficulty, such as and=3,of=1."
    "  [default: those of the HarveyNER paper]",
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
    """Test whether it helps to train on easy sentences first.

    A curriculum starts on the easiest sentences of TRAIN (or the hardest), and adds the others
    epoch by epoch. Each curriculum is compared with plain training twice: after the same number of
    epochs, and after the same number of tokens. --dev is required.
    """
    if not request.dev_path:
        raise click.UsageError("give --dev: the study measures F1 on it after every epoch")
    curricula = grid(Curriculum(start=start, full_at=full_at, balance=balance, clues=clues))
    with request.study("curriculum", test_path) as study:
        findings = study_curricula(study, curricula)
    tables = curriculum_tables(findings)
    request.report("curriculum", findings, tables, lambda to: draw_curricula(to, findings))
