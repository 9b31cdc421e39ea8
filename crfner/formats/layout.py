"""A token a row: which column holds what, and where sentences end. For CoNLL and CSV alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, pairwise

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence
from crfner.errors import option
from crfner.formats import names
from crfner.formats.layers import choose_layers, gold_or_predicted, layer_kind, repeats_tags
from crfner.formats.source import Record, Source, is_blank, quoted
from crfner.formats.tags import are_integers, are_tags, is_integer, is_tag
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_SENTENCE_TOKENS

Row = tuple[int, list[str]]
"""A line number and its fields. A row without fields ends a sentence. Where the token is the first
field, those of the following lines of its sentence may come after them."""

DOCUMENT_MARKER = "-DOCSTART-"
# "#" is a token and "#flood" a hashtag, so a comment needs more than its first character.
_COMMENT = r"(#+|%%|//)(\s|$)|##|#[\w.-]+ ?[=:] ?\S|#(begin|end) document"
_METADATA = lazy_pattern(r"# ?([\w.: -]{1,40} = |newdoc|newpar)")
_METADATA_OR_COMMENT = lazy_pattern(f"{_METADATA.pattern}|{_COMMENT}")
_DOCSTART = r"-DOCSTART-|[<#]?-?DOCSTART-?>?(?!\S)"
_MARKER = lazy_pattern(rf"(?i)\s*({_DOCSTART}|</?(s|doc)>(\s|$))")
# Each way to open a document. The group that matches, if any, is its name.
_DOCUMENT_MARK = lazy_pattern(
    rf"""(?ix) \s* (?: (?:{_DOCSTART}) (?:\s*\((.*)\))?
    | \#\s* (?:newdoc(?:[ _]id)?|(?:\w+:)?doc(?:ument)?[ _.]?id) \s*=\s* (.*) | \#\s*newdoc\s*$
    | \#begin\ document \s*\(?([^();]*) | <doc(?:\s+id="([^"]*)"[^>]*)?> )"""
)
_ELEMENT = lazy_pattern(r"</?[A-Za-z][^<>]*>")
# The revised Weibo corpus appends to each character its index in its word. The character may be a
# digit, the index may have two, and a lost emoji is two replacement characters.
_POSITIONED = lazy_pattern(r"(\ufffd\ufffd|.)([0-9]{1,3})")
_LANGUAGE = lazy_pattern(r"\A([a-z]{2,3}|simple)(-[a-z]+)*:(?=[^/]|/$)")
_NUMBER = lazy_pattern(r"[0-9]+([-.:_][0-9]+)*")
_ROLES = ("gold", "true", "truth", "pred", "predicted", "prediction", "guess")
_SENTENCE_ID = lazy_pattern(r"(?i)(sentence|sent|doc|s)?[-_:# ]*[0-9]+(\.0)?")


@dataclass(frozen=True)
class Layout:
    token: int
    labels: tuple[int, ...]
    """Usually one column. Input for tagging may have none, and nested entities several."""
    extra: tuple[int, ...] = ()
    sentence: tuple[int, ...] = ()
    """Columns whose value changes from one sentence to the next; an empty cell is no change."""
    numbering: int | None = None
    """A column that counts the tokens of each sentence."""
    positioned: bool = False
    document: int | None = None
    """A column that names the document; an empty cell is no change."""
    has_language: bool = False


@lru_cache(maxsize=1)  # many corpora have the same mark before every sentence
def document_name(line: str) -> str | None:
    """The name, perhaps empty, of the document that a line opens; None if it opens none."""
    match = _DOCUMENT_MARK.match(line)
    return match and next(filter(None, match.groups()), "").strip()


def mark_document(source: Source, number: int, line: str) -> None:
    """For a line that is a comment or a break."""
    if (name := document_name(line)) is not None:
        source.mark_document(number, name)


def is_comment(line: str, is_labelled: bool) -> bool:
    return bool((_METADATA if is_labelled else _METADATA_OR_COMMENT).match(line))


def is_element(line: str) -> bool:
    return bool(_ELEMENT.fullmatch(line.strip()))


def is_break(line: str) -> bool:
    """Whether a line only ends a sentence: it shows nothing, or is a marker such as <BODY>."""
    if line[:1].isalnum() and line[0] not in "Dd":  # as nearly all do, and no marker but DOCSTART
        return False
    return bool(_MARKER.match(line)) or is_blank(line) or ("<" in line and is_element(line))


def is_token_line(line: str) -> bool:
    return not (is_break(line) or is_comment(line, is_labelled=False))


