"""`crfner tag`."""

import sys

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, input_options
from crfner.commands.terminal import printable
from crfner.corpus.streaming import Documents
from crfner.errors import error_at
from crfner.model.tagged import HTML_CLOSING, HTML_OPENING, Tagged, tag_documents
from crfner.model.tagger import Tagger


@click.command("tag")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[FILE|-]", default="-")
@click.option(
    "--to",
    "form",
    type=click.Choice(["jsonl", "conll", "html"]),
    default="jsonl",
    show_default=True,
)
@groups_option
@input_options
def command(model_path: str, path: str, form: str, read_corpus: CorpusReader) -> None:
    """Find entities in raw text (a document a line), a corpus, or a column of a table."""
    tagger = load_model(model_path)
    if not isinstance(tagger, Tagger):
        raise error_at(model_path, None, "splits words and finds no entities; use crfner segment")
    documents = Documents(path, read_corpus.options)
    write = {
        "jsonl": Tagged.as_jsonl,
        "conll": Tagged.as_conll,
        "html": lambda tagged: tagged.as_html(tagger.types),
    }[form]
    if form == "html":
        sys.stdout.write(HTML_OPENING)
    for batch in documents.batches():
        output = "".join(map(write, tag_documents(tagger, batch, documents.name)))
        sys.stdout.write(printable(output) if sys.stdout.isatty() else output)
        sys.stdout.flush()
    if form == "html":
        sys.stdout.write(HTML_CLOSING)
