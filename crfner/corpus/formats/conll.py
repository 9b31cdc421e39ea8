"""CoNLL columns: a token a line, split by tabs or spaces, with a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from crfner.corpus.formats import names
from crfner.corpus.formats.layout import (
    DOCUMENT_MARKER,
    Layout,
    Row,
    infer_layout,
    records_from_rows,
    without_header,
)
from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer, is_tag

# "#" is a token and "#flood" a hashtag, so a comment needs more than its first character.
_COMMENT = re.compile(r"#+ |#+$|#[\w.-]+ ?[=:] ?\S|#(begin|end) document|#\t(https?://|\[)")
_METADATA = re.compile(r"# ?([\w. ]{1,30} = |newdoc|newpar)")
_TITLE_LINES = 5


class _Shape(NamedTuple):
    separator: str
    rows: list[list[str]]
    """The sampled lines that have the commonest number of fields."""
    share: float
    """Their share of all the sampled lines that hold tokens."""


def _split_loosely(line: str, separator: str) -> list[str]:
    """A no-break or ideographic space can be a token, so it separates only if nothing else does."""
    fields = [field.strip(" ") for field in line.replace("\t", separator).split(separator) if field]
    return fields if len(fields) != 1 or " " in line else line.split() or fields


def _shape(source: Source) -> _Shape:
    lines = [line.strip(" \t") for _, line in source.peek() if line.strip()]
    lines = [line for line in lines if DOCUMENT_MARKER not in line]
    lines = [line for line in lines if not _COMMENT.match(line)] or lines
    separator = "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else " "
    rows = [_split_loosely(line, separator) for line in lines]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width == 2, width), default=0)
    rows = [row for row in rows if len(row) == width]
    return _Shape(separator, without_header(rows), len(rows) / max(len(lines), 1))


def is_preamble(line: str) -> bool:
    """Whether a line is of those that may stand before a sentence."""
    return not line.strip() or line.startswith(DOCUMENT_MARKER) or bool(_METADATA.match(line))


def conll_sample(source: Source) -> tuple[list[list[str]], float]:
    """The first rows of the commonest width, and their share of the first lines."""
    return _shape(source)[1:]


def looks_like_conll(source: Source) -> bool:
    rows, share = conll_sample(source)
    columns = list(zip(*rows, strict=True))
    if len(columns) < 2 or share < 0.5:
        return False
    numbered = all(map(is_integer, columns[-1])) and share > 0.9
    return numbered or any(map(are_tags, columns))


class _Splitter:
    """Splits the lines that a plain `str.split` does not."""

    def __init__(self, source: Source, shape: _Shape, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.separator, self.width = shape.separator, len(shape.rows[0])
        labels = [] if layout.label is None else [row[layout.label] for row in shape.rows]
        self.labels = set(labels)
        self.prefixed = sum(map(is_tag, labels)) > 0.9 * len(labels)

    def is_labelled(self, fields: list[str]) -> bool:
        if len(fields) != self.width or self.layout.label is None:
            return len(fields) == self.width and "=" not in fields
        label = fields[self.layout.label]
        return is_tag(label) or (label in self.labels and not self.prefixed)

    def fields(self, number: int, line: str, opens_sentence: bool) -> list[str] | None:
        """None for a comment."""
        if opens_sentence and line[1:2].strip():
            line = line.removeprefix("\ufeff")  # left where two files were joined
        if not line.strip() or line.lstrip(" ").startswith(DOCUMENT_MARKER):
            return []
        fields = _split_loosely(line.rstrip(" \t"), self.separator)
        if opens_sentence and _COMMENT.match(line) and not self.is_labelled(fields):
            return None
        if len(fields) == self.width and all(fields):
            return fields
        exact = [field.strip(" ") for field in line.split(self.separator)]
        if len(exact) == self.width and exact[self.layout.token] and self.separator == "\t":
            return exact  # some extra column is empty
        if len(spaced := _split_loosely(line, " ")) == self.width:
            return spaced  # spaces among tabs
        if line[0] in " \t" and self.layout.token == 0 and self.is_labelled([" ", *spaced]):
            return [" ", *spaced]  # character-level corpora keep the text's spaces as tokens
        row, surplus = fields[: self.width], fields[self.width :]
        if surplus and self.is_labelled(row) and not any(map(is_tag, surplus)):
            if self.separator == "\t":
                return row  # links after the tags of entities, as in MultiNERD
            if self.layout.label == self.width - 1 and row[-1][1:2] == "-":
                self.source.repair(number, "words after a tag were read as part of its type")
                return [*row[:-1], " ".join(row[-1:] + surplus)]
        token_then_tag = self.width == 2 and self.layout.label == 1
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
        for (number, line), (_, following) in pairwise(self.source.peek()):
            if not line.strip() or _COMMENT.match(line):
                continue
            fields = _split_loosely(line.strip(" \t"), " ")
            if self.layout.label is None or any(map(is_tag, fields)):
                break
            if self.is_labelled(fields) and names.find(fields[1:], names.LABELS) is None:
                break
            is_row = len(fields) < self.width or re.match("[A-Z]-", fields[-1])
            if len(title) == _TITLE_LINES or (is_row and following.strip()):
                return set()
            title.add(number)
        return title


def _rows(source: Source, shape: _Shape, layout: Layout) -> Iterator[Row]:
    splitter = _Splitter(source, shape, layout)
    separator, width = splitter.separator, splitter.width
    title = splitter.title_lines()
    tabbed = separator == "\t"
    opens_sentence = True
    for number, line in source:
        fields: list[str] | None = line.split(separator)
        assert fields is not None
        plain = len(fields) == width and all(fields) and (" " if tabbed else "\t") not in line
        if opens_sentence or not plain:
            if number in title:
                source.repair(number, "a title or header above the first token was skipped")
                continue
            fields = splitter.fields(number, line, opens_sentence)
            if fields is None:
                continue
            opens_sentence = not fields
        yield number, fields


def read_conll(source: Source) -> Iterator[Record]:
    shape = _shape(source)
    if shape.rows:
        layout = infer_layout(source, shape.rows)
        yield from records_from_rows(source, layout, _rows(source, shape, layout))
