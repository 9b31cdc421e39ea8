"""The formats by name, and which of them a file is in."""

from collections.abc import Callable, Iterator

from crfner.corpus.formats.conll import looks_like_conll, read_conll
from crfner.corpus.formats.segmented import looks_segmented, read_segmented
from crfner.corpus.formats.source import Record, Source

READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    "conll": read_conll,
    "segmented": read_segmented,
}


def detect_format(source: Source) -> str | None:
    if looks_like_conll(source):
        return "conll"
    return "segmented" if looks_segmented(source) else None
