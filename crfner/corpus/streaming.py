"""Input for tagging, a document at a time: raw text, a corpus, or one column of a table."""

import os
import re
import select
import stat
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from crfner.corpus.formats import names
from crfner.corpus.formats.conll import conll_sample, is_preamble
from crfner.corpus.formats.conllu import treebank_format
from crfner.corpus.formats.detection import JSON_FORMATS, READERS, TABLE_FORMATS
from crfner.corpus.formats.json_values import json_objects, looks_like_json
from crfner.corpus.formats.objects import Fields
from crfner.corpus.formats.segmented import UNSPACED
from crfner.corpus.formats.source import SAMPLE_LINES, Options, Source, quoted
from crfner.corpus.formats.table import (
    TableLayout,
    column_of,
    find_header,
    table_rows,
    unnamed_table,
)
from crfner.corpus.formats.tags import are_tags
from crfner.corpus.reading import check_options
from crfner.corpus.sentence import Sentence
from crfner.corpus.text import STDIN
from crfner.files import StrPath

TEXT = "text"
_BATCH_SIZE = 50_000  # characters or tokens

# Narrower than what the readers take for a tag: prose has I, 0, e-mail and I-10.
_SURE_TAG = re.compile(r"O|[BIESLUM]-[^\W\d_]\S*")
_SLASHED = re.compile(rf"\S+/(?:{_SURE_TAG.pattern})")


@dataclass(frozen=True, slots=True)
class Document:
    """Either `text`, which is yet to be tokenised, or a `sentence` of given tokens."""

    line: int
    text: str | None = None
    sentence: Sentence | None = None
    gold: Sequence[str] | None = None
    """The tags of a labelled sentence, as its file spells them."""
    fields: dict[str, Any] | None = None
    """The whole JSON object or table row that the document came from."""


class Documents:
    """The documents of a file or stdin, to be read once. Memory does not grow with their number."""

    def __init__(self, path: StrPath, options: Options | None = None) -> None:
        options = options or Options()
        check_options(replace(options, format=None) if options.format == TEXT else options)
        self._source = Source(path, options, labelled=False)
        self._is_stdin = os.fspath(path) == STDIN
        self._live = _is_live(path)
        self.name = self._source.name
        self.format = options.format or _detect(self._source, self._live)
        if self._live and self.format != TEXT:
            _take_short_sample(self._source, self.format)

    def __iter__(self) -> Iterator[Document]:
        source = self._source
        if self.format == TEXT:
            yield from (Document(number, line) for number, line in source)
        elif self.format in JSON_FORMATS:
            yield from _json_documents(source)
        elif self.format in TABLE_FORMATS and (table := _table_of_texts(source)):
            yield from _row_documents(source, table)
        else:
            for record in READERS[self.format](source):
                yield Document(record.sentence.line, sentence=record.sentence, gold=record.tags)
        source.warn_of_repairs()

    def batches(self) -> Iterator[list[Document]]:
        """Documents in lists of a bounded size, cut short whenever a pipe has no more to give."""
        batch: list[Document] = []
        size = 0
        for document in self:
            batch.append(document)
            size += 20 + len(document.sentence.tokens if document.sentence else document.text or "")
            if size >= _BATCH_SIZE or (self._live and not (self._is_stdin and _stdin_is_ready())):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _is_live(path: StrPath) -> bool:
    """Whether reading ahead could wait on a writer that is itself waiting for an answer."""
    try:
        place = sys.stdin.fileno() if os.fspath(path) == STDIN else path
        return not stat.S_ISREG(os.stat(place).st_mode)
    except (OSError, ValueError):
        return False


def _stdin_is_ready() -> bool:
    try:
        return bool(select.select([sys.stdin], [], [], 0)[0])
    except OSError:  # Windows selects only on sockets
        return False


def _take_short_sample(source: Source, name: str) -> None:
    """Settle the layout on the first sentence, or the first line, and look no further ahead."""
    if name in TABLE_FORMATS and not _table_of_texts(source):
        return
    if name in ("conll", "conllu", "uner"):
        in_sentence = False
        for number, line in source.look_ahead():
            if number == SAMPLE_LINES or (in_sentence and not line.strip()):
                break
            in_sentence = in_sentence or not is_preamble(line)
    source.first_line()
    source.stop_looking_ahead()


def _opens_with_rows(source: Source) -> bool:
    """Whether the first sentence is tagged rows. Reads no further than the first line of prose."""
    rows = 0
    for number, line in source.look_ahead():
        if not line.strip():
            if rows:
                break
            if number == 1:
                return False  # a blank first line is a document, and wants its answer
        elif not is_preamble(line):
            fields = line.split("\t") if "\t" in line else line.split()
            inner = fields if "\t" in line else fields[-1:] + fields[: len(fields) == 2]
            treebank = len(fields) >= 10 and "\t" in line and fields[0][:1].isdigit()
            if not treebank and (len(fields) > 10 or not any(map(_SURE_TAG.fullmatch, inner))):
                return rows >= 3
            rows += 1
            if rows == 20:
                break
    return rows > 0


