"""Input for tagging, a little at a time: raw text, a folder, a corpus or a column of a table."""

import os
import re
import select
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Document, Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath
from crfner.formats.detection import TEXT, TOKEN_READERS, detect_format, objects_in
from crfner.formats.fields import Fields
from crfner.formats.folders import Skip, stop, text_files
from crfner.formats.json_values import Object
from crfner.formats.layout import is_token_line
from crfner.formats.lines import STDIN, read_stored
from crfner.formats.reading import check_options
from crfner.formats.source import Options, Source
from crfner.limits import MAX_SENTENCE_TOKENS

_BATCH_SIZE = 250_000  # characters, with five for a token
_SIZE_OF_PASSAGE = 20  # beside its text


class Passage(NamedTuple):
    """Either `text`, which is yet to be tokenised, or a `sentence` of given tokens."""

    line: int
    text: str | None = None
    sentence: Sentence | None = None
    gold: Sequence[str] | None = None
    """The tags of a labelled sentence, as its file spells them."""
    fields: Object | None = None
    """The whole JSON object or table row that it came from, or else the name of its file."""
    origin: Document | None = None
    """The document that it is, or is a part of, where the input marks documents."""
    stored: str | None = None
    """A whole file's text. In `text`, a space stands for its byte-order mark, which is no word."""

    @property
    def may_continue(self) -> bool:
        """Whether its document could have more passages, as a record with its own id cannot."""
        if self.origin is None or self.stored is not None:
            return False
        return self.origin.name != str((self.fields or {}).get("id")).strip()

    @property
    def is_part(self) -> bool:
        """Whether it is a record of raw text that other records may share a document with."""
        return self.sentence is None and self.fields is not None and self.may_continue

    def continues(self, earlier: "Passage") -> bool:
        return self.origin == earlier.origin and earlier.may_continue

    def unlabelled(self, tokenizer: Tokenizer) -> Sentence:
        """Its own tokens without their labels, or else the tokens of its raw text."""
        if self.sentence is not None:
            return self.sentence.with_spans(())
        text = self.text or ""
        offsets = tuple(tokenizer.offsets(text))
        tokens = tuple(text[start:end] for start, end in offsets)
        return Sentence(tokens, text=text, offsets=offsets, line=self.line, document=self.origin)


_passage_of = partial(tuple.__new__, Passage)
"""From all its fields, in half the time. A short line takes only microseconds to tag."""


