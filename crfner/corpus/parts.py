"""Where a corpus may be divided: between documents, since a document repeats its names.

Held-out sets, folds, samples and the bootstrap all take whole *units* from here.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence, documents_in

FEWEST_DOCUMENTS = 10
_BLOCKS = 20


def document_numbers(sentences: Sequence[Sentence]) -> np.ndarray | None:
    """For each sentence, a number that grows with each document. None if no document is marked."""
    if not any(sentence.document for sentence in sentences):
        return None
    lengths = list(map(len, documents_in(sentences)))
    return np.arange(len(lengths)).repeat(lengths)


class Units(NamedTuple):
    """Runs of neighbours that stay together. Unit k is sentences `edges[k]:edges[k + 1]`."""

    edges: np.ndarray
    name: str
    """What they are: "sentences", "documents" or "blocks"."""

    @classmethod
    def of(cls, sentences: Sequence[Sentence], fewest: int = FEWEST_DOCUMENTS) -> "Units":
        return cls.numbered(document_numbers(sentences), len(sentences), fewest)

    @classmethod
    def numbered(
        cls, documents: np.ndarray | None, size: int, fewest: int = FEWEST_DOCUMENTS
    ) -> "Units":
        """Whole documents, unless there are under `fewest` or one is most of the corpus. Then the
        long ones are cut into blocks, each at most a twentieth of it."""
        if documents is None or not size:
            return cls(np.arange(size + 1), "sentences")
        edges = np.append(np.flatnonzero(np.diff(documents, prepend=-1)), size)
        lengths, block = np.diff(edges), math.ceil(size / max(_BLOCKS, 2 * fewest))
        if lengths.max() <= (max(block, size // 2) if len(lengths) >= fewest else block):
            return cls(edges, "documents")
        cuts = [
            np.linspace(first, first + length, math.ceil(length / block), False, dtype=int)
            for first, length in zip(edges, lengths, strict=False)
        ]
        return cls(np.append(np.concatenate(cuts), size), "blocks")

    @property
    def ranges(self) -> list[range]:
        return list(map(range, self.edges[:-1].tolist(), self.edges[1:].tolist()))

    def edge_near(self, index: int) -> int:
        """The nearest place to cut that leaves a unit on each side, or 0 if there is none."""
        inner = self.edges[1:-1]
        return int(inner[np.abs(inner - index).argmin()]) if len(inner) else 0


def sizes(sentences: Sequence[Sentence]) -> dict[str, int]:
    """How many items a corpus has, under the right name for them, and then how many "documents".

    An item of raw text is as long as its file made it: it may be a tweet or a whole report.
    """
    marked = any(sentence.document for sentence in sentences)
    documents = len(documents_in(sentences)) if marked else 0
    if 0 < documents < len(sentences):
        return {"sentences": len(sentences), "documents": documents}
    if not any(sentence.has_text for sentence in sentences):
        return {"sentences": len(sentences)}
    return {"documents" if marked else "texts": len(sentences)}


def items_of(sentences: Sequence[Sentence]) -> str:
    """What to call the items of a corpus: "sentences", "texts" or "documents"."""
    return next(iter(sizes(sentences)))


def counted(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def in_words(size: Mapping[str, int]) -> str:
    """What `sizes` gave, such as "100 documents" or "2,001 sentences in 318 documents"."""
    return " in ".join(counted(number, things) for things, number in size.items())


def size_in_words(sentences: Sequence[Sentence]) -> str:
    return in_words(sizes(sentences))
