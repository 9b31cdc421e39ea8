"""Telling when two texts are the same. Each of three tests passes whatever the one before does.

- *Copies* have the same tokens. This is exact, so a score without copies means one thing.
- Texts of one *wording* differ only as a retweet does. They stay on one side of a split.
- *Near copies* share most of their wording. One of them is enough to label.
"""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from crfner.lazy import lazy_pattern

_INCIDENTAL = lazy_pattern(r"[^\w@]+|@(?: ?\w+)?|https?://\S+|^RT\b", re.IGNORECASE)
_WORD = lazy_pattern(r"[^\W\d_]+")
_SHARED = 0.7
"""Near copies have this share of all their words in common (their Jaccard similarity)."""

Words = frozenset[str]


def copy_hashes(texts: Iterable[Sequence[str]]) -> np.ndarray:
    """Of each text's tokens. Models store these, so they must never change.

    With 64 bits, among a million texts a new one is taken for old once in 10^13 times.
    """
    # Joining makes a string of characters and a list of the same characters equal.
    joined = ("\x1f".join(tokens).encode("utf-8", "surrogatepass") for tokens in texts)
    digests = (hashlib.blake2b(text, digest_size=8).digest() for text in joined)
    return np.frombuffer(b"".join(digests), "<i8")


def wording(text: str, gap: str = "") -> str:
    """Without case, and with `gap` in place of spacing, punctuation, handles and links."""
    return _INCIDENTAL.sub(gap, text).casefold()


def words_of(tokens: Iterable[str]) -> Words:
    """The wording, without its order and its numbers."""
    return frozenset(_WORD.findall(wording(" ".join(tokens), " ")))


def _longest(words: Words) -> list[str]:
    """So many that two near copies must have one of them in common (prefix filtering).

    Any fixed order of words would do. Long words are rare, so few other texts have them.
    """
    count = len(words) - math.floor(_SHARED * len(words)) + 1
    return sorted(words, key=lambda word: (-len(word), word))[:count] or [""]


class NearCopies:
    """A set of texts, each given as its words. `in` asks whether it holds a near copy."""

    def __init__(self, texts: Iterable[Words] = ()) -> None:
        self._by_word: defaultdict[str, set[Words]] = defaultdict(set)
        for words in texts:
            self.add(words)

    def add(self, words: Words) -> None:
        for word in _longest(words):
            self._by_word[word].add(words)

    def __contains__(self, words: Words) -> bool:
        return any(
            len(words & other) >= _SHARED * len(words | other)
            for word in _longest(words)
            for other in self._by_word.get(word, ())
        )
