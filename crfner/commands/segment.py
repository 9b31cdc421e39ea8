"""`crfner segment`: split text into words."""

import os

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.terminal import print_result
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import error_at
from crfner.formats.folders import text_files
from crfner.formats.source import Options
from crfner.formats.streaming import TEXT, Documents
from crfner.model.segmenter import segmenter_in
from crfner.resources.lexicon import read_lexicon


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

    Reads FILE, a folder's .txt files, or else standard input, and writes one line for each line.
    MODEL is a model trained on segmented text, or a tagger with a segmenter inside, as
    `crfner joint` makes.
    """
    segmenter = segmenter_in(load_model(model))
    if segmenter is None:
        raise error_at(
            model, None, "holds no segmenter that works alone; train one with --task segment"
        )
    if dictionaries:
        segmenter = segmenter.with_words(
            w for path in dictionaries for w in read_lexicon(path).phrases
        )
    paths = (
        [os.path.join(file, name) for name in text_files(file)] if os.path.isdir(file) else [file]
    )
    options = Options(format=TEXT, encoding=encoding)
    for path in paths:
        for batch in Documents(path, options, tokenizer=Tokenizer(by_character=True)).batches():
            lines = segmenter.segment_many([passage.text or "" for passage in batch])
            print_result("".join([" ".join(words) + "\n" for words in lines]))