class Documents:
    """The passages of a file, a folder or stdin, to be read once, in flat memory."""

    def __init__(
        self,
        path: StrPath,
        options: Options | None = None,
        tags: Collection[str] = (),
        *,
        tokenizer: Tokenizer | None = None,
        skip: Skip = stop,
        brat_output: StrPath | None = None,
    ) -> None:
        """`tags` are the model's plain tags, if it has such, by which a corpus is recognised.

        `tokenizer` counts a text's tokens against the limit. `skip` takes the fault of a file in a
        folder. For `brat_output`, whose offsets count through a file, raw text is one document.
        """
        options = options or Options()
        options = replace(options, scheme=PLAIN) if tags else options
        check_options(replace(options, format=None) if options.format == TEXT else options)
        self._source = Source(path, options, labelled=False, tags=tags)
        self._tokenizer, self._skip = tokenizer or Tokenizer(), skip
        self.name = self._source.name
        self._is_folder = os.path.isdir(path) and path != STDIN
        self.format = options.format or (TEXT if self._is_folder else detect_format(self._source))
        self.files: list[str] = []
        """The names of the files that are read whole, each as one document."""
        if self._is_folder and options.format != "brat":
            if self.format != TEXT:
                cause = f"is a folder, which is read as text or brat, not as {self.format}"
                raise error_at(path, None, f"{cause}; give a file in it")
            self.files = text_files(path, skip, brat_output)
        elif brat_output and self.format == TEXT and os.path.isfile(path):
            self.files = [os.path.basename(path)]
        self._as_one = bool(brat_output)

    def _checked(self, text: str, name: StrPath, line: int | None) -> str:
        most = MAX_SENTENCE_TOKENS
        if len(text) > most and self._tokenizer.cut([text], most + 1).lengths[0] > most:
            remedy = "split the file" if line is None else "break the line up"
            raise error_at(name, line, f"is over the limit of {most:,} tokens; {remedy}")
        return text

    def _whole(self, name: str, number: int) -> Passage:
        path = os.path.join(self.name, name) if self._is_folder else self.name
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe would never end
            raise error_at(path, None, "is not an ordinary file")
        stored = read_stored(path, self._source.options.encoding)
        text = self._checked(re.sub("^\ufeff", " ", stored), path, None)
        origin = Document(name, self.name, number)
        return Passage(1, text, fields={"file": name}, origin=origin, stored=stored)

    def _record(self, fields: Fields) -> Passage:
        if tokens := fields.tokens():
            sentence, tags = fields.sentence(tokens), fields.tags()
            gold = tags if tags and len(tags) == len(tokens) else None
            return Passage(fields.line, None, sentence, gold, fields.given, sentence.document)
        text = self._checked("" if tokens == [] else fields.required_text(), self.name, fields.line)
        return Passage(fields.line, text, fields=fields.given, origin=fields.document())

    def __iter__(self) -> Iterator[Passage]:
        source = self._source
        if self.files:
            for number, name in enumerate(self.files, 1):
                try:
                    yield self._whole(name, number)
                except CrfnerError as error:
                    (self._skip if self._is_folder else stop)(error)
        elif self.format == TEXT:
            origin = Document(self.name.strip("<>"), self.name, 1) if self._as_one else None
            for line, text in source:
                if len(text) > MAX_SENTENCE_TOKENS:
                    self._checked(text, self.name, line)
                yield _passage_of((line, text, None, None, None, origin, None))
        elif (objects := objects_in(source, self.format)) is not None:
            yield from (self._record(Fields(source, line, given)) for line, given in objects)
        else:
            if self.format not in ("slash", "segmented"):
                source.await_sentence(is_token_line)
            for sentence, tags, *_ in TOKEN_READERS[self.format](source):
                yield Passage(sentence.line, None, sentence, tags, None, sentence.document)
        source.warn_of_repairs()

    @property
    def is_live(self) -> bool:
        """Then each raw text is answered at once, without waiting for more of its document."""
        return self._source.live

    def may_wait(self) -> bool:
        """Whether the next passage has yet to come through a pipe."""
        return self._source.live and not _has_more(self._source.path)

    def batches(self) -> Iterator[list[Passage]]:
        """Lists of a bounded size, cut short whenever a pipe has no more to give.

        The sentences of a document stay in one list, however many they are, so the end of such a
        document is known only when the next one begins.
        """
        if self.format == TEXT and not self.files:
            return self._batches_of_lines()
        return self._batches_of_documents()

    def _batches_of_lines(self) -> Iterator[list[Passage]]:
        batch: list[Passage] = []
        size, source = 0, self._source
        for passage in self:
            batch.append(passage)
            size += _SIZE_OF_PASSAGE + len(passage.text or "")
            if size >= _BATCH_SIZE or (passage.line == source.arrived and self.may_wait()):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _batches_of_documents(self) -> Iterator[list[Passage]]:
        batch: list[Passage] = []
        size, live, unfinished = 0, self._source.live, False
        for passage in self:
            if unfinished and not passage.continues(batch[-1]) and (live or size >= _BATCH_SIZE):
                yield batch
                batch, size = [], 0
            batch.append(passage)
            sentence = passage.sentence
            size += _SIZE_OF_PASSAGE
            size += 5 * len(sentence.tokens) if sentence else len(passage.text or "")
            unfinished = passage.may_continue if sentence else passage.is_part and not live
            if not unfinished and (size >= _BATCH_SIZE or (live and self.may_wait())):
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
