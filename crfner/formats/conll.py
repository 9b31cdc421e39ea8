"""CoNLL columns: a token a line, split by tabs or spaces, with a blank line after each sentence."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from crfner.corpus.schemes import OUTSIDE, PLAIN
from crfner.formats.layers import layer_kind
from crfner.formats.layout import (
    Layout,
    Row,
    commonest,
    infer_layout,
    is_break,
    is_comment,
    is_token_line,
    mark_document,
    records_from_rows,
    without_header,
)
from crfner.formats.source import Record, Source, is_blank, quoted
from crfner.formats.tags import is_integer, is_tag
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_SENTENCE_TOKENS

_TITLE_LINES = 5
_LINES_AT_ONCE = 1000  # a pattern's memory grows with its repeats
_ASIDE = lazy_pattern(r"(?i)[^\w@]|docstart")  # every comment and marker opens so
_MAY_BE_A_MARK = "[<-]|#(?i:-?docstart| ?newdoc| ?newpar|.* = )"  # even within a sentence
_LINK = lazy_pattern(r"\w[:/_]|\w[0-9]|\A[-_]\Z")


class Shape(NamedTuple):
    separator: str
    rows: list[list[str]]
    """The sampled lines that have the commonest number of fields."""
    share: float
    """Their share of all the sampled lines that hold tokens."""
    header: list[str] | None


def _split_loosely(line: str, separator: str) -> list[str]:
    """A no-break or ideographic space can be a token, so it separates only if nothing else does."""
    fields = [field.strip(" ") for field in line.replace("\t", separator).split(separator) if field]
    return fields if len(fields) != 1 or " " in line else line.split() or fields


def sample_shape(source: Source) -> Shape:
    lines = [line.strip(" \t") for _, line in source.sample() if not is_break(line)]
    lines = list(filter(is_token_line, lines)) or [
        line for line in lines if not is_comment(line, is_labelled=True)
    ]
    separator = "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else " "
    rows = [_split_loosely(line, separator) for line in lines]
    usual = commonest(_without_links(rows) if separator == "\t" else rows)
    body = without_header(source, usual)
    header = usual[0] if len(body) < len(usual) else None
    return Shape(separator, body, len(usual) / max(len(lines), 1), header)


def _without_links(rows: list[list[str]]) -> list[list[str]]:
    """In some corpora, such as MultiNERD, only the rows of entities go on after their tags."""
    outside = commonest(row for row in rows if row[-1:] == [OUTSIDE])
    width = len(outside[0]) if outside else 0
    linked = [row for row in rows if len(row) > width > 1]
    if any(is_tag(row[-1]) and not is_integer(row[-1]) for row in linked):
        return rows
    return [row[:width] if len(row) > width > 1 and is_tag(row[width - 1]) else row for row in rows]


class _Splitter:
    """Splits the lines that a plain `str.split` does not."""

    def __init__(self, source: Source, shape: Shape, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.separator, self.width = shape.separator, len(shape.rows[0])
        self.header = shape.header
        self.plain = source.options.scheme == PLAIN
        self.label = layout.labels[0] if layout.labels else None
        self.labels = {row[index] for row in shape.rows for index in layout.labels}

    def is_labelled(self, fields: list[str]) -> bool:
        if len(fields) != self.width or self.label is None or self.plain:
            return len(fields) == self.width
        label = fields[self.label]
        return label in self.labels or (is_tag(label) and label != "0")

    def fields(self, number: int, line: str, opens_sentence: bool) -> list[str] | None:
        """None for a comment."""
        if is_break(line) and (self.width > 1 or is_blank(line) or "DOCSTART" in line):
            if line.lstrip().startswith("<"):
                marker = _split_loosely(line.rstrip(" \t"), self.separator)[0]
                self.source.repair(number, f"the marker {quoted(marker)} was left out")
            mark_document(self.source, number, line)
            return []
        fields = _split_loosely(line.rstrip(" \t"), self.separator)
        if is_comment(line, not opens_sentence or self.is_labelled(fields)):
            mark_document(self.source, number, line)
            return None
        if len(fields) == self.width and all(fields):
            return fields
        exact = [field.strip(" ") for field in line.split(self.separator)]
        if len(exact) == self.width and exact[self.layout.token] and self.separator == "\t":
            return exact  # some extra column is empty
        if len(spaced := _split_loosely(line, " ")) == self.width:
            return spaced  # spaces among tabs
        if line[0] in " \t" and self.layout.token == 0 and self.is_labelled([" ", *spaced]):
            if not line.startswith(f" {self.separator}"):
                self.source.repair(number, "a tag with no token was given a space as its token")
            return [" ", *spaced]  # character-level corpora keep the text's spaces as tokens
        row, surplus = fields[: self.width], fields[self.width :]
        if surplus and self.is_labelled(row) and not any(map(is_tag, surplus)) and not self.plain:
            if self.separator == "\t" or _LINK.search(surplus[0]):
                return row  # links after the tags of entities, as in MultiNERD
            if self.label == self.width - 1 and row[-1][1:2] == "-":
                self.source.repair(number, "words after a tag were read as part of its type")
                return [*row[:-1], " ".join(row[-1:] + surplus)]
        token_then_tag = self.width == 2 and self.label == 1
        if token_then_tag and len(spaced) > 2 and is_tag(spaced[-1]) and not is_tag(spaced[-2]):
            self.source.repair(number, "words that share one tag were read as one token")
            return [" ".join(spaced[:-1]), spaced[-1]]
        raise self.source.error(
            number,
            f"{quoted(line)} has {len(fields)} column{'s' * (len(fields) != 1)} where other "
            f"lines have {self.width}; "
            + ("add the missing label" if len(fields) < self.width else "remove the extra ones"),
        )

    def title_lines(self) -> set[int]:
        """Lines above the first row that are no rows, unless one could be a token left bare."""
        title: set[int] = set()
        for (number, line), (_, following) in pairwise(self.source.sample()):
            if not is_token_line(line):
                continue
            fields = _split_loosely(line.strip(" \t"), " ")
            if self.label is None or any(map(is_tag, fields)):
                break
            if self.is_labelled(fields) and fields != self.header:
                break
            is_row = len(fields) < self.width or re.match("[A-Z]-", fields[-1])
            if len(title) == _TITLE_LINES or (is_row and following.strip()):
                return set()
            title.add(number)
        return title


def _plain_lines(separator: str, width: int) -> re.Pattern[str]:
    """Matches a stretch of lines that a plain `str.split` splits, and that are surely tokens."""
    field = f"[^ \t\n]{{1,{max(1, MAX_SENTENCE_TOKENS // width - 1)}}}+"
    line = f"(?!{_MAY_BE_A_MARK}){field}(?:{separator}{field}){{{width - 1}}}\n"
    return re.compile(f"(?:{line}){{1,{_LINES_AT_ONCE}}}")


def _rows(source: Source, shape: Shape, layout: Layout) -> Iterator[Row]:
    splitter = _Splitter(source, shape, layout)
    separator, width = splitter.separator, splitter.width
    title, plain_lines = splitter.title_lines(), _plain_lines(separator, width)
    opens_sentence = True
    for number, text in source.blocks():
        start = 0
        while start < len(text):
            odd = opens_sentence and (number in title or width == 1 or _ASIDE.match(text, start))
            if not odd and (found := plain_lines.match(text, start)):
                fields = found[0][:-1].replace("\n", separator).split(separator)
                # The columns before a token may mark sentences or documents, row by row.
                step = width if layout.token else len(fields)
                for first in range(0, len(fields), step):
                    yield number + first // width, fields[first : first + step]
                number, start, opens_sentence = number + len(fields) // width, found.end(), False
                continue
            line = text[start : text.index("\n", start)]
            source.check_text(number, line)
            if number in title:
                source.repair(number, "a title or header above the first token was skipped")
            elif (row := splitter.fields(number, line, opens_sentence) if line else []) is not None:
                opens_sentence = not row
                yield number, row
            number, start = number + 1, start + len(line) + 1


def read_conll(source: Source, with_predictions: bool = False) -> Iterator[Record]:
    """`with_predictions` adds the last column as a layer, for conlleval's layout."""
    shape = sample_shape(source)
    kinds = list(map(layer_kind, zip(*shape.rows, strict=True)))
    if source.labelled and kinds.count("entities") > 1:  # inner entities may be few
        source.sample_further()
        shape = sample_shape(source)
    if shape.rows:
        layout = infer_layout(source, shape.rows)
        if with_predictions and (last := len(shape.rows[0]) - 1) > layout.labels[0]:
            layout = replace(layout, labels=(*layout.labels, last))
        rows = _rows(source, shape, layout)
        yield from records_from_rows(source, layout, rows, len(shape.rows[0]))
