"""Options and printing for the commands that report scores."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import click

from crfner.commands.terminal import print_json, print_table
from crfner.corpus.reading import Corpus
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


def in_mode(corpus: Corpus, mode: str) -> Corpus:
    if mode == "conlleval":
        return corpus
    return replace(corpus, sentences=[sentence.strict() for sentence in corpus])


def print_tables(tables: Iterable[Table]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for table in tables:
        for part in table.within(width):
            print_table(part.header, part.shown_rows(), part.title, part.text_columns)
        if table.whole_note:
            click.echo(textwrap.fill(printable(table.whole_note), min(width, 100)) + "\n")


def print_scores(scores: Mapping[str, Any], as_json: bool = False, title: str = "") -> None:
    """Print what `evaluate` or `evaluate_segmentation` returned."""
    if as_json:
        print_json(scores)
    else:
        print_tables(score_tables(scores, title))
