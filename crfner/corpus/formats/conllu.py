"""CoNLL-U, and the five-column files that Universal NER derives from it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crfner.corpus.formats.layout import Row, column_index
from crfner.corpus.formats.offsets import locate
from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer, is_tag
from crfner.corpus.schemes import OUTSIDE
from crfner.corpus.sentence import Sentence

_COLUMNS = 10
_FORM, _UPOS, _MISC = 1, 3, 9
_WORD_ID = re.compile(r"[0-9]+")
_OTHER_ID = re.compile(r"[0-9]+[-.][0-9]+")  # a multiword token's range, or an empty node
# Universal Dependencies has no field for entities, so treebanks put them in MISC, as one of these.
_ENTITY_KEYS = "NER|NE|name|NamedEntity|Entity(?==[BIESLU]-)"


def _sample(source: Source) -> list[list[str]]:
    lines = (line for _, line in source.peek() if line.strip() and not line.startswith("#"))
    return [line.rstrip(" \t").split("\t") for line in lines]


def treebank_format(source: Source) -> str | None:
    rows = _sample(source)
    if not rows or not re.fullmatch(r"1|1-[0-9]+|0\.1", rows[0][0]):
        return None
    if len(rows[0]) >= _COLUMNS and (rows[0][6] == "_" or is_integer(rows[0][6])):
        return "conllu"
    numbered = len(rows) == 1 or len({row[0] for row in rows}) > 1 or rows[0][3:] == ["-", "-"]
    return (
        "uner"
        if numbered and len(rows[0]) == 5 and is_tag(rows[0][2]) and rows[0][3] == "-"
        else None
    )


def _blocks(source: Source, width: int) -> Iterator[tuple[str | None, list[Row]]]:
    """Each sentence's text and the rows of its words."""
    text = None
    rows: list[Row] = []
    for number, line in source:
        fields = [field.strip(" ") for field in line.rstrip(" \t").split("\t")]
        if rows and (not line.strip() or line.startswith("#") or fields[0] == "1"):
            yield text, rows
            text, rows = None, []
        if match := re.match(r"#\s*text\s*= ?", line):
            text = line[match.end() :].rstrip()
        if not line.strip() or line.startswith("#") or _OTHER_ID.fullmatch(fields[0]):
            continue
        if len(fields) < width or not _WORD_ID.fullmatch(fields[0]):
            cause = f"{quoted(line)} is not a word's number and {width - 1} more fields"
            raise source.error(number, f"{cause}; separate them with tabs")
        fields[_FORM] = fields[_FORM] or " "
        rows.append((number, fields))
        source.check_length(rows[0][0], len(rows))
    if rows:
        yield text, rows


def _record(
    source: Source, text: str | None, rows: list[Row], tags: list[str], extra: list[int]
) -> Record:
    tokens, *columns = (
        tuple(source.share(fields[index]) for _, fields in rows) for index in (_FORM, *extra)
    )
    sentence = Sentence(tokens, columns=tuple(columns), line=rows[0][0])
    if text and (offsets := locate(tokens, text)):
        sentence = replace(sentence, text=text, offsets=offsets)
    return Record(sentence, tags, [number for number, _ in rows])


def read_conllu(source: Source) -> Iterator[Record]:
    """Entities come from MISC or from an added column; UPOS is kept as an input column."""
    sample = [row for row in _sample(source) if len(row) >= _COLUMNS]
    width = min(map(len, sample), default=_COLUMNS)
    choice = source.options.label_column
    if choice is not None and is_integer(str(choice)):
        column, keys = column_index(source, choice, width, "--label-column"), _ENTITY_KEYS
    else:
        added = (i for i in range(_MISC, width) if sample and are_tags([row[i] for row in sample]))
        column = next(added, None) if choice is None else None  # type: ignore[assignment]
        keys = _ENTITY_KEYS if choice is None else re.escape(str(choice))
    entity = re.compile(rf"(?:^|\|)(?:{keys})=([^|]*)", re.IGNORECASE)

    def tag(fields: list[str]) -> str:
        if column is not None:
            return OUTSIDE if fields[column] == "_" else fields[column]
        return match[1] if (match := entity.search(fields[_MISC])) else OUTSIDE

    extra = [_UPOS] if column != _UPOS and any(row[_UPOS] != "_" for row in sample) else []
    for text, rows in _blocks(source, max(_COLUMNS, (column or 0) + 1)):
        yield _record(source, text, rows, [tag(fields) for _, fields in rows], extra)


def read_uner(source: Source) -> Iterator[Record]:
    """The last two columns, an older label and the annotator's name, give the answer away."""
    choice = source.options.label_column
    column = column_index(source, 3 if choice is None else choice, 5, "--label-column")
    for text, rows in _blocks(source, max(3, column + 1)):
        yield _record(source, text, rows, [fields[column] for _, fields in rows], [])
