"""A token a row: which column holds what, and where sentences end. For CoNLL and CSV alike."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer, is_tag
from crfner.corpus.sentence import Sentence
from crfner.limits import MAX_SENTENCE_TOKENS

Row = tuple[int, list[str]]
"""A line number and its fields. A row without fields ends a sentence."""

DOCUMENT_MARKER = "-DOCSTART-"
# The revised Weibo corpus appends to each character its index in its word. The character may be a
# digit, the index may have two, and a lost emoji is two replacement characters.
_POSITIONED = re.compile(r"(\ufffd\ufffd|.)([0-9]{1,3})")
_SENTENCE_ID = re.compile(r"(?i)(sentence|sent|doc|s)?[-_:# ]*[0-9]+(\.0)?")


@dataclass(frozen=True)
class Layout:
    token: int
    label: int | None
    extra: tuple[int, ...] = ()
    sentence: tuple[int, ...] = ()
    """Columns whose value changes from one sentence to the next; an empty cell is no change."""
    numbering: int | None = None
    """A column that counts the tokens of each sentence."""
    positioned: bool = False


def column_index(source: Source, choice: int | str, width: int, option: str) -> int:
    """Users count columns from 1, or from -1 at the right."""
    number = int(choice) if re.fullmatch(r"-?[0-9]{1,9}", str(choice)) else 0
    if not 1 <= abs(number) <= width:
        cause = f"has no column {quoted(choice)}; give {option} a number from 1 to {width}"
        raise source.error(None, cause)
    return number - 1 if number > 0 else width + number


def counts_tokens(values: Sequence[str]) -> bool:
    if len(values) < 2 or not all(map(is_integer, values)) or values[0] not in ("0", "1"):
        return False
    steps = [float(b) == float(a) + 1 for a, b in pairwise(values) if b != values[0]]
    return sum(steps) > 0.9 * len(steps) and 2 * len(steps) >= len(values) - 1


def names_sentences(values: Sequence[str]) -> bool:
    """Whether a column holds runs of one value, as no column of tokens does."""
    runs = [value for value, _ in groupby(filter(None, values))]
    if runs and all(map(_SENTENCE_ID.fullmatch, runs)):
        return len(values) > 1 and 2 * (len(runs) - 1) < len(values)
    return len(values) >= 20 and 1 < len(set(runs)) == len(runs) < len(values) / 3


def without_header(rows: list[list[str]]) -> list[list[str]]:
    """Leave out a first row that has no tag where the next rows have."""
    if (
        len(rows) > 1
        and not any(map(is_tag, rows[0]))
        and all(any(map(is_tag, row)) for row in rows[1:20])
    ):
        return rows[1:]
    return rows


def _has_positions(tokens: Sequence[str]) -> bool:
    matches = [match for match in map(_POSITIONED.fullmatch, tokens) if match]
    if len(matches) < len(tokens) or "".join(tokens).isascii():
        return False
    positions = [int(match[2]) for match in matches]
    orderly = sum(b in (0, a + 1) for a, b in pairwise([-1, *positions]))
    return orderly > 0.9 * len(positions)


def _label_column(
    source: Source, columns: Mapping[int, Sequence[str]], numbered: bool
) -> int | None:
    first, *others = columns
    tagged = [index for index, column in columns.items() if are_tags(column)]
    integers = [index for index, column in columns.items() if all(map(is_integer, column))]
    if integers and source.options.labels:
        return integers[-1]
    if not tagged:
        return (integers or [first, *others])[-1] if source.labelled else None
    if first in tagged and all(map(is_tag, columns[first])) > all(map(is_tag, columns[tagged[-1]])):
        return first
    # CoNLL-2003 puts chunks before entities. Numbered files, such as GermEval's, put the main
    # layer first and nested entities after it.
    return next((index for index in tagged if numbered and index != first), tagged[-1])


def infer_layout(source: Source, sample: Sequence[Sequence[str]]) -> Layout:
    """The layout of equally long rows that have no header."""
    columns = list(zip(*sample, strict=True))
    width, options = len(columns), source.options
    token = label = None
    if options.text_column is not None:
        token = column_index(source, options.text_column, width, "--text-column")
    if options.label_column is not None:
        label = column_index(source, options.label_column, width, "--label-column")

    first = 0  # the first column that is no counter; a token and its label must remain
    sentence, numbering = [], None
    while width - first > (2 if source.labelled else 1) and first not in (token, label):
        if counts_tokens(columns[first]):
            numbering = first
        elif names_sentences(columns[first]):
            sentence.append(first)
        else:
            break
        first += 1

    free = [index for index in range(first, width) if index != token]
    if label is None and width - first > 1:
        label = _label_column(source, {i: columns[i] for i in free}, numbering is not None)
    if token is None:
        token = next((index for index in free if index != label), first)
    if source.labelled and label in (None, token):
        raise source.error(None, "has tokens but no labels; put a tag after each token")
    # What follows the label tends to give it away: a link, an annotator's name, a confidence.
    end = label if label is not None and label > token else width
    extra = tuple(index for index in range(token + 1, end) if index != label)
    return Layout(token, label, extra, tuple(sentence), numbering, _has_positions(columns[token]))


def _split_positions(source: Source, sentence: Sentence, lines: Sequence[int]) -> Sentence:
    characters, positions = [], []
    for token, line in zip(sentence.tokens, lines, strict=True):
        match = _POSITIONED.fullmatch(token)
        if not match:
            cause = f"{quoted(token)} is not a character and its position, as other tokens are"
            raise source.error(line, f"{cause}; add the position")
        characters.append(source.share(match[1][0]))
        positions.append(source.share(match[2]))
    return replace(
        sentence, tokens=tuple(characters), columns=(tuple(positions), *sentence.columns)
    )


def _record(source: Source, layout: Layout, rows: list[Row]) -> Record:
    lines, fields = zip(*rows, strict=True)
    source.check_length(lines[0], len(lines))
    columns = list(zip(*fields, strict=True))

    def column(index: int) -> tuple[str, ...]:
        return tuple(map(source.share, columns[index]))

    sentence = Sentence(
        column(layout.token), columns=tuple(map(column, layout.extra)), line=lines[0]
    )
    if layout.positioned:
        sentence = _split_positions(source, sentence, lines)
    unbroken = range(lines[0], lines[-1] + 1)  # far smaller than a number for each token
    tags = None if layout.label is None else column(layout.label)
    return Record(sentence, tags, unbroken if len(unbroken) == len(lines) else lines)


def _by_sentence_column(
    source: Source, columns: Sequence[int], rows: Iterable[Row]
) -> Iterator[Row]:
    """Put an empty row wherever a column changes. The file's own empty rows are only spacing."""
    current: tuple[str, ...] = ("",) * len(columns)
    seen: set[tuple[str, ...]] = set()
    for line, fields in rows:
        if not fields:
            continue
        key = tuple(fields[index] or value for index, value in zip(columns, current, strict=True))
        if not any(key) and not seen:
            source.repair(line, "rows with no sentence number were read as one sentence")
            seen.add(key)
        if key != current:
            for old, new in zip(current, key, strict=True):
                if old and bool(_SENTENCE_ID.fullmatch(old)) != bool(_SENTENCE_ID.fullmatch(new)):
                    cause = (
                        "a sentence number unlike the one before it was taken to start a sentence"
                    )
                    source.repair(line, cause)
            if key in seen:
                cause = (
                    "a sentence number that was used further up was taken to start a new sentence"
                )
                source.repair(line, cause)
            if source.labelled:  # input for tagging must stream in flat memory
                seen.add(key)
            current = key
            yield line, []
        yield line, fields


def _by_numbering(column: int, rows: Iterable[Row]) -> Iterator[Row]:
    """Put an empty row wherever the count of tokens starts again."""
    first = None
    for line, fields in rows:
        if fields:
            first = first or fields[column]
            if fields[column] == first:
                yield line, []
        yield line, fields


def records_from_rows(source: Source, layout: Layout, rows: Iterable[Row]) -> Iterator[Record]:
    if layout.sentence:
        rows = _by_sentence_column(source, layout.sentence, rows)
    elif layout.numbering is not None:
        rows = _by_numbering(layout.numbering, rows)
    token = layout.token
    block: list[Row] = []
    for row in rows:
        fields = row[1]
        if fields and fields[token] != DOCUMENT_MARKER:
            block.append(row)
            if len(block) <= MAX_SENTENCE_TOKENS:
                continue
        if block:
            yield _record(source, layout, block)
            block = []
    if block:
        yield _record(source, layout, block)
