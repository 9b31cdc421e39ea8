"""CSV and TSV: a token a row beside a sentence column, or a whole sentence a row."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import UNKNOWN
from crfner.errors import CrfnerError, option
from crfner.escapes import without_formula_guard
from crfner.formats import names
from crfner.formats.cells import delimiter_of, sampled_cells, split_row
from crfner.formats.json_values import Object, mend_surrogates
from crfner.formats.layout import (
    Layout,
    Row,
    column_index,
    commonest,
    counts_tokens,
    infer_layout,
    is_break,
    is_comment,
    is_token_line,
    mark_document,
    names_sentences,
    records_from_rows,
    without_header,
)
from crfner.formats.source import Record, Source, quoted
from crfner.formats.tags import are_tags, is_integer, is_tag
from crfner.lazy import lazy_pattern

_HEADER_LINES = 20  # how far down a title can push the header
_MOST_LINES = 0.8  # the share that must be rows, where there is no header
_LIST = lazy_pattern(r"\[.*\]|\{.*\}", re.DOTALL)
# As `convert` writes it. In anyone else's table, an apostrophe before a formula is text.
_OWN_HEADER = lazy_pattern("(doc_id,)?sentence,token,(column[0-9]+,)*tag(,nested_tag[0-9]*)*")
_STRAY_QUOTE = 'a quoted cell is not closed properly; write a lone quote as """"'


class TableLayout(NamedTuple):
    delimiter: str
    header: Sequence[str] = ()
    header_line: int = 0
    text: int = 0
    """The header's column of tokens or text."""
    label: int | None = None


def _with_header(source: Source, number: int, line: str) -> TableLayout:
    options, header = source.options, sampled_cells(line, delimiter_of(line))
    text = names.find(header, (*names.TOKENS, *names.TEXT))
    label = names.find(header, names.labels(options.scheme))
    if options.text_column is not None:
        text = column_index(source, options.text_column, header, "text_column")
    if options.label_column is not None:
        label = column_index(source, options.label_column, header, "label_column")
    if text is None:
        remedy = (
            f"name it with {option('text_column')}"
            + f", or give {option('format', 'text')}" * (not source.labelled)
        )
        raise source.error(number, f"none of {quoted(header)} is a column of text; {remedy}")
    return TableLayout(delimiter_of(line), header, number, text, label)


def find_header(source: Source, needs_labels: bool = True) -> TableLayout | None:
    """The first line that names a column of tokens or text and, if need be, one of labels."""

    def named(cells: list[str], choice: int | str | None, usual: Iterable[str]) -> int | None:
        by_name = choice is not None and (not is_integer(str(choice)) or str(choice) in cells)
        return names.find(cells, [str(choice)] if by_name else usual)

    options = source.options
    widths = set()  # of the full lines above; plain tags have no other mark of a row
    for number, line in source.sample()[:_HEADER_LINES]:
        cells = sampled_cells(line, delimiter_of(line))
        if "O" in cells or cells[-1:] == [UNKNOWN] or any(cell.startswith("B-") for cell in cells):
            break  # the rows have begun
        if len(cells) in widths:
            break
        if options.scheme == PLAIN and len(cells) > 1 and all(cells) and is_token_line(line):
            widths.add(len(cells))
        text = named(cells, options.text_column, (*names.TOKENS, *names.TEXT))
        label = named(cells, options.label_column, names.labels(options.scheme))
        if text is not None and (label not in (None, text) or not needs_labels):
            return _with_header(source, number, line)
    return None


def find_headerless(source: Source) -> TableLayout | None:
    """A table that has a column of tags and is not plain CoNLL."""
    lines = [line for _, line in source.sample() if line.strip(" \t,;")]
    # A spreadsheet that saves CoNLL columns puts quotes around commas and quotes, or everything.
    cells = {cell for line in lines for cell in line.split("\t")}
    quoting = '"' not in cells and cells & {'""""', '","', '"O"'}
    for delimiter in "\t,;" if quoting else ",;":
        if sum(delimiter in line for line in lines) <= _MOST_LINES * len(lines):
            continue
        rows = commonest(sampled_cells(line, delimiter) for line in lines)
        columns = list(zip(*without_header(source, rows), strict=True))
        tagged = any(map(are_tags, columns)) or (source.options.scheme == PLAIN and quoting)
        if len(columns) > 1 and len(rows) > _MOST_LINES * len(lines) and tagged:
            return TableLayout(delimiter)
    return None


