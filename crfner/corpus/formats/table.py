"""CSV and TSV: a token a row beside a sentence column, or a whole sentence a row."""

import ast
import csv
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from crfner.corpus.formats import names
from crfner.corpus.formats.layout import (
    Layout,
    Row,
    column_index,
    counts_tokens,
    infer_layout,
    names_sentences,
    records_from_rows,
    without_header,
)
from crfner.corpus.formats.objects import records_from_objects
from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer, is_tag
from crfner.corpus.text import mend_surrogates
from crfner.errors import CrfnerError
from crfner.limits import MAX_LINE_CHARACTERS

_DELIMITERS = "\t,;|"
_HEADER_LINES = 20  # how far down a title can push the header
_QUOTED = re.compile(r'"(?:[^"]|"")++"')
_UNCLOSED = re.compile(r'"(?:[^"]|"")*+')
_SEVERAL_VALUES = re.compile(r"\s*[\[{].+|\S+[ ,]\S.*", re.DOTALL)


class TableLayout(NamedTuple):
    delimiter: str
    header: list[str] | None = None
    header_line: int = 0


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
    except csv.Error:
        return []


def _delimiter(line: str) -> str:
    return max(_DELIMITERS, key=lambda delimiter: len(_cells(line, delimiter)))


def _chosen(header: Sequence[str], choice: int | str | None, usual: Iterable[str]) -> int | None:
    if str(choice) in header:
        return header.index(str(choice))
    return names.find(header, usual if choice is None or is_integer(str(choice)) else [str(choice)])


def find_header(source: Source) -> TableLayout | None:
    """The first line that names a column of tokens or text and, if need be, one of labels."""
    options = source.options
    for number, line in islice(source.look_ahead(), _HEADER_LINES):
        cells = _cells(line, _delimiter(line))
        if "O" in cells or any(cell.startswith("B-") for cell in cells):
            break  # the rows have begun
        text = _chosen(cells, options.text_column, (*names.TOKENS, *names.TEXT))
        label = _chosen(cells, options.label_column, names.LABELS)
        if text is not None and (label not in (None, text) or not source.labelled):
            return TableLayout(_delimiter(line), cells, number)
    return None


def find_table(source: Source) -> TableLayout | None:
    """A table with a header, or one that has a column of tags and is not plain CoNLL."""
    if table := find_header(source):
        return table
    lines = [line for _, line in source.peek() if line.strip(" \t,;")]
    # A spreadsheet that saves CoNLL columns puts quotes around commas and quotes, or everything.
    cells = {cell for line in lines for cell in line.split("\t")}
    quoting = '"' not in cells and cells & {'""""', '","', '"O"'}
    for delimiter in "\t,;" if quoting else ",;":
        rows = [_cells(line, delimiter) for line in lines]
        width, count = max(Counter(map(len, rows)).items(), key=lambda x: x[1], default=(0, 0))
        rows = without_header([row for row in rows if len(row) == width])
        if width > 1 and count > 0.8 * len(lines) and any(map(are_tags, zip(*rows, strict=True))):
            return TableLayout(delimiter)
    return None


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def table_rows(
    source: Source, table: TableLayout, lines: Iterable[tuple[int, str]]
) -> Iterator[Row]:
    """The rows below the header, with their cells as written. An empty row has none."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    delimiter, header, _ = table
    one_token_a_row = header is None or names.find(header, names.TOKENS) is not None
    lines = iter(lines)
    for number, line in lines:
        if number <= table.header_line:
            continue
        cells = line.split(delimiter)
        if '"' in line:
            # Much TSV is written with no quoting at all, so there a quote may be just a token.
            if delimiter == "\t" and (one_token_a_row or not any(map(_UNCLOSED.fullmatch, cells))):
                cells = list(map(_unquote, cells))
            else:
                rest = (f"{text}\n" for _, text in chain([(number, line)], lines))
                try:
                    cells = next(
                        csv.reader(
                            rest,
                            delimiter=delimiter,
                            strict=True,
                            skipinitialspace=f'{delimiter} "' in line,
                        )
                    )
                except csv.Error as error:
                    raise _stray_quote(source, number) from error
        if not any(cell.strip(" ") for cell in cells):
            cells = []
        elif header is not None:
            if [cell.strip() for cell in cells] == header:
                source.repair(number, "a repeated header was skipped")
                cells = []
            else:
                cells = _fitted(source, number, cells, len(header))
        yield number, cells


def _stray_quote(source: Source, line: int) -> CrfnerError:
    return source.error(line, 'a quoted cell is not closed properly; write a lone quote as """"')


