"""What a model was trained on, as hashes: enough to tell new text from old, without the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from crfner.archive import Tree
from crfner.corpus.copies import copy_hashes
from crfner.corpus.sentence import Sentence, Span


@dataclass(frozen=True, eq=False)
class Seen:
    """Exact, case-sensitive token sequences. In segmented text the mentions are the vocabulary."""

    sentences: np.ndarray
    mentions: np.ndarray

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Seen":
        texts: set[Sequence[str]] = set()
        mentions: set[Sequence[str]] = set()
        for sentence in sentences:
            # Slices of a string or a tuple can go in a set, so only distinct ones are hashed.
            tokens = sentence.tokens if isinstance(sentence.tokens, str) else tuple(sentence.tokens)
            texts.add(tokens)
            mentions.update([tokens[span[0] : span[1]] for span in sentence.spans])
        return cls(np.unique(copy_hashes(texts)), np.unique(copy_hashes(mentions)))

    def union(self, other: "Seen") -> "Seen":
        return Seen(
            np.union1d(self.sentences, other.sentences), np.union1d(self.mentions, other.mentions)
        )

    def copies(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """A mask of the sentences that were in training, whatever their labels."""
        return np.isin(copy_hashes(sentence.tokens for sentence in sentences), self.sentences)

    def split(
        self, sentences: Sequence[Sentence], spans: Sequence[Sequence[Span]]
    ) -> tuple[list[list[Span]], list[list[Span]]]:
        """Each sentence's spans whose text was a training mention (of any type), and the rest."""
        texts = (
            sentence.tokens[start:end]
            for sentence, row in zip(sentences, spans, strict=True)
            for start, end, _ in row
        )
        known = iter(np.isin(copy_hashes(texts), self.mentions).tolist())
        old: list[list[Span]] = [[] for _ in spans]
        new: list[list[Span]] = [[] for _ in spans]
        for index, row in enumerate(spans):
            for span in row:
                (old if next(known) else new)[index].append(span)
        return old, new

    def to_tree(self) -> Tree:
        return {"sentences": self.sentences, "mentions": self.mentions}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Seen":
        arrays = tree["sentences"], tree["mentions"]
        if any(array.ndim != 1 or array.dtype != np.int64 for array in arrays):
            raise ValueError("the training hashes are not lists of 64-bit integers")
        return cls(*arrays)
