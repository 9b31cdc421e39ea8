"""`crfner tag`."""

import sys
from functools import partial

import click

from crfner.commands import results
from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, input_options, jobs_option
from crfner.commands.terminal import note, running_count
from crfner.errors import error_at
from crfner.formats.folders import BRAT, files_behind
from crfner.formats.streaming import Documents
from crfner.model.tagger import PlainTagger, Tagger
from crfner.output.tagged import tagged_batches
from crfner.output.writers import FORMS, Batches, Writer

_FORM_OF_SUFFIX = {f".{form}": form for form in FORMS if form != BRAT}
_SECONDS_BETWEEN_SWITCHES = 50e-6


def _tune_interpreter(context: click.Context) -> None:
    """Until the command ends."""
    # The engine runs for about a millisecond, and its thread would then wait five for the GIL.
    context.call_on_close(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)


def _counted(batches: Batches, documents: Documents) -> Batches:
    unit = "files tagged" if documents.files else "texts tagged"
    with running_count(unit, len(documents.files)) as add:
        for batch in batches:
            yield batch
            add(len(batch))


@click.command("tag")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[FILE|FOLDER|-]", default="-")
@click.option(
    "--to",
    "form",
    type=click.Choice(FORMS),
    help="jsonl has an object for each document, csv a row for each entity, geojson a point for "
    "each entity that --link can place, and conll a line for each token. html is a page with the "
    "entities highlighted. brat is a folder of .txt and .ann files.  "
    "[default: from the output's name, or jsonl]",
)
@results.output_option
@click.option(
    "--threshold",
    type=float,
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
    form: str | None,
    output: str | None,
    threshold: float | None,
    gazetteers: tuple[str, ...],
    jobs: int,
    read_corpus: CorpusReader,
) -> None:
    """Find entities in a file, a folder or stdin.

    FILE is plain text with one document on each line, a table or JSON file with a column of text,
    or a corpus. In a FOLDER and its subfolders, each .txt file is one document.
    """
    form = form or results.format_named(output or "", _FORM_OF_SUFFIX) or "jsonl"
    results.check_output(output, form, files_behind(path))
    tagger = load_model(model_path)
    if not isinstance(tagger, Tagger):
        raise error_at(model_path, None, "splits words and finds no entities; use crfner segment")
    tagger = tagger.with_threshold(threshold)
    writer = Writer(tagger)
    if gazetteers:
        from crfner.output.gazetteer import Gazetteer

        writer = Writer(tagger, Gazetteer.read(gazetteers))
    writer.check(form)
    _tune_interpreter(click.get_current_context())
    with results.skipping_faults() as skip:
        folder = output if form == BRAT else None
        documents = Documents(
            path,
            read_corpus.options,
            tagger.types if isinstance(tagger, PlainTagger) else (),
            tokenizer=tagger.tokenizer,
            skip=skip,
            brat_output=folder,
        )
        batches: Batches = tagged_batches(tagger, documents, jobs)
        if output or not sys.stdout.isatty():  # or else the results show how far it is
            batches = _counted(batches, documents)
        if folder:
            note(f"Wrote {writer.brat(batches, documents, folder, skip):,} documents to {folder}")
        else:
            results.deliver(getattr(writer, form)(batches), output)
        if writer.gazetteer:
            note(writer.gazetteer.summary())
