"""Reading word lists: a phrase a line, tables with a type column, and jieba dictionaries."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import NamedTuple

from crfner.errors import error_at, warn
from crfner.files import StrPath
from crfner.formats import names
from crfner.formats.cells import delimiter_of, sampled_cells, split_row
from crfner.formats.lines import ONLY_UTF8, read_lines
from crfner.formats.source import quoted
from crfner.lazy import lazy_pattern

# Each is matched against a heading in lower case, without its spaces and punctuation.
_PHRASE_HEADING = lazy_pattern("(name|phrase|word|term|entry|text|entity|pattern)s?")
_NAME_HEADING = lazy_pattern(r"\w{1,15}name|name[a-z]{2}")  # street_name, NAME_EN
_REGION_NAME_HEADING = lazy_pattern("(county|state|province|country|region|district)name")
_TYPE_HEADING = lazy_pattern("(entity|place|feature)?(type|label|tag|category|class|kind)|pos")
_OTHER_HEADING = lazy_pattern(
    "count|freq|frequency|(geoname|osm|place)?id|code|lat|latitude|lon|lng|longitude|population"
    "|city|town|county|state|country|region|district|place|location|street|address|zip"
)
_CODE = lazy_pattern(r"[A-Za-z]{0,4}[-_:]?[-+]?[0-9][0-9.,]*")  # 17, 29.76, Q42
_SAMPLE_LINES = 1000
_IDEOGRAPH = lazy_pattern("[\u3400-\u9fff]")
_JIEBA_TAG = lazy_pattern("[a-z]{1,4}")
_NUMBER = lazy_pattern(r"[-+]?[0-9][0-9.,]*")

Lines = list[tuple[int, str]]


@dataclass
class Lexicon:
    """Parallel lists. A phrase is as its file spelt it, and its type is "" where none was given."""

    phrases: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.phrases)


class PhraseTable(NamedTuple):
    header: list[str]
    """Empty if the file has none."""
    phrase_column: int
    type_column: int | None
    rows: Iterator[tuple[int, list[str]]]
    """The line and cells of each entry."""


def _entry_lines(path: StrPath) -> Lines:
    lines = read_lines(path, ONLY_UTF8)
    return [(n, line) for n, line in lines if line.strip() and not line.startswith("# ")]


def read_phrase_table(path: StrPath) -> PhraseTable | None:
    """A lexicon with all its columns; None if it is not a table."""
    lines = _entry_lines(path)
    delimiter = _delimiter(path, lines)
    return _open_table(path, lines, delimiter) if delimiter else None


def read_lexicon(path: StrPath) -> Lexicon:
    """Detect the layout and read it. Blank lines and those that open with "# " are skipped."""
    lines = _entry_lines(path)
    if lines and re.fullmatch("(?i)names?|phrases?", lines[0][1].strip(' "')):
        warn(error_at(path, lines.pop(0)[0], "took this line as a header, and not as an entry"))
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


def _matching(heading: re.Pattern[str], cells: Sequence[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if heading.fullmatch(names.bare(cell))]


def _count_headings(cells: Sequence[str]) -> int:
    kinds = (_PHRASE_HEADING, _NAME_HEADING, _TYPE_HEADING, _OTHER_HEADING)
    return len({index for heading in kinds for index in _matching(heading, cells)})


def _are_codes(cells: Sequence[str]) -> bool:
    filled = list(filter(None, cells))
    return 2 * sum(bool(_CODE.fullmatch(cell)) for cell in filled) > len(filled)


def _header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """A title may stand above a plain header. A less plain one must be the first row."""
    for index, cells in enumerate(rows[:5]):
        if _matching(_PHRASE_HEADING, cells) and _count_headings(cells) > 1:
            return index
    first, below = rows[0], zip_longest(*rows[1:], fillvalue="")
    columns = list(zip(first, below, strict=False))
    # "Word" may be a phrase and "city" a type, but a type comes again further down.
    if len(first) < 2 or any(cell and cell in column for cell, column in columns):
        return None
    named = _count_headings(first) > 1 or _matching(_PHRASE_HEADING, first) or "type" in first[1:]
    over_numbers = any(c.isalpha() and all(map(_NUMBER.fullmatch, column)) for c, column in columns)
    return 0 if named or over_numbers else None


def _delimiter(path: StrPath, lines: Lines) -> str | None:
    """A comma belongs to the phrase unless a header or the file's name says otherwise."""
    has_tabs = any("\t" in line for _, line in lines)
    for _, line in lines[: 1 if has_tabs else 5]:
        cells = sampled_cells(line.lower(), delimiter := delimiter_of(line))
        if "\t" not in line and (_count_headings(cells) > 1 or "type" in cells[1:]):
            return delimiter
    if has_tabs:
        return "\t"
    if lines and os.fspath(path).lower().endswith((".csv", ".csv.gz")):
        return delimiter_of(lines[0][1]).replace("\t", ",")
    return None