def column_index(source: Source, choice: int | str, header: Sequence[str], keyword: str) -> int:
    """A column by its name, or its number: users count from 1, or from -1 at the right."""
    choice, width = str(choice), len(header)
    if choice in header:
        return header.index(choice)
    if re.fullmatch(r"-?[0-9]{1,9}", choice) and 1 <= abs(number := int(choice)) <= width:
        return number - 1 if number > 0 else width + number
    if (index := names.find(header, [choice])) is not None:
        return index
    named = f"one of {quoted(list(header))} or " if any(header) else ""
    remedy = f"give {option(keyword)} {named}a number from 1 to {width}"
    raise source.error(None, f"has no column {quoted(choice)}; {remedy}")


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


def is_header(source: Source, first: list[str], rows: Sequence[list[str]]) -> bool:
    """Whether the first of some equally long rows names their columns."""
    named = names.find(first, names.TOKENS) is not None
    named_labels = names.find(first[1:], (*names.labels(source.options.scheme), *_ROLES))
    if source.options.scheme == PLAIN:  # NE and POS are tags too, so the tokens need a name
        return named and named_labels is not None
    columns = {i: column for i, column in enumerate(zip(*rows, strict=True)) if are_tags(column)}
    if not columns or any(map(is_tag, first)):
        return False
    tags, cells = set().union(*columns.values()), [first[index] for index in columns]
    types = {tag[2:] if is_tag(tag) else tag for tag in tags} - {""}
    if types.intersection(cells) or len(set(cells)) < len(cells):
        return False
    if any(is_tag(tag) and tag[1:] for tag in tags) or named or named_labels is not None:
        return True
    # Among bare types, such as PERSON, a header is one that is not spelt as they are.
    return all(map(str.isupper, types)) and not all(map(str.isupper, cells))


def without_header(source: Source, rows: list[list[str]]) -> list[list[str]]:
    return rows[1:] if len(rows) > 1 and is_header(source, rows[0], rows[1:]) else rows


def commonest(rows: Iterable[list[str]]) -> list[list[str]]:
    """The rows of the commonest width. Of equally common ones, two is the likeliest."""
    filled = list(filter(None, rows))
    widths = Counter(map(len, filled))
    width = max(widths, key=lambda width: (widths[width], width == 2, width), default=0)
    return [row for row in filled if len(row) == width]


def has_language(tokens: Sequence[str]) -> bool:
    """WikiANN opens every token with its language, as in en:Odo."""
    return len(tokens) > 1 and all(map(_LANGUAGE.match, tokens))


def without_language(source: Source, line: int, tokens: Iterable[str]) -> tuple[str, ...]:
    source.note(line, "the language before each token, such as en:, was left out")
    return tuple(_LANGUAGE.sub("", token) for token in tokens)


def _has_positions(tokens: Sequence[str]) -> bool:
    matches = [match for match in map(_POSITIONED.fullmatch, tokens) if match]
    if len(matches) < len(tokens) or "".join(tokens).isascii():
        return False
    positions = [int(match[2]) for match in matches]
    orderly = sum(b in (0, a + 1) for a, b in pairwise([-1, *positions]))
    return orderly > 0.9 * len(positions)


def _label_columns(
    source: Source, columns: Mapping[int, Sequence[str]], numbered: bool
) -> tuple[int, ...]:
    first, last = min(columns), max(columns)
    tagged = {index: column for index, column in columns.items() if are_tags(column)}
    integers = [index for index, column in columns.items() if are_integers(column)]
    if integers and source.options.labels:
        return (integers[-1],)
    if known := [index for index, column in columns.items() if source.are_known_tags(column)]:
        return (known[-1],)
    has_two = source.labelled and len(columns) > 2 and last - 1 in columns
    if has_two and repeats_tags(source, columns[last - 1], columns[last]):
        return (gold_or_predicted(source, last),)
    if source.options.scheme == PLAIN and source.labelled:
        if len(columns) > 2:
            cause = f"the last of its {last + 1} columns was read as the tags"
            source.note(
                source.first_line()[0], f"{cause}; {option('label_column')} chooses another"
            )
        return (last,)
    if not tagged:
        return (max(integers, default=last),) if source.labelled else ()
    if first in tagged and len(tagged) > 1 and source.options.text_column is None:
        if all(map(is_tag, tagged[first])) > all(map(is_tag, tagged[max(tagged)])):
            return (first,)
        del tagged[first]  # the tokens
    return choose_layers(source, tagged, numbered)


