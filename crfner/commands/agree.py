"""`crfner agree`: agreement between annotations of one text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from crfner.commands.options import CorpusReader, corpus_options, json_option
from crfner.commands.scores import print_tables
from crfner.commands.terminal import print_json
from crfner.formats.pairing import aligned
from crfner.reporting.tables import Cell, Table, percent
from crfner.scoring.agreement import agreement


def _tables(names: Sequence[str], result: Mapping[str, Any]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [names[pair["first"]], names[pair["second"]], percent(pair["kappa"]), percent(pair["f1"])]
        for pair in result["pairs"]
    ]
    if len(rows) > 1:
        rows.append(["mean", "", percent(result["kappa"]), percent(result["f1"])])
    yield Table("Agreement, %", ["first", "second", "token kappa", "entity F1"], rows, "", 2)
    places = [
        [str(place["line"])]
        + [" ".join(f"[{s['text']}]{s['type']}" for s in own) or "-" for own in place["spans"]]
        for place in result["disagreements"]
    ]
    if places:
        yield Table(f"Disagreements: {len(places):,}", ["line", *names], places, "", len(names) + 1)


@click.command("agree")
@click.argument("paths", metavar="FILE FILE...", nargs=-1, required=True)
@corpus_options
@json_option
def command(paths: Sequence[str], read_corpus: CorpusReader, as_json: bool) -> None:
    """Measure how far annotations of one text agree, and list where they differ.

    Each line number is where the sentence starts in the first file.
    """
    if len(paths) < 2:
        raise click.UsageError("give two or more annotations of the same text")
    corpora = aligned(*map(read_corpus.predictions, paths))
    names, result = [corpus.path for corpus in corpora], agreement(corpora)
    if as_json:
        print_json({"files": names, **result})
    else:
        print_tables(_tables(names, result))
