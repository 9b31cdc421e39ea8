"""What a model was trained on, as hashes: enough to tell new text from old, without the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crfner.archive import Tree
from crfner.corpus.copies import copy_hashes, wording
from crfner.corpus.sentence import Sentence, Span


def _distinct(*hashes: np.ndarray) -> np.ndarray:
    """In order. NumPy's own functions for sets are slower, and import its masked arrays."""
    ordered = np.sort(np.concatenate(hashes))
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _among(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered.searchsorted(hashes) < ordered.searchsorted(hashes, "right")


def _wordings(sentences: Iterable[Sentence]) -> np.ndarray:
    return copy_hashes([wording(" ".join(sentence.tokens))] for sentence in sentences)


@dataclass(frozen=True, eq=False)
class Seen:
    """Exact, case-sensitive token sequences. In segmented text the mentions are the vocabulary."""

    sentences: np.ndarray
    mentions: np.ndarray
    held_out: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The wordings of the dev and test sentences that the model was scored on as it was made."""

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        """A migration: older pickles hold nothing out."""
        vars(self).update(vars(self.from_tree(state)))

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Seen":
        texts: set[Sequence[str]] = set()
        mentions: set[Sequence[str]] = set()
        for sentence in sentences:
            # Slices of a string or a tuple can go in a set, so only distinct ones are hashed.
            tokens = sentence.tokens if isinstance(sentence.tokens, str) else tuple(sentence.tokens)
            texts.add(tokens)
            for start, end, _ in sentence.all_spans:
                mentions.add(tokens[start:end])
        return cls(_distinct(copy_hashes(texts)), _distinct(copy_hashes(mentions)))

    def union(self, other: "Seen") -> "Seen":
        return Seen(*map(_distinct, self.to_tree().values(), other.to_tree().values()))

    def holding_out(self, sentences: Iterable[Sentence]) -> "Seen":
        return replace(self, held_out=_distinct(self.held_out, _wordings(sentences)))

    def holds_out(self, sentences: Iterable[Sentence]) -> bool:
        """Whether any of them was held out."""
        return any(_among(_wordings(sentences), self.held_out))

    def copies(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """A mask of the sentences that were in training, whatever their labels."""
        return _among(copy_hashes(sentence.tokens for sentence in sentences), self.sentences)

    def known(
        self, sentences: Sequence[Sentence], spans: Sequence[Sequence[Span]]
    ) -> list[list[Span]]:
        """Each sentence's spans whose text was a training mention, of any type."""
        texts = (
            sentence.tokens[start:end]
            for sentence, row in zip(sentences, spans, strict=True)
            for start, end, _ in row
        )
        known = iter(_among(copy_hashes(texts), self.mentions).tolist())
        return [[span for span in row if next(known)] for row in spans]

    def to_tree(self) -> Tree:
        return {"sentences": self.sentences, "mentions": self.mentions, "held_out": self.held_out}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Seen":
        arrays = tree["sentences"], tree["mentions"], tree.get("held_out", tree["mentions"][:0])
        if any(array.ndim != 1 or array.dtype != np.int64 for array in arrays):
            raise ValueError("the training hashes are not lists of 64-bit integers")
        return cls(*arrays)