def open_table(source: Source) -> TableLayout:
    """The table of a file that is known to be one."""
    if table := find_header(source, source.labelled) or find_headerless(source):
        return table
    number, line = source.first_line()
    choices = filter(None, (source.options.text_column, source.options.label_column))
    if line and not (source.labelled and all(is_integer(str(choice)) for choice in choices)):
        return _with_header(source, number, line)
    return TableLayout(delimiter_of(line))


def _split(source: Source, table: TableLayout, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    """The rows below the header, with their cells as written. An empty row has none."""
    delimiter, header = table.delimiter, list(table.header)
    has_tokens = not header or names.bare(header[table.text]) in names.TOKENS
    lines = iter(lines)
    for number, line in lines:
        if number <= table.header_line:
            continue
        cells = line.split(delimiter)
        if has_tokens and not line[:1].isalnum():
            full = all(cells) and len(cells) >= max(len(header), 2)
            if is_comment(line, full or any(map(is_tag, cells))):
                mark_document(source, number, line.rstrip(delimiter))
                continue
            if is_break(line.rstrip(delimiter)):
                mark_document(source, number, line)
                line, cells = "", []
        if '"' in line:
            try:
                cells = split_row(line, delimiter, lines, has_tokens)
            except csv.Error as error:
                raise source.error(number, _STRAY_QUOTE) from error
        if not "".join(cells).strip(" "):
            cells = []
        elif list(map(str.strip, cells)) == header:
            source.repair(number, "a repeated header was skipped")
            cells = []
        yield number, _fitted(source, number, cells, len(header)) if cells and header else cells


def _fitted(source: Source, line: int, cells: list[str], width: int) -> list[str]:
    if len(cells) == width:
        return cells
    if any(cell.strip() for cell in cells[width:]):
        cause = f"has {len(cells)} cells where there are {width} columns"
        raise source.error(line, f"{cause}; put quotes around a cell that holds the separator")
    return cells[:width] + [""] * (width - len(cells))


def _sample(source: Source, table: TableLayout) -> list[list[str]]:
    """The first rows, empty ones included. Their faults are reported when they are read."""
    rows = []
    with source.rehearsal(), suppress(CrfnerError):
        for _, cells in _split(source, table, source.sample()):
            rows.append([cell.strip(" \t") for cell in cells])
    return rows


def _rows(source: Source, table: TableLayout) -> Iterator[Row]:
    for number, line in source.sample()[: max(table.header_line - 1, 0)]:
        if line.strip(' \t,;"') and not line.startswith("sep="):
            source.repair(number, "a title above the header was skipped")
    is_tagged = {"token", "tag", "start", "end", "confidence"} <= set(table.header)
    if is_tagged and source.labelled and source.options.label_column is None:
        source.take_predictions("tag")
    return _split(source, table, source.short_lines() if source.labelled else source)


def _parsed(source: Source, line: int, cell: str) -> Any:
    """A list in a cell, as JSON or as pandas prints one."""
    if not _LIST.fullmatch(cell.strip()):
        return cell
    source.check_length(line, cell.count(",") // 5)  # an item has a few commas at most
    if re.search(r"""['"]\s+['"]""", cell) and "," not in re.sub(r"""(['"]).*?\1""", "", cell):
        cause = "a list is printed as NumPy does, without commas, and may be abridged"
        raise source.error(line, f"{cause}; save the table as JSON Lines")
    for parse in (json.loads, ast.literal_eval):
        failures = suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
        with failures, warnings.catch_warnings(action="ignore"):
            as_json = json.dumps(parse(cell.strip()), ensure_ascii=False)  # tuples become lists
            return json.loads(mend_surrogates(as_json))
    return cell


def _has_sentence_rows(source: Source, table: TableLayout) -> bool:
    def is_several(label: str) -> bool:  # "B-Street Name" is one tag
        *others, last = re.split("[ ,]", label)
        return bool(_LIST.fullmatch(label) or (others and (is_tag(last) or is_integer(last))))

    rows = list(filter(None, _sample(source, table)))
    if not rows:  # the first is longer than the sample
        return True
    if table.label is not None and any(is_several(row[table.label]) for row in rows):
        return True
    if source.labelled:
        return 2 * sum(" " in row[table.text] for row in rows) > len(rows) > 1
    return names.bare(table.header[table.text]) not in names.TOKENS


def table_objects(source: Source) -> Iterator[tuple[int, Object]] | None:
    """The rows as objects, if each is a sentence; None if each is a token."""
    table = open_table(source)
    if not table.header or not _has_sentence_rows(source, table):
        return None
    # Two columns of one name would be one field, so later ones get their number.
    keys = [f"{n}_{i + 1}" if n in table.header[:i] else n for i, n in enumerate(table.header)]
    text, label = keys[table.text], None if table.label is None else keys[table.label]
    source.options = replace(source.options, text_column=text, label_column=label)

    def as_object(line: int, cells: list[str]) -> Object:
        fields: Object = dict(zip(keys, cells, strict=True))
        if names.bare(text) in names.TOKENS:
            fields[text] = _parsed(source, line, fields[text])
        if source.labelled and label is not None:
            cell = fields[label].strip()
            fields[label] = _parsed(source, line, cell) if cell else None
        return fields

    return ((line, as_object(line, cells)) for line, cells in _rows(source, table) if cells)


def _named_layout(source: Source, table: TableLayout, sample: list[list[str]]) -> Layout:
    _, header, line, token, label = table
    columns = [[row[index] for row in sample if row] for index in range(len(header))]
    if names.SENTENCE_ID.fullmatch(names.bare(header[token])) and names_sentences(columns[token]):
        cause = f"none of {quoted(header)} is a column of tokens"
        raise source.error(line, f"{cause}; name it with {option('text_column')}")
    if label is None and source.labelled:
        cause = f"none of {quoted(header)} is a column of labels"
        raise source.error(line, f"{cause}; name it with {option('label_column')}")
    others = {i: names.bare(name) for i, name in enumerate(header) if i not in (token, label)}
    extra = tuple(i for i, name in others.items() if names.EXTRA.fullmatch(name))
    sentence = [i for i, name in others.items() if names.SENTENCE_ID.fullmatch(name)]
    unknown = [i for i in others if i not in extra and not names.NESTED.fullmatch(others[i])]
    numbering, document = (
        None,
        names.find([others.get(i, "") for i in range(len(header))], names.DOCUMENT),
    )
    if sentence and document is not None:
        sentence.append(document)
    elif sentence or all(sample):  # or else empty rows end the sentences
        sentence += [i for i, name in others.items() if names.DOCUMENT_ID.fullmatch(name)]
        sentence = sentence or [i for i in unknown if names_sentences(columns[i])]
        if not sentence:
            numbering = next((i for i in reversed(unknown) if counts_tokens(columns[i])), None)
        if not sentence and numbering is None:
            cause = "with no sentence column and no empty rows, the rows were read as one sentence"
            source.repair(line, cause)
    labels: tuple[int, ...] = () if label is None else (label,)
    if labels and source.options.label_column is None:
        labels += tuple(i for i, name in others.items() if names.NESTED.fullmatch(name))
    return Layout(token, labels, extra, tuple(sentence), numbering, document=document)


def _token_rows(source: Source, rows: Iterable[Row], column: int, width: int) -> Iterator[Row]:
    for line, cells in rows:
        if cells:
            cells = _fitted(source, line, cells, width)
            if "\n" in (token := cells[column]):
                raise source.error(line, _STRAY_QUOTE)
            if not token:
                raise source.error(line, "the token is missing; fill it in, or remove the row")
            cells = [cell.strip(" \t") for cell in cells]
            cells[column] = token.strip(" ") or " "
        yield line, cells


def read_table(source: Source) -> Iterator[Record]:
    """A table with a token in each row."""
    table = open_table(source)
    sample, rows = _sample(source, table), _rows(source, table)
    if not (filled := commonest(sample)):
        list(rows)  # there are none, or the first is refused
        return iter(())
    if table.header:
        layout = _named_layout(source, table, sample)
    else:
        if (body := without_header(source, filled)) != filled:
            line = next(line for line, cells in rows if len(cells) == len(filled[0]))
            source.repair(line, "a first row with no tag was taken for a header")
        layout = infer_layout(source, body)
    if _OWN_HEADER.fullmatch(",".join(table.header)):
        rows = ((line, list(map(without_formula_guard, cells))) for line, cells in rows)
    tokens = _token_rows(source, rows, layout.token, len(filled[0]))
    return records_from_rows(source, layout, tokens, len(filled[0]))
