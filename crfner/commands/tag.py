"""`crfner tag`."""

import gc
import math
import sys
from functools import partial

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, input_options, jobs_option
from crfner.commands.terminal import note, print_result
from crfner.errors import error_at
from crfner.formats.streaming import Documents
from crfner.model.tagger import PlainTagger, Tagger
from crfner.output.gazetteer import Gazetteer
from crfner.output.tagged import tagged_batches
from crfner.output.writers import FORMS, LINKED_FORMS, Writer

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SECONDS_BETWEEN_SWITCHES = 50e-6


def _tune_interpreter(context: click.Context) -> None:
    """Until the command ends."""
    # Searching for cycles after every 700 new objects, as by default, takes a tenth of the time.
    context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A kernel runs for under a millisecond, and its thread would then wait five for the GIL.
    context.call_on_close(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)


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
    help="jsonl has an object for each document, csv a row for each entity, geojson a point for "
    "each entity that --link can place, and conll a line for each token. html is a page with the "
    "entities highlighted.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="P",
    help="Keep only entities whose probability is above P. Raise it for fewer wrong entities; "
    "lower it to miss fewer. 0 turns it off, and gives the most probable sequence of tags.  "
    "[default: chosen in training]",
)
@click.option(
    "--link",
    "gazetteers",
    metavar="GAZETTEER",
    multiple=True,
    help="A CSV or TSV file of places with a column called name, or a folder of such files. Each "
    "entity gets the columns of the row that has its name. May be given more than once.",
)
@jobs_option
@groups_option
@input_options
def command(
    model_path: str,
    path: str,
    form: str,
    threshold: float | None,
    gazetteers: tuple[str, ...],
    jobs: int,
    read_corpus: CorpusReader,
) -> None:
    """Find entities in a file, or in stdin.

    FILE is plain text with one document on each line, a table or JSON file with a column of text,
    or a corpus. The results go to stdout.
    """
    tagger = load_model(model_path)
    if not isinstance(tagger, Tagger):
        raise error_at(model_path, None, "splits words and finds no entities; use crfner segment")
    plain = isinstance(tagger, PlainTagger)
    if plain and (threshold is not None or gazetteers or form == "geojson"):
        cause = "gives every token a tag; --threshold, --link and --to geojson are for entities"
        raise error_at(model_path, None, cause)
    if threshold is not None:
        if math.isnan(threshold):  # which is neither below nor above click's range
            raise click.UsageError("--threshold must be a number from 0 to 1")
        tagger.threshold = threshold
    gazetteer = _gazetteer_for(form, gazetteers, read_corpus.options.encoding)
    documents = Documents(path, read_corpus.options, tagger.types if plain else ())
    batches = tagged_batches(tagger, documents, jobs)
    _tune_interpreter(click.get_current_context())
    for piece in getattr(Writer(tagger, gazetteer), form)(batches):
        print_result(piece)
    if gazetteer:
        note(gazetteer.summary())
