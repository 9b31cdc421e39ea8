"""How often writers capitalise a word where grammar does not ask them to.

A tweet's own capitals are unreliable, but across many tweets names get them and other words do not.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from crfner.archive import Tree
from crfner.resources.spelling import WITHOUT_HASH, Vocabulary

BUCKETS = ("never", "rarely", "sometimes", "mostly", "always")
_BUCKET_EDGES = (0.05, 0.3, 0.7, 0.95)
_MIN_USES = 3
_HEADLINE_SHARE = 0.75


class Capitalisation:
    """For each lower-case word, an index into BUCKETS."""

    def __init__(self, words: Sequence[str], buckets: np.ndarray) -> None:
        self._vocabulary = Vocabulary(words)
        if buckets.dtype != np.uint8 or buckets.shape != (len(words),):
            raise ValueError("the words and their capitalisation differ in number")
        if buckets.max(initial=0) >= len(BUCKETS):
            raise ValueError("unknown capitalisation bucket")
        self._buckets = buckets

    def __len__(self) -> int:
        return len(self._vocabulary)

    def lookup(self, words: Sequence[str]) -> list[str | None]:
        """Each word's bucket, whatever its case here; None if it was seldom seen mid-sentence."""
        rows = self._vocabulary.rows(words, WITHOUT_HASH).tolist()
        return [None if row < 0 else BUCKETS[self._buckets[row]] for row in rows]

    def listed(self) -> tuple[object, np.ndarray]:
        """The engine's index of the words, and their buckets."""
        return self._vocabulary.native, self._buckets.astype(np.uint16)

    def to_tree(self) -> Tree:
        return {"words": self._vocabulary.words, "buckets": self._buckets}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Capitalisation":
        return cls(tree["words"], tree["buckets"])


def telling_words(tokens: Sequence[str]) -> list[str]:
    """Those of a sentence's words whose case the writer was free to choose."""
    words = [
        token
        for before, token in pairwise(tokens)
        if (before.isalnum() or before == ",")
        and (token[:1].islower() or token[:1].isupper())
        and "/" not in token
    ]
    # A headline or a shout capitalises everything, which says nothing about its words.
    return words if sum(word[0].isupper() for word in words) <= _HEADLINE_SHARE * len(words) else []


class CapitalisationCounter:
    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def add(self, tokens: Sequence[str]) -> None:
        self._uses.update(telling_words(tokens))

    def result(self) -> Capitalisation | None:
        """None for text without letter case."""
        total: Counter[str] = Counter()
        capitalised: Counter[str] = Counter()
        for word, count in self._uses.items():
            total[word.lower()] += count
            capitalised[word.lower()] += count * word[0].isupper()
        words = sorted(word for word, count in total.items() if count >= _MIN_USES)
        buckets = [bisect(_BUCKET_EDGES, capitalised[word] / total[word]) for word in words]
        return Capitalisation(words, np.array(buckets, np.uint8)) if words else None
