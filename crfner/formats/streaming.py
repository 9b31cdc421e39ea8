"""Input for tagging, a document at a time: raw text, a corpus, or one column of a table."""

import select
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.files import StrPath
from crfner.formats.detection import TEXT, TOKEN_READERS, detect_format, objects_in
from crfner.formats.fields import Fields
from crfner.formats.json_values import Object
from crfner.formats.layout import is_token_line
from crfner.formats.lines import STDIN
from crfner.formats.reading import check_options
from crfner.formats.source import Options, Source

_BATCH_SIZE = 250_000  # characters, with five for a token


class Passage(NamedTuple):
    """Either `text`, which is yet to be tokenised, or a `sentence` of given tokens."""

    line: int
    text: str | None = None
    sentence: Sentence | None = None
    gold: Sequence[str] | None = None
    """The tags of a labelled sentence, as its file spells them."""
    fields: Object | None = None
    """The whole JSON object or table row that the document came from."""

    def unlabelled(self, tokenizer: Tokenizer) -> Sentence:
        """Its own tokens without their labels, or else the tokens of its raw text."""
        if self.sentence is not None:
            return self.sentence.with_spans(())
        text = self.text or ""
        offsets = tuple(tokenizer.offsets(text))
        tokens = tuple(text[start:end] for start, end in offsets)
        return Sentence(tokens, text=text, offsets=offsets, line=self.line)


class Documents:
    """The documents of a file or stdin, to be read once. Memory does not grow with their number."""

    def __init__(
        self, path: StrPath, options: Options | None = None, tags: Collection[str] = ()
    ) -> None:
        """`tags` are the model's plain tags, if it has such, by which a corpus is recognised."""
        options = options or Options()
        options = replace(options, scheme=PLAIN) if tags else options
        check_options(replace(options, format=None) if options.format == TEXT else options)
        self._source = Source(path, options, labelled=False, tags=tags)
        self.name = self._source.name
        self.format = options.format or detect_format(self._source)

    def __iter__(self) -> Iterator[Passage]:
        source = self._source
        if self.format == TEXT:
            yield from starmap(Passage, source)
        elif (objects := objects_in(source, self.format)) is not None:
            yield from (_document(Fields(source, line, given)) for line, given in objects)
        else:
            if self.format not in ("slash", "segmented"):
                source.await_sentence(is_token_line)
            for record in TOKEN_READERS[self.format](source):
                yield Passage(record.sentence.line, sentence=record.sentence, gold=record.tags)
        source.warn_of_repairs()

    def may_wait(self) -> bool:
        """Whether the next document has yet to come through a pipe."""
        return self._source.live and not _has_more(self._source.path)

    def batches(self) -> Iterator[list[Passage]]:
        """Documents in lists of a bounded size, cut short whenever a pipe has no more to give."""
        batch: list[Passage] = []
        size, live = 0, self._source.live
        for document in self:
            batch.append(document)
            sentence = document.sentence
            size += 20 + (5 * len(sentence.tokens) if sentence else len(document.text or ""))
            if size >= _BATCH_SIZE or (live and self.may_wait()):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def read_texts(path: StrPath, options: Options | None = None) -> Iterator[str]:
    """The text of each document, without the syntax and labels of the file that holds it."""
    for document in Documents(path, options):
        yield document.sentence.located[0] if document.sentence else document.text or ""


def _has_more(path: StrPath) -> bool:
    try:
        return path == STDIN and bool(select.select([sys.stdin], [], [], 0)[0])
    except OSError:  # Windows selects only on sockets
        return False


def _document(fields: Fields) -> Passage:
    if tokens := fields.tokens():
        tags = fields.tags()
        gold = tags if tags and len(tags) == len(tokens) else None
        return Passage(fields.line, None, fields.sentence(tokens), gold, fields.given)
    return Passage(fields.line, "" if tokens == [] else fields.required_text(), fields=fields.given)
