"""The formats by name, and the one detector that says which of them a file is in."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from crfner.corpus.schemes import OUTSIDE, PLAIN
from crfner.corpus.sentence import UNKNOWN, UNSPACED
from crfner.formats import names
from crfner.formats.brat import brat_objects
from crfner.formats.conll import read_conll, sample_shape
from crfner.formats.conllu import read_conllu, read_uner, treebank_format
from crfner.formats.docbin import spacy_objects
from crfner.formats.inline import inline_markup, inline_objects
from crfner.formats.json_values import Object, json_objects, looks_like_json
from crfner.formats.layout import is_token_line
from crfner.formats.lines import open_bytes
from crfner.formats.parquet import parquet_objects
from crfner.formats.pubtator import PASSAGE, pubtator_objects
from crfner.formats.segmented import looks_segmented, read_segmented
from crfner.formats.slash import are_parts_of_speech, read_slash, sampled_tags
from crfner.formats.source import Record, Source
from crfner.formats.table import find_header, find_headerless, read_table, table_objects
from crfner.formats.tags import are_integers, are_tags
from crfner.lazy import lazy_pattern

TEXT = "text"
_JSON_FORMATS = ("jsonl", "doccano", "labelstudio", "prodigy")
_TABLE_FORMATS = ("csv", "tsv")
TOKEN_READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    "conll": read_conll,
    "conllu": read_conllu,
    "uner": read_uner,
    **dict.fromkeys(_TABLE_FORMATS, read_table),
    "slash": read_slash,
    "segmented": read_segmented,
}
_OBJECT_READERS: dict[str, Callable[[Source], Iterator[tuple[int, Object]] | None]] = {
    **dict.fromkeys(_JSON_FORMATS, json_objects),
    **dict.fromkeys(_TABLE_FORMATS, table_objects),
    "parquet": parquet_objects,
    "spacy": spacy_objects,
    "brat": brat_objects,
    "pubtator": pubtator_objects,
    "inline": inline_objects,
}
FORMATS = tuple(TOKEN_READERS | _OBJECT_READERS)

_TO_CONLL = "convert it to CoNLL columns with BIO tags"
# A tag, and then features such as w[0]=Odo or U00:Odo where a corpus would end with its tag.
_ATTRIBUTES = (
    r"\A\S+\t.*(\w\[-?[0-9]\]=|__BOS__)"
    r"|(?m:\A([BIESU]-\S+|[A-Z]+)(\t(bias|[^\t\n=:]+[=:][^\t\n]*)){2}(?!.*\t(O|[BISU]-\S+)$))"
)
_NOT_READ = {
    r"\A#FORMAT=WebAnno": ("WebAnno TSV", "export the project as CoNLL 2002"),
    r"\A<\?xml[^>]*>\s*<xmi:": ("UIMA XMI", "export the project as CoNLL 2002"),
    r"\A<\?xml": ("XML", _TO_CONLL),
    _ATTRIBUTES: (
        "a CRFsuite file of attributes",
        "give the tokens and tags that it was made from",
    ),
    r"\A#begin document.*\n.*\(TOP": ("in OntoNotes' bracketed columns", _TO_CONLL),
}
# [Odo](PER), [PER Odo], [person : Odo], {{person:Odo}} and <name type="person">Odo</name>.
_OTHER_INLINE = lazy_pattern(
    r'\][({]\W?\w+[)"]|\[([A-Z]{3,}:?|\w+ :) [^\[\]]+\]|\{\{\w+:'
    r"|<(?!s>|NE>|AB>|POEM>)(\w+)\b[^<>]*>[^<]+</\2>"
)
# What no raw text opens with, so that a pipe may be kept waiting for the rest of the sentence.
_PREAMBLE = lazy_pattern(r"-DOCSTART-|# ?(sent_id|text|newdoc|newpar|global\.columns)\b.*=|[\[{]$")
# Narrower than what the readers take for a tag: prose has I, 0, e-mail and I-10.
_SURE_TAG = lazy_pattern(r"O|[BIESLUM]-[^\W\d_]\S*")
_MOST_QUESTIONS = 500  # of one length, among the sampled lines of a raw text


def objects_in(source: Source, format: str) -> Iterator[tuple[int, Object]] | None:
    """The records of a file that has named fields for each sentence; None for any other file."""
    return _OBJECT_READERS[format](source) if format in _OBJECT_READERS else None


def _by_path(source: Source) -> str | None:
    """The formats that are not one stream of text."""
    path, head = Path(source.path), b""
    if path.suffix == ".ann" or path.is_dir():
        return "brat"
    if path.is_file():
        with open_bytes(path) as stream:
            head = stream.read(6)
    if head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        remedy = "save the data set with its to_parquet method"
        raise source.error(None, f"is an Arrow file, which crfner does not read; {remedy}")
    if head.startswith(b"PAR1\x15") or path.suffix == ".parquet":
        return "parquet"
    return "spacy" if ".spacy" in path.suffixes[-2:] else None


def _json_flavour(source: Source) -> str:
    """A name for the kind of JSON file. One reader takes them all."""
    sample = "".join(line[:10_000] for _, line in source.sample()[:100])
    if '"from_name"' in sample or '"annotation_id"' in sample:
        return "labelstudio"
    if '"spans"' in sample or '"_input_hash"' in sample:
        return "prodigy"
    return "jsonl" if any(f'"{name}"' in sample for name in names.TOKENS) else "doccano"


def _refuse_formats_not_read(source: Source) -> None:
    sample = "\n".join(line[:1000] for _, line in source.sample()[:100]).lstrip()
    for pattern, (name, remedy) in _NOT_READ.items():
        if re.search(pattern, sample):
            raise source.error(None, f"is {name}, which crfner does not read; {remedy}")


def _are_labels(source: Source, values: Sequence[str], laid_out: bool, is_set_off: bool) -> bool:
    """Where the input may be raw text, which can end in "Avenue O" or "E-mail", ask for more.

    `laid_out` says that the lines are arranged as no prose is. `is_set_off` says that more than a
    space comes before the values. Otherwise a "?" among them may be just the end of a question.
    """
    if UNKNOWN in values:
        known = [value for value in values if value != UNKNOWN]
        if not known:
            return is_set_off or len(values) > _MOST_QUESTIONS
        if not source.labelled:
            laid_out = is_set_off or (laid_out and len(known) > 1)
            return _are_labels(source, known, laid_out, is_set_off)
        if not (is_set_off or any(map(_SURE_TAG.fullmatch, known))):
            return len(known) > 2 and are_tags(known)
    if source.labelled:
        return are_tags(values)
    if source.are_known_tags(values):
        return True
    tags = set(filter(_SURE_TAG.fullmatch, values))
    typed = any(re.match("[BI]-[A-Z]{2}", t) or (t[0] == "B" and OUTSIDE in tags) for t in tags)
    nearly_all = tags == set(values) or (len(values) > 10 and are_tags(values))
    return nearly_all and (typed or (laid_out and any(tag[0] in "OB" for tag in tags)))


def _has_label_column(source: Source) -> bool:
    separator, rows, share, _ = sample_shape(source)
    columns = list(zip(*rows, strict=True))
    if len(columns) < 2 or share < (0.5 if source.labelled else 0.9):
        return False
    if source.labelled and share > 0.9 and are_integers(columns[-1]):
        return True
    blanks = sum(not is_token_line(line) for _, line in source.sample())
    laid_out = separator == "\t" or 0 < blanks < len(rows)
    return any(_are_labels(source, column, laid_out, separator == "\t") for column in columns)


def _is_slashed(source: Source) -> bool:
    tags = sampled_tags(source)
    filled = list(filter(None, tags))
    if not source.labelled:
        return len(filled) == len(tags) > 1 and _are_labels(source, tags, True, True)
    numbered = len(tags) > 2 and are_integers(tags)
    tagged = len(filled) > 0.7 * len(tags) and (source.options.scheme == PLAIN or are_tags(filled))
    return numbered or tagged or are_parts_of_speech(tags)


def _is_token_a_line(source: Source) -> bool:
    """Single words in blocks. Unspaced scripts must have little more than a character a line."""
    lines = [line.strip() for _, line in source.sample()]
    tokens = list(filter(is_token_line, lines))
    blocks = len("\n".join(lines).strip().split("\n\n"))
    if len(tokens) < 2 * blocks or all(lines) or any(len(token.split()) > 1 for token in tokens):
        return False
    unspaced = [token for token in tokens if UNSPACED.search(token)]
    return sum(map(len, unspaced)) <= 2 * len(unspaced) and sum(map(len, tokens)) < 12 * len(tokens)


def _without_tags(source: Source) -> str:
    """The format of a file that shows no tags, going by the options and its name."""
    options, first = source.options, source.first_line()[1]
    suffixes = {suffix.lower() for suffix in Path(source.name).suffixes[-2:]}
    if source.labelled:
        if options.format is None and Path(source.name).with_suffix(".ann").is_file():
            return "brat"
        if options.format is None and any(
            _OTHER_INLINE.search(line) for _, line in source.sample()
        ):
            cause = "has inline tags of a kind that crfner does not read"
            raise source.error(None, f"{cause}; write them as <PER>Odo</PER>, in capitals")
        if options.text_column or options.label_column or options.scheme == PLAIN:
            lines = [line for _, line in source.sample() if is_token_line(line)]
            commas = sum(bool(re.search(r"\S[,;]\S", line)) and "\t" not in line for line in lines)
            return "csv" if 2 * commas > len(lines) else "conll"
        return "segmented" if looks_segmented(source) else TEXT
    if suffixes & {".conll", ".bio", ".iob"} and sample_shape(source).share > 0.9:
        return "conll"
    if suffixes & {".csv", ".tsv"} or options.text_column is not None:
        return "tsv" if "\t" in first else "csv"
    return "conll" if not source.live and _is_token_a_line(source) else TEXT


def detect_format(source: Source) -> str:
    """The formats with the most telling marks are tried first. What is none of them is TEXT."""
    if name := _by_path(source):
        return name
    if PASSAGE.match(source.first_line()[1]):
        return "pubtator"
    if _PREAMBLE.match(source.first_line()[1]):
        source.await_sentence(is_token_line)
    if looks_like_json(source):
        return _json_flavour(source)
    if source.labelled:
        _refuse_formats_not_read(source)
    if name := treebank_format(source):
        return name
    table = find_header(source) or (find_headerless(source) if source.labelled else None)
    if table and (source.labelled or table.header_line == 1):
        return "tsv" if table.delimiter == "\t" else "csv"
    if _has_label_column(source):
        return "conll"
    if source.labelled and inline_markup(source):
        return "inline"
    return "slash" if _is_slashed(source) else _without_tags(source)
