"""The formats by name, and which of them a labelled file is in."""

from collections.abc import Callable, Iterator

from crfner.corpus.formats.conll import looks_like_conll, read_conll
from crfner.corpus.formats.conllu import read_conllu, read_uner, treebank_format
from crfner.corpus.formats.json_values import looks_like_json
from crfner.corpus.formats.objects import json_flavour, read_json
from crfner.corpus.formats.segmented import looks_segmented, read_segmented
from crfner.corpus.formats.slash import looks_slashed, read_slash
from crfner.corpus.formats.source import Record, Source
from crfner.corpus.formats.table import find_table, read_table

JSON_FORMATS = ("jsonl", "doccano", "labelstudio", "prodigy")
TABLE_FORMATS = ("csv", "tsv")
READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    "conll": read_conll,
    "conllu": read_conllu,
    "uner": read_uner,
    **dict.fromkeys(JSON_FORMATS, read_json),
    **dict.fromkeys(TABLE_FORMATS, read_table),
    "slash": read_slash,
    "segmented": read_segmented,
}


def detect_format(source: Source) -> str | None:
    """The formats with the most telling marks are tried first."""
    if looks_like_json(source):
        return json_flavour(source)
    if name := treebank_format(source):
        return name
    if table := find_table(source):
        return "tsv" if table.delimiter == "\t" else "csv"
    if looks_like_conll(source):
        return "conll"
    if looks_slashed(source):
        return "slash"
    return "segmented" if looks_segmented(source) else None