def infer_layout(source: Source, sample: Sequence[Sequence[str]]) -> Layout:
    """The layout of equally long rows that have no header."""
    columns = list(zip(*sample, strict=True))
    width, options = len(columns), source.options
    token = None
    labels: tuple[int, ...] = ()
    if options.text_column is not None:
        token = column_index(source, options.text_column, [""] * width, "text_column")
    if options.label_column is not None:
        choices = str(options.label_column).split(",")
        labels = tuple(column_index(source, c, [""] * width, "label_column") for c in choices)

    first = 0  # the first column that is no counter; a token and its label must remain
    sentence, numbering = [], None
    while width - first > (2 if source.labelled else 1) and first not in (token, *labels):
        if counts_tokens(columns[first]):
            numbering = first
        elif names_sentences(columns[first]):
            sentence.append(first)
        elif len(sample) < 3 or not all(map(_NUMBER.fullmatch, columns[first])):
            break
        elif are_tags(columns[first + 1]) and not all(map(is_integer, columns[first + 1])):
            break  # the tokens themselves are numbers
        first += 1

    free = [index for index in range(first, width) if index != token]
    if not labels and width - first > 1:
        labels = _label_columns(source, {i: columns[i] for i in free}, numbering is not None)
    if token is None:
        token = next((index for index in free if index not in labels), first)
    if source.labelled and (not labels or token in labels):
        raise source.error(None, "has tokens but no labels; put a tag after each token")
    # What follows the label tends to give it away: a link, an annotator's name, a confidence.
    # So does another layer of tags, though chunks may help to find entities.
    end = labels[0] if labels and labels[0] > token else width
    hidden = {"entities", *(layer_kind(columns[index]) for index in labels)} - {None}
    extra = [i for i in range(token + 1, end) if layer_kind(columns[i]) not in hidden]
    if len(extra) < end - token - 1 and options.label_column is not None:
        cause = "another column of tags is not used as input; a header can name it feature1"
        source.note(source.first_line()[0], cause)
    layout = Layout(token, labels, tuple(extra), tuple(sentence), numbering)
    return replace(
        layout,
        positioned=_has_positions(columns[token]),
        document=sentence[0] if len(sentence) > 1 else None,
        has_language=has_language(columns[token]),
    )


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


def _record(source: Source, layout: Layout, lines: list[int], cells: list[str]) -> Record:
    source.check_length(lines[0], len(lines))
    width = len(cells) // len(lines)
    columns: list[Sequence[str]] = [cells[index::width] for index in range(width)]

    def column(index: int) -> tuple[str, ...]:
        return tuple(map(source.share, columns[index]))

    if layout.has_language:
        columns[layout.token] = without_language(source, lines[0], columns[layout.token])
    if layout.document is not None and (name := columns[layout.document][0]):
        source.mark_document(lines[0], name)
    sentence = Sentence(
        column(layout.token),
        columns=tuple(map(column, layout.extra)),
        line=lines[0],
        document=source.document_at(lines[0]),
    )
    if layout.positioned:
        sentence = _split_positions(source, sentence, lines)
    unbroken = range(lines[0], lines[-1] + 1)  # far smaller than a number for each token
    tags, *layers = list(map(column, layout.labels)) or [()]
    return Record(
        sentence, tags or None, unbroken if len(unbroken) == len(lines) else lines, layers
    )


def _folded(cells: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFKC", cell).casefold().rstrip(".") for cell in cells]


def _by_sentence_column(source: Source, layout: Layout, rows: Iterable[Row]) -> Iterator[Row]:
    """Put an empty row wherever a column changes. The file's own empty rows are only spacing."""
    columns = layout.sentence
    current: tuple[str, ...] = ("",) * len(columns)
    seen: set[tuple[str, ...]] = set()
    for line, fields in rows:
        if not fields:
            continue
        key = tuple(fields[index] or value for index, value in zip(columns, current, strict=True))
        if not any(key) and not seen:
            source.repair(line, "rows with no sentence number were read as one sentence")
            seen.add(key)
        if key != current and _folded(key) == _folded(current):
            source.repair(line, "an id that is spelt a little differently was read as the same")
        elif key != current:
            for index, old, new in zip(columns, current, key, strict=True):
                unlike = bool(_SENTENCE_ID.fullmatch(old)) != bool(_SENTENCE_ID.fullmatch(new))
                if old and unlike and index != layout.document:
                    source.repair(line, "a sentence number unlike the one before began a sentence")
            if key in seen:
                source.repair(line, "a sentence number that was used further up began a sentence")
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


def records_from_rows(
    source: Source, layout: Layout, rows: Iterable[Row], width: int
) -> Iterator[Record]:
    if layout.sentence:
        rows = _by_sentence_column(source, layout, rows)
    elif layout.numbering is not None:
        rows = _by_numbering(layout.numbering, rows)
    if any(is_break(line) and document_name(line) is not None for _, line in source.sample()):
        source.mark_document(0)  # some corpora put the mark after each document
    lines: list[int] = []
    cells: list[str] = []
    for line, fields in chain(rows, [(0, [])]):
        if fields and fields[layout.token] == DOCUMENT_MARKER:
            source.mark_document(line)
        elif fields:
            lines += range(line, line + len(fields) // width)
            cells += fields
            if len(lines) <= MAX_SENTENCE_TOKENS:
                continue
        if len(lines) == 1 and is_break(cells[layout.token]):
            source.repair(lines[0], "a marker or blank that stands alone was left out")
        elif lines:
            yield _record(source, layout, lines, cells)
        lines, cells = [], []
