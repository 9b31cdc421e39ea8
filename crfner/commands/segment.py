"""`crfner segment`: split text into words."""

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.terminal import print_result
from crfner.errors import error_at
from crfner.formats.source import Options
from crfner.formats.streaming import TEXT, Documents
from crfner.model.segmenter import read_dictionary, segmenter_in


@click.command("segment")
@click.argument("model")
@click.argument("file", default="-")
@click.option(
    "--dictionary",
    "dictionaries",
    metavar="FILE",
    multiple=True,
    help="A file of words, one a line, that are always kept whole. jieba's user dictionaries work "
    "too. Repeatable.",
)
@click.option(
    "--encoding", metavar="NAME", help="The text's encoding, such as gb18030.  [default: UTF-8]"
)
@groups_option
def command(model: str, file: str, dictionaries: tuple[str, ...], encoding: str | None) -> None:
    """Split text into words, with a space between them.

    Reads FILE, or else standard input, and writes one line for each line that it reads. MODEL is a
    model trained on segmented text, or a tagger with a segmenter inside, as `crfner joint` makes.
    """
    segmenter = segmenter_in(load_model(model))
    if segmenter is None:
        raise error_at(model, None, "holds no segmenter; train one with --task segment")
    if dictionaries:
        segmenter = segmenter.with_words(w for path in dictionaries for w in read_dictionary(path))
    for batch in Documents(file, Options(format=TEXT, encoding=encoding)).batches():
        lines = segmenter.segment_many([document.text or "" for document in batch])
        print_result("".join([" ".join(words) + "\n" for words in lines]))
