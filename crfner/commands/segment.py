"""`crfner segment`: split text into words."""

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.terminal import print_result
from crfner.corpus.formats.source import Options
from crfner.corpus.streaming import TEXT, Documents
from crfner.errors import error_at
from crfner.model.segmenter import read_dictionary, segmenter_in


@click.command("segment")
@click.argument("model")
@click.argument("file", default="-")
@click.option(
    "--dictionary",
    "dictionaries",
    metavar="FILE",
    multiple=True,
    help="Always make words of these, one a line; jieba's user dictionaries work. Repeatable.",
)
@click.option("--encoding", metavar="NAME", help="Of FILE, such as gb18030.  [default: UTF-8]")
@groups_option
def command(model: str, file: str, dictionaries: tuple[str, ...], encoding: str | None) -> None:
    """Split text into words, with a space between them.

    Each line of FILE, or of stdin, gives one line. MODEL is a segmenter, or a tagger that holds
    one.
    """
    segmenter = segmenter_in(load_model(model))
    if segmenter is None:
        raise error_at(model, None, "holds no segmenter; train one with --task segment")
    if dictionaries:
        segmenter = segmenter.with_words(w for path in dictionaries for w in read_dictionary(path))
    for batch in Documents(file, Options(format=TEXT, encoding=encoding)).batches():
        lines = segmenter.segment_many([document.text or "" for document in batch])
        print_result("".join([" ".join(words) + "\n" for words in lines]))