def _rows(path: StrPath, lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    remaining = iter(lines)
    for number, line in remaining:
        try:
            yield number, split_row(line, delimiter, remaining)
        except csv.Error as error:
            cause = f"the quotation marks do not pair up ({error}); repair this line"
            raise error_at(path, number, cause) from None


def _phrase_column(path: StrPath, line: int, header: Sequence[str], worded: list[int]) -> int:
    """The header must leave no doubt. `worded` are the columns that hold no codes and no types."""
    if (index := names.find(header, ["name"])) is not None:
        return index
    named = _matching(_PHRASE_HEADING, header) or _matching(_NAME_HEADING, header)
    if named and named == _matching(_REGION_NAME_HEADING, header):  # state_name beside city
        named = sorted({*named, *worded})
    first, *others = named or worded
    if others:
        rivals = " or ".join(quoted(header[index]) for index in [first, *others] if header[index:])
        raise error_at(path, line, f"the names could be in {rivals}; call the right column 'name'")
    return first


def _columns(
    path: StrPath, line: int, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> tuple[int, int | None]:
    """The columns of phrases and of types. Ids and counts are neither."""
    columns = list(zip_longest(*rows, fillvalue=""))
    worded = [index for index, column in enumerate(columns) if not _are_codes(column)]
    if header:
        kind = next(iter(_matching(_TYPE_HEADING, header)), None)
        others = [index for index in worded if index != kind] or [int(kind == 0)]
        return _phrase_column(path, line, header, others), kind

    def repeats(index: int) -> bool:
        return 2 * len(set(columns[index])) <= len(rows)

    # Codes are the phrases where types follow them, as in "I-10, ROAD", and ids where names do.
    has_ids = worded[:1] == [1] and len(set(columns[1])) > 1 and not repeats(1)
    phrase = int(has_ids and not all(map(str.isupper, columns[1])))
    kind = next((index for index in worded if phrase < index <= phrase + 2), None)
    if kind is not None and len(set(columns[kind])) > 20 and not repeats(kind):
        cause = f"column {kind + 1} is too varied to hold types, and was not read"
        warn(error_at(path, line, cause))
        return phrase, None
    return phrase, kind


def _open_table(path: StrPath, lines: Lines, delimiter: str) -> PhraseTable:
    first_rows = list(islice(_rows(path, lines, delimiter), _SAMPLE_LINES))
    sample = [list(map(str.strip, row)) for _, row in first_rows]
    header: list[str] = []
    line = lines[0][0]
    if (index := _header_row(sample)) is not None:
        header, line = sample[index], first_rows[index][0]
        if index or _count_headings(header) < 2:
            cause = "took this line as the header" + ", and skipped those above it" * bool(index)
            warn(error_at(path, line, cause))
        sample = sample[index + 1 :]
    phrase_column, type_column = _columns(path, line, header, sample)
    width, entry = len(header), (phrase_column, type_column)

    def entries() -> Iterator[tuple[int, list[str]]]:
        for number, cells in _rows(path, lines, delimiter):
            if header and (number <= line or cells == header):  # again, where files were joined
                continue
            if phrase_column >= len(cells) or not cells[phrase_column].strip():
                if "".join(cells).strip():
                    raise error_at(path, number, "has no phrase; add one or remove this line")
                continue
            if any("\n" in cell.strip() for index, cell in enumerate(cells) if index in entry):
                cause = "a phrase or type has several lines; join them, or mend its quotation marks"
                raise error_at(path, number, cause)
            if header and len(cells) > width and "".join(cells[width:]).strip():
                cause = f"has {len(cells)} columns but the header has {width}"
                raise error_at(path, number, f"{cause}; quote a phrase that holds {delimiter!r}")
            yield number, cells

    return PhraseTable(header, phrase_column, type_column, entries())


def _read_table(path: StrPath, lines: Lines, delimiter: str) -> Lexicon:
    _, phrase_column, type_column, rows = _open_table(path, lines, delimiter)
    lexicon, short = Lexicon(), []
    types: dict[str, str] = {}  # one string for each type, however many entries have it
    for number, cells in rows:
        if len(cells) == 1:
            short.append(number)
        kind = "" if type_column is None else "".join(cells[type_column:][:1]).strip()
        lexicon.phrases.append(cells[phrase_column].strip())
        lexicon.types.append(types.setdefault(kind, kind))
    if short and any(types):
        cause = f"has no {delimiter!r} and so no type ({len(short):,} such lines in all)"
        warn(error_at(path, short[0], cause))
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
