"""A line of CSV or TSV as cells, for corpora, lexicons and tables of places alike."""

import csv
from collections.abc import Iterator
from itertools import chain

from crfner.lazy import lazy_pattern
from crfner.limits import MAX_LINE_CHARACTERS

_QUOTED = lazy_pattern(r'"(?:[^"]|"")++"')
_UNCLOSED = lazy_pattern(r'"(?:[^"]|"")*+')


def sampled_cells(line: str, delimiter: str) -> list[str]:
    """For a look at a line that may be no row at all."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def delimiter_of(line: str) -> str:
    """The one that gives the most cells; a tab if there is none."""
    return max("\t,;|", key=lambda delimiter: len(sampled_cells(line, delimiter)))


def split_row(
    line: str, delimiter: str, following: Iterator[tuple[int, str]], has_tokens: bool = False
) -> list[str]:
    """A quoted cell goes on into the `following` lines. Raises csv.Error if it never closes."""
    cells = line.split(delimiter)
    if '"' not in line:
        return cells
    # Much TSV is written with no quoting at all, so there a quote may be just a token.
    if delimiter == "\t" and (has_tokens or not any(map(_UNCLOSED.fullmatch, cells))):
        return [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = (f"{text}\n" for text in chain([line], (text for _, text in following)))
    spaced = f'{delimiter} "' in line
    return next(csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced))
