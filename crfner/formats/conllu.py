"""CoNLL-U, CoNLL-U Plus, and the five-column files that Universal NER derives from them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from crfner.corpus.schemes import OUTSIDE, PLAIN
from crfner.corpus.sentence import Sentence
from crfner.errors import option
from crfner.formats.layers import choose_layers, layer_kind
from crfner.formats.layout import Row, column_index, mark_document
from crfner.formats.offsets import locate
from crfner.formats.source import Record, Source, is_blank, quoted
from crfner.formats.tags import are_tags, is_integer, is_tag
from crfner.lazy import lazy_pattern

_STANDARD = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_DECLARATION = lazy_pattern(r"#\s*global\.columns\s*=\s*(ID\s+FORM\b.*)")
_FORM = 1
_ID = lazy_pattern(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")  # a word, a range of them, an empty node
_UNSET = ("_", "*")
# Universal Dependencies has no field for entities, so treebanks put them in MISC, mostly as these.
_ENTITY_KEYS = ("ner", "ne", "name", "namedentity")
# The prefixes of a multiword token's first and last words. Any between them are inside.
_SPREAD = {"B": "BI", "S": "BE", "E": "IE", "U": "BL", "L": "IL"}

TreebankSentence = tuple[str | None, list[Row]]
"""A sentence's text, and the rows of its words and multiword tokens."""


def _declared(source: Source) -> list[str]:
    match = _DECLARATION.match(source.first_line()[1])
    return match[1].split() if match else []


def _first_row(source: Source) -> list[str]:
    lines = (line for _, line in source.sample() if not is_blank(line) and line[0] != "#")
    return next(lines, "").rstrip(" \t").split("\t")


def treebank_format(source: Source) -> str | None:
    row = _first_row(source)
    if not re.fullmatch(r"1|1-[0-9]+|0\.1", row[0]):
        return None
    if _declared(source) or (len(row) >= 10 and (row[6] == "_" or is_integer(row[6]))):
        return "conllu"
    return "uner" if len(row) == 5 and is_tag(row[2]) and row[3] == "-" else None


def _blocks(
    source: Source, lines: Iterable[tuple[int, str]], width: int
) -> Iterator[TreebankSentence]:
    text = None
    rows: list[Row] = []
    for number, line in lines:
        fields = [field.strip(" ") for field in line.rstrip(" \t").split("\t")]
        is_word = not is_blank(line) and line[0] != "#"
        restarts = fields[0].partition("-")[0] == "1" and rows and "-" not in rows[-1][1][0]
        if rows and (restarts or not is_word):
            yield text, rows
            text, rows = None, []
        if match := re.match(r"#\s*text\s*= ?", line):
            text = line[match.end() :].rstrip()
        if not is_word:
            mark_document(source, number, line)
            continue
        if not (match := _ID.fullmatch(fields[0])) or (len(fields) < width and not match[2]):
            cause = f"{quoted(line)} is not a word's number and {width - 1} more fields"
            raise source.error(number, f"{cause}; separate them with tabs")
        if match[2] != ".":
            rows.append((number, fields + ["_"] * (width - len(fields))))
            source.check_length(rows[0][0], len(rows))
    if rows:
        yield text, rows


def _attributes(field: str) -> dict[str, str]:
    pairs = (item.partition("=") for item in field.split("|"))
    return {key.lower(): value for key, _, value in pairs if value}


def _entity_keys(source: Source, fields: Iterable[str]) -> list[str]:
    """The keys of MISC that hold entities: the usual ones, or else the one that holds tags."""
    values = defaultdict(list)
    for field in fields:
        for key, value in _attributes(field).items():
            values[key].append(value)
    if usual := [key for key in _ENTITY_KEYS if key in values]:
        return usual
    typed = {key: [value for value in column if "-" in value] for key, column in values.items()}
    keys = [
        key for key in values if layer_kind(typed[key]) == layer_kind(values[key]) == "entities"
    ]
    if len(keys) > 1:
        cause = f"has tags under the keys {', '.join(keys)} of MISC"
        raise source.error(None, f"{cause}; choose one with {option('label_column')}")
    if not keys and "entity" in values and source.options.format != "segmented":
        source.note(source.first_line()[0], "the bracketed mentions under Entity= were not read")
    return keys or list(_ENTITY_KEYS)