def _fitted(source: Source, line: int, cells: list[str], width: int) -> list[str]:
    if any(cell.strip() for cell in cells[width:]):
        cause = f"has {len(cells)} cells where there are {width} columns"
        raise source.error(line, f"{cause}; put quotes around a cell that holds the separator")
    return cells[:width] + [""] * (width - len(cells))


def _token_rows(source: Source, rows: Iterable[Row], layout: Layout, width: int) -> Iterator[Row]:
    for line, cells in rows:
        if cells:
            cells = _fitted(source, line, cells, width)
            token = cells[layout.token]
            if "\n" in token:
                raise _stray_quote(source, line)
            if not token:
                raise source.error(line, "the token is missing; fill it in, or remove the row")
            cells = [cell.strip(" \t") for cell in cells]
            cells[layout.token] = token.strip(" ") or " "
        yield line, cells


def _sample(source: Source, table: TableLayout) -> list[list[str]]:
    """The first rows, empty ones included. Their faults are reported when they are read."""
    rows = []
    lines = source.peek()
    repairs, source.repairs = source.repairs, {}
    try:
        for _, cells in table_rows(source, table, lines):
            rows.append([cell.strip(" \t") for cell in cells])
    except CrfnerError:
        if not any(rows):
            raise
    source.repairs = repairs
    return rows


def column_of(source: Source, header: Sequence[str], option: str) -> int | None:
    """The column of text or of labels, as `option` gives it or else by its usual name."""
    choice, usual = {
        "--text-column": (source.options.text_column, (*names.TOKENS, *names.TEXT)),
        "--label-column": (source.options.label_column, names.LABELS),
    }[option]
    if choice is not None and is_integer(str(choice)) and str(choice) not in header:
        return column_index(source, choice, len(header), option)
    return _chosen(header, choice, usual)


def _named_layout(
    header: list[str], rows: list[list[str]], token: int, label: int | None
) -> Layout:
    columns = list(zip(*filter(None, rows), strict=True))
    others = {i: names.plain(name) for i, name in enumerate(header) if i not in (token, label)}
    extra = tuple(i for i, name in others.items() if names.EXTRA.fullmatch(name))
    sentence = [i for i, name in others.items() if names.SENTENCE_ID.fullmatch(name)]
    unknown = [i for i in others if i not in extra]
    numbering = None
    if sentence or all(rows):  # or else empty rows end the sentences
        sentence += [i for i, name in others.items() if names.DOCUMENT_ID.fullmatch(name)]
        sentence = sentence or [i for i in unknown if names_sentences(columns[i])]
        if not sentence:
            numbering = next((i for i in reversed(unknown) if counts_tokens(columns[i])), None)
    return Layout(token, label, extra, tuple(sentence), numbering)


def _parsed(source: Source, line: int, cell: str) -> Any:
    """A list in a cell, as JSON or as pandas prints one."""
    if not cell.lstrip().startswith(("[", "{")):
        return cell
    if re.search(r"""['"]\s+['"]""", cell) and "," not in re.sub(r"""(['"]).*?\1""", "", cell):
        cause = "a list is printed as NumPy does, without commas, and may be abridged"
        raise source.error(line, f"{cause}; save the table as JSON Lines")
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                as_json = json.dumps(parse(cell.strip()), ensure_ascii=False)  # tuples become lists
            return json.loads(mend_surrogates(as_json))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def _sentence_rows(
    source: Source, rows: Iterable[Row], header: list[str], text: int, label: int
) -> list[Record]:
    options = source.options
    text_name = "text" if options.text_column is None else str(options.text_column)
    label_name = "label" if options.label_column is None else str(options.label_column)

    def as_object(line: int, cells: list[str]) -> dict[str, Any]:
        tokens = _parsed(source, line, cells[text])
        labels = _parsed(source, line, cells[label].strip())
        is_list = isinstance(tokens, list) and names.plain(header[text]) in names.TOKENS
        return {text_name: tokens if is_list else cells[text], label_name: labels or []}

    return records_from_objects(source, ((n, as_object(n, cells)) for n, cells in rows if cells))