def _is_tagged(rows: list[list[str]]) -> bool:
    def sure(column: Sequence[str]) -> bool:
        tags = [value for value in column if _SURE_TAG.fullmatch(value)]
        opening = any(tag == "O" or tag.startswith("B-") for tag in tags)
        return opening and (len(tags) == len(column) or (len(tags) > 2 and are_tags(column)))

    return len(rows) > 1 and len(rows[0]) > 1 and any(map(sure, zip(*rows, strict=True)))


def _is_token_a_line(source: Source) -> bool:
    """Single words in blocks. Unspaced scripts must have little more than a character a line."""
    lines = [line.strip() for _, line in source.peek()]
    tokens = [line for line in lines if not is_preamble(line)]
    blocks = len("\n".join(lines).strip().split("\n\n"))
    if len(tokens) < 2 * blocks or all(lines) or any(len(token.split()) > 1 for token in tokens):
        return False
    unspaced = [token for token in tokens if UNSPACED.search(token)]
    return sum(map(len, unspaced)) <= 2 * len(unspaced) and sum(map(len, tokens)) < 12 * len(tokens)


def _detect(source: Source, live: bool) -> str:
    """Input is raw text unless it is plainly something else."""
    suffixes = {suffix.lower() for suffix in PurePath(source.name).suffixes[-2:]}
    first = next((line for _, line in source.look_ahead() if live or line.strip()), "")
    opens_json = first.strip() in ("[", "{") or re.match(r'\s*\[?\s*\{\s*"|\[\["', first)
    if opens_json and (first.rstrip().endswith("}") or looks_like_json(source)):
        return "jsonl"
    if suffixes & {".csv"} or (source.options.text_column is not None and not _is_number(source)):
        return "csv"
    if re.fullmatch(r"[\w #:\"-]+([\t,;][\w #:\"-]+)+", first) and _names_token_columns(first):
        return "csv"
    if all(map(_SLASHED.fullmatch, first.split() or [""])) and len(first.split()) > 1:
        return "slash"
    if live and not _opens_with_rows(source):
        return "csv" if source.options.text_column is not None else TEXT
    if live:
        _take_short_sample(source, "conll")
    if name := treebank_format(source):
        return name
    rows, share = conll_sample(source)
    if share > 0.9 and (_is_tagged(rows) or suffixes & {".conll", ".bio", ".iob"}):
        return "conll"
    if suffixes & {".tsv"} or source.options.text_column is not None:
        return "tsv"
    return "conll" if not live and _is_token_a_line(source) else TEXT


def _is_number(source: Source) -> bool:
    return str(source.options.text_column).lstrip("-").isdigit()


def _names_token_columns(line: str) -> bool:
    cells = re.split("[\t,;]", line)
    return (
        names.find(cells, names.TOKENS) is not None and names.find(cells, names.LABELS) is not None
    )


def _json_documents(source: Source) -> Iterator[Document]:
    for line, given in json_objects(source):
        fields = Fields(source, line, given)
        if tokens := fields.tokens():
            tags = fields.tags()
            gold = tags if tags and len(tags) == len(tokens) else None
            yield Document(line, sentence=fields.sentence(tokens), gold=gold, fields=given)
        else:
            yield Document(line, "" if tokens == [] else fields.required_text(), fields=given)


def _table_of_texts(source: Source) -> TableLayout | None:
    """The table, if each of its rows is a document; None if each is a token."""
    table = find_header(source)
    if table is None:
        table = unnamed_table(source)
        number, line = source.first_line()
        cells = next((cells for _, cells in table_rows(source, table, [(number, line)])), [])
        if any(map(_SURE_TAG.fullmatch, cells)) or not cells:
            return None
        if source.options.text_column is None:
            remedy = "name it with --text-column, or give --format text"
            raise source.error(number, f"none of {quoted(cells)} is a column of text; {remedy}")
        return TableLayout(table.delimiter, [cell.strip() for cell in cells], number)
    assert table.header is not None
    column = column_of(source, table.header, "--text-column") or 0
    return None if names.plain(table.header[column]) in names.TOKENS else table


def _row_documents(source: Source, table: TableLayout) -> Iterator[Document]:
    assert table.header is not None
    column = column_of(source, table.header, "--text-column") or 0
    # Two columns of one name would be one field, so later ones get their number.
    keys = [f"{n}_{i + 1}" if n in table.header[:i] else n for i, n in enumerate(table.header)]
    for line, cells in table_rows(source, table, source):
        if cells:
            yield Document(line, cells[column], fields=dict(zip(keys, cells, strict=True)))
