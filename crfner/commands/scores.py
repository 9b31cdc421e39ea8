"""Options and printing for the commands that report scores."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import click

from crfner.commands.terminal import print_json, print_table
from crfner.escapes import printable
from crfner.reporting.scores import score_tables
from crfner.reporting.tables import Table

mode_option = click.option(
    "--mode",
    type=click.Choice(["conlleval", "strict"]),
    default="conlleval",
    show_default=True,
    help="strict leaves out entities whose tags break the scheme, such as one opened by I-.",
)
subsets_option = click.option(
    "--subsets", is_flag=True, help="Also score easy and hard subsets, and count kinds of error."
)


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def print_paragraph(text: str) -> None:
    """Paths and options are never broken, so that they can be copied."""
    width = min(_width(), 100)
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    click.echo("\n".join(lines) + "\n")


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        for part in table.within(_width()):
            print_table(part.header, part.shown_rows(), part.title, part.text_columns)
        if table.whole_note:
            print_paragraph(table.whole_note)


def print_scores(scores: Mapping[str, Any], as_json: bool, subsets: bool = True) -> None:
    """Print what `evaluate` or `evaluate_segmentation` returned."""
    if as_json:
        print_json(scores)
    else:
        print_tables(score_tables(scores, subsets=subsets))
