"""Reading word lists: a phrase a line, tables with a type column, and jieba dictionaries."""

import csv
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from crfner.corpus.text import read_lines
from crfner.errors import CrfnerWarning, error_at
from crfner.files import StrPath

_PHRASE_HEADINGS = {"name", "phrase", "word", "term", "entry", "text", "entity", "pattern"}
_TYPE_HEADINGS = {"type", "label", "tag", "category", "class", "kind", "pos"}
_SAMPLE_LINES = 1000
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_JIEBA_TAG = re.compile("[a-z]{1,4}")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")

Lines = list[tuple[int, str]]


@dataclass
class Lexicon:
    """Parallel lists. A phrase is as its file spelt it, and its type is "" where none was given."""

    phrases: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.phrases)


def read_lexicon(path: StrPath, encoding: str | None = None) -> Lexicon:
    """Detect the layout and read it. Blank lines and those that open with "# " are skipped."""
    lines = [
        entry
        for entry in read_lines(path, encoding)
        if entry[1].strip() and not entry[1].startswith("# ")
    ]
    sample = [line.strip() for _, line in lines[:: 1 + len(lines) // _SAMPLE_LINES]]
    if delimiter := _delimiter(path, lines):
        lexicon = _read_table(path, lines, delimiter)
    elif _is_jieba(sample):
        lexicon = _read_jieba(path, lines)
    else:
        lexicon = Lexicon([line.strip() for _, line in lines], [""] * len(lines))
    if not lexicon:
        raise error_at(path, None, "holds no entries; write one phrase on each line")
    return lexicon


def _headings(cells: list[str]) -> list[str]:
    return [cell.strip(' "').lower() for cell in cells]


def _is_header(cells: list[str]) -> bool:
    """One heading is not enough: "Word" may be a phrase, and "label" a type."""
    names = _headings(cells)
    if len(names) < 2:
        return False
    if _PHRASE_HEADINGS.intersection(names) and _TYPE_HEADINGS.intersection(names):
        return True
    others = {"count", "freq", "frequency", "id", "lat", "latitude", "type"}
    return not others.isdisjoint(names[1:]) and (names[1] == "type" or names[0] in _PHRASE_HEADINGS)


def _delimiter(path: StrPath, lines: Lines) -> str | None:
    """A comma belongs to the phrase unless a header or the file's name says otherwise."""
    if any("\t" in line for _, line in lines):
        return "\t"
    for delimiter in ",;|":
        if any(_is_header(line.split(delimiter)) for _, line in lines[:5]):
            return delimiter
    if lines and os.fspath(path).lower().endswith((".csv", ".csv.gz")):
        return max(",;", key=lines[0][1].count)
    return None


def _rows(path: StrPath, lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        cells = line.split(delimiter)
        if '"' in line:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, strict=True))
            except csv.Error as error:
                if delimiter != "\t":  # most tab-separated files do not quote at all
                    cause = f"the quotation marks do not pair up ({error}); repair this line"
                    raise error_at(path, number, cause) from None
        yield number, cells


def _read_table(path: StrPath, lines: Lines, delimiter: str) -> Lexicon:
    phrase_column, type_column, width = 0, 1, None
    # A title may stand above the header.
    for index, (_, cells) in enumerate(_rows(path, lines[:5], delimiter)):
        if _is_header(cells):
            names = _headings(cells)
            width = len(names)
            type_column = next((i for i, name in enumerate(names) if name in _TYPE_HEADINGS), -1)
            phrase_column = next(
                (i for i, name in enumerate(names) if name in _PHRASE_HEADINGS),
                int(type_column == 0),
            )
            if index:
                cause = "took this line as the header, and skipped those above it"
                warnings.warn(str(error_at(path, lines[index][0], cause)), CrfnerWarning, 3)
            lines = lines[index + 1 :]
            break
    if width is None:
        # A second column of numbers is jieba's count, and its tag comes third.
        rows = [cells for _, cells in _rows(path, lines[:_SAMPLE_LINES], delimiter) if cells[1:]]
        if 2 * sum(bool(_NUMBER.fullmatch(cells[1].strip())) for cells in rows) > len(rows):
            type_column = 2

    lexicon, short = Lexicon(), []
    types: dict[str, str] = {}  # one string for each type, however many entries have it
    for number, cells in _rows(path, lines, delimiter):
        phrase = cells[phrase_column].strip() if phrase_column < len(cells) else ""
        if not phrase:
            if "".join(cells).strip():
                raise error_at(path, number, "has no phrase; add one or remove this line")
            continue
        if width is not None and len(cells) > width and "".join(cells[width:]).strip():
            cause = f"has {len(cells)} columns but the header has {width}"
            raise error_at(path, number, f"{cause}; quote a phrase that holds {delimiter!r}")
        if len(cells) == 1:
            short.append(number)
        kind = cells[type_column].strip() if 0 <= type_column < len(cells) else ""
        lexicon.phrases.append(phrase)
        lexicon.types.append(types.setdefault(kind, kind))
    if short and any(types):
        cause = f"has no {delimiter!r} and so no type ({len(short):,} such lines in all)"
        warnings.warn(str(error_at(path, short[0], cause)), CrfnerWarning, stacklevel=3)
    return lexicon


def _jieba_fields(line: str) -> tuple[str, str, str]:
    """Phrase, count and tag; either of the last two may be missing."""
    phrase, count, tag = line.strip(), "", ""
    rest, _, last = phrase.rpartition(" ")
    if rest and _JIEBA_TAG.fullmatch(last):
        phrase, tag = rest.rstrip(), last
        rest, _, last = phrase.rpartition(" ")
    if rest and _NUMBER.fullmatch(last):
        phrase, count = rest.rstrip(), last
    return phrase, count, tag


def _is_jieba(sample: list[str]) -> bool:
    """In a list of "Highway 6" and "FM 1960" the numbers are not counts, so ask for more."""
    if 2 * sum(bool(_IDEOGRAPH.search(line)) for line in sample) >= len(sample):
        return True
    return len(sample) > 1 and all(all(_jieba_fields(line)) for line in sample)


def _read_jieba(path: StrPath, lines: Lines) -> Lexicon:
    lexicon = Lexicon()
    for number, line in lines:
        phrase, count, tag = _jieba_fields(line.replace("\u3000", " "))
        if count and not count.isdigit():
            cause = f"the count {count!r} is not a whole number; write: word [count] [tag]"
            raise error_at(path, number, cause)
        lexicon.phrases.append(phrase)
        lexicon.types.append(tag)
    return lexicon
