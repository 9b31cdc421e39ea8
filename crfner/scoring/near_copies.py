"""Telling when two texts are nearly the same, as a tweet and its retweet are."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"[^\W\d_]+")
_SHARED = 0.7
"""Near copies have this share of all their words in common (their Jaccard similarity)."""

Words = frozenset[str]


def words_of(tokens: Iterable[str]) -> Words:
    """Without case, order, numbers, punctuation and links, in which copies often differ."""
    kept = (token for token in tokens if "://" not in token)
    return frozenset(_WORD.findall(" ".join(kept).casefold()))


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