def _label_places(
    source: Source, header: list[str], rows: list[list[str]]
) -> tuple[tuple[int, ...], list[str]]:
    """The columns that hold the labels; or MISC, and its keys that do."""
    choice = source.options.label_column
    if choice is None and source.options.scheme == PLAIN:
        choice = "UPOS"
    misc = header.index("MISC") if "MISC" in header else None
    if choice is not None:
        key = str(choice).lower()
        if misc is not None and any(key in _attributes(row[misc]) for row in rows):
            return (misc,), [key]
        return (column_index(source, choice, header, "label_column"),), []
    added = {
        index: [OUTSIDE if row[index] in _UNSET else row[index] for row in rows]
        for index, name in enumerate(header)
        if name not in _STANDARD or (index == misc and any(is_tag(row[index]) for row in rows))
    }
    filled = {index: column for index, column in added.items() if set(column) - {OUTSIDE}}
    set_values = {index: [r[index] for r in rows if r[index] not in _UNSET] for index in filled}
    tagged = {index: column for index, column in filled.items() if are_tags(set_values[index])}
    if tagged:
        return choose_layers(source, tagged, numbered=True), []
    if filled:
        source.note(source.first_line()[0], "an added column was not read: it holds no BIO tags")
    return ((), []) if misc is None else ((misc,), _entity_keys(source, (r[misc] for r in rows)))


def _word_tags(rows: list[Row], column: int, keys: list[str]) -> list[str | None]:
    """A word with no tag of its own takes its share of its multiword token's."""
    tags: list[str | None] = []
    whole, first, last = None, 0, 0
    for _, fields in rows:
        tag: str | None = fields[column]
        if keys:
            tag = next(filter(None, map(_attributes(fields[column]).get, keys)), None)
        tag = None if tag in _UNSET else tag
        start, _, end = fields[0].partition("-")
        if end:
            whole, first, last = tag, int(start), int(end)
            continue
        if tag is None and whole and first <= (word := int(start)) <= last:
            tag = whole
            if whole[1:2] == "-" and (prefixes := _SPREAD.get(whole[0])):
                tag = {first: prefixes[0], last: prefixes[1]}.get(word, "I") + whole[1:]
        tags.append(tag)
    return tags


def _records(
    source: Source,
    blocks: Iterable[TreebankSentence],
    labels: Iterable[int],
    keys: list[str],
    extra: list[int],
) -> Iterator[Record]:
    unset = "_" if source.options.scheme == PLAIN else OUTSIDE
    for text, rows in blocks:
        if not (words := [row for row in rows if "-" not in row[1][0]]):
            continue
        tokens, *columns = (
            tuple(source.share(fields[index] or " ") for _, fields in words)
            for index in (_FORM, *extra)
        )
        line = words[0][0]
        sentence = Sentence(
            tokens, (), tuple(columns), line=line, document=source.document_at(line)
        )
        if text and (offsets := locate(tokens, text)):
            sentence = replace(sentence, text=text, offsets=offsets)
        layers = [[unset if t is None else t for t in _word_tags(rows, i, keys)] for i in labels]
        yield Record(sentence, layers[0] if layers else None, [n for n, _ in words], layers[1:])


def read_conllu(source: Source) -> Iterator[Record]:
    """Entities come from MISC or from an added column; UPOS is kept as an input column."""
    header = _declared(source) or _STANDARD + [""] * (len(_first_row(source)) - len(_STANDARD))
    # Entities may be rare, so a corpus is searched whole for them. A stream cannot be.
    lines = list(source.short_lines()) if source.labelled else source.sample()
    with source.rehearsal():
        rows = [fields for _, rows in _blocks(source, lines, len(header)) for _, fields in rows]
    labels, keys = _label_places(source, header, rows)
    inputs = ["UPOS"] if header[:10] == _STANDARD else ["LEMMA", "UPOS", "XPOS"]
    extra = [i for i, name in enumerate(header) if name in inputs and i not in labels]
    extra = [i for i in extra if any(row[i] != "_" for row in rows)]
    stream = _blocks(source, lines if source.labelled else source, len(header))
    return _records(source, stream, labels, keys, [] if source.options.scheme == PLAIN else extra)


def read_uner(source: Source) -> Iterator[Record]:
    """The last two columns, an older label and the annotator's name, give the answer away."""
    column = column_index(source, source.options.label_column or 3, [""] * 5, "label_column")
    return _records(
        source, _blocks(source, source.short_lines(), max(3, column + 1)), [column], [], []
    )
