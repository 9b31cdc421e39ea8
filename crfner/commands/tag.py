"""`crfner tag`."""

import sys

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, input_options
from crfner.commands.terminal import note
from crfner.corpus.streaming import Documents
from crfner.errors import error_at
from crfner.escapes import printable
from crfner.model.tagger import Tagger
from crfner.output.gazetteer import Gazetteer
from crfner.output.tagged import tag_documents
from crfner.output.writers import FORMS, LINKED_FORMS, Writer


def _gazetteer_for(form: str, paths: tuple[str, ...], encoding: str | None) -> Gazetteer | None:
    if not paths:
        if form == "geojson":
            raise click.UsageError("--to geojson needs --link, a table with name, lat and lon")
        return None
    if form not in LINKED_FORMS:
        raise click.UsageError(f"{form} has no place for links; give --to {'|'.join(LINKED_FORMS)}")
    gazetteer = Gazetteer.read(paths, encoding)
    if form == "geojson" and not gazetteer.has_points:
        raise error_at(paths[0], None, "has no coordinates; a map needs the columns lat and lon")
    return gazetteer


@click.command("tag")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[FILE|-]", default="-")
@click.option(
    "--to",
    "form",
    type=click.Choice(FORMS),
    default="jsonl",
    show_default=True,
    help="An object for each document (jsonl), a row for each entity (csv), a point for each "
    "linked entity (geojson), a line for each token (conll), or a page to read (html).",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="P",
    help="Find only entities likelier than this: raise it for precision, lower it for recall. "
    "0 takes the single likeliest tag sequence.  [default: the model's own]",
)
@click.option(
    "--link",
    "gazetteers",
    metavar="GAZETTEER",
    multiple=True,
    help="Look each entity up by name in this table, or folder of tables, and copy the row's "
    "columns onto it. Repeatable.",
)
@groups_option
@input_options
def command(
    model_path: str,
    path: str,
    form: str,
    threshold: float | None,
    gazetteers: tuple[str, ...],
    read_corpus: CorpusReader,
) -> None:
    """Find entities in raw text (a document a line), a corpus, or a column of a table."""
    tagger = load_model(model_path)
    if not isinstance(tagger, Tagger):
        raise error_at(model_path, None, "splits words and finds no entities; use crfner segment")
    if threshold is not None:
        tagger.threshold = threshold
    gazetteer = _gazetteer_for(form, gazetteers, read_corpus.options.encoding)
    documents = Documents(path, read_corpus.options)
    batches = (tag_documents(tagger, batch, documents.name) for batch in documents.batches())
    for piece in getattr(Writer(tagger, gazetteer), form)(batches):
        sys.stdout.write(printable(piece) if sys.stdout.isatty() else piece)
        sys.stdout.flush()
    if gazetteer:
        note(gazetteer.summary())