def _headerless_records(
    source: Source, table: TableLayout, sample: list[list[str]]
) -> Iterator[Record]:
    filled = [row for row in sample if row]
    width = Counter(map(len, filled)).most_common(1)[0][0]
    filled = [row for row in filled if len(row) == width]
    body = without_header(filled)
    rows = table_rows(source, table, source)
    if len(body) < len(filled):
        line = next(line for line, cells in rows if len(cells) == width)
        source.repair(line, "a first row with no tag was taken for a header")
    layout = infer_layout(source, body)
    return records_from_rows(source, layout, _token_rows(source, rows, layout, width))


def unnamed_table(source: Source) -> TableLayout:
    """The table of a file that is said to be one, although no line has the names looked for."""
    number, line = source.first_line()
    delimiter = _delimiter(line)
    options = source.options
    for option, choice in (("--text", options.text_column), ("--label", options.label_column)):
        cells = _cells(line, delimiter)
        if (
            choice is not None
            and not is_integer(str(choice))
            and _chosen(cells, choice, ()) is None
        ):
            cause = f"has no column {quoted(choice)}; give {option}-column one of {quoted(cells)}"
            raise source.error(number, cause)
    return TableLayout(delimiter)


def read_table(source: Source) -> Iterator[Record]:
    table = find_table(source) or unnamed_table(source)
    sample = _sample(source, table)
    if not any(sample):
        return
    if table.header is None:
        unnamed_table(source)
        yield from _headerless_records(source, table, sample)
        return
    for number, line in source.peek():
        if number < table.header_line and line.strip(' \t,;"') and not line.startswith("sep="):
            source.repair(number, "a title above the header was skipped")
    token = column_of(source, table.header, "--text-column")
    label = column_of(source, table.header, "--label-column")
    assert token is not None
    rows = table_rows(source, table, source)
    labels = [] if label is None else [row[label] for row in sample if row]
    several = any(_SEVERAL_VALUES.fullmatch(cell) or cell == "[]" for cell in labels)
    if label is not None and source.labelled and several and not _one_tag_each(labels):
        yield from _sentence_rows(source, rows, table.header, token, label)
        return
    tokens = [row[token] for row in sample if row]
    if source.labelled and 2 * sum(" " in cell for cell in tokens) > len(tokens) > 1:
        cause = "has one label for each text; give a tag for each token, or a list of entities"
        raise source.error(table.header_line, cause)
    if names.SENTENCE_ID.fullmatch(names.plain(table.header[token])) and names_sentences(tokens):
        cause = f"none of {quoted(table.header)} is a column of tokens"
        raise source.error(table.header_line, f"{cause}; name it with --text-column")
    layout = _named_layout(table.header, sample, token, label)
    if all(sample) and not layout.sentence and layout.numbering is None:
        cause = "with no sentence column and no empty rows, the rows were read as one sentence"
        source.repair(table.header_line, cause)
    yield from records_from_rows(
        source, layout, _token_rows(source, rows, layout, len(table.header))
    )


def _one_tag_each(labels: Sequence[str]) -> bool:
    """Tells a type with a space in it, such as "B-Street Name", from a row of tags."""
    several = [label for label in labels if _SEVERAL_VALUES.fullmatch(label) or label == "[]"]
    last_values = [re.split("[ ,]", label)[-1] for label in several]
    return not any(label[0] in "[{" for label in several) and not any(
        is_tag(value) or is_integer(value) for value in last_values
    )
