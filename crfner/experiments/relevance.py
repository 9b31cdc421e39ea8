"""Which texts a teacher should label first, when there are more than it has time for.

From a mixed collection, those most like the labelled sentences teach most. If the collection is
already of their kind, the same rule does harm: it picks texts that repeat those sentences.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from crfner.corpus.copies import Words

# The text is of another kind if so many words differ in frequency by so many standard errors.
_DIFFERING_WORDS, _STANDARD_ERRORS = 10, 4.0
_NEUTRAL_WORDS = 5  # added to each text, so that a short one does not win by a single word


class Ranking(NamedTuple):
    order: list[int]
    by_nearness: bool
    """Otherwise the order is random, and the same each time."""


def rank(texts: Iterable[Words], labelled: Iterable[Words]) -> Ranking:
    """A word's nearness is log((labelled frequency + text frequency) / (2 text frequency)), and a
    text's is the mean over its words: Moore and Lewis's rule (2010), with single words."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words, lengths = array("i"), []
    for text in texts:
        words.extend(numbers[word] for word in sorted(text))
        lengths.append(len(text))
    own = [numbers.get(word, -1) for text in labelled for word in text]
    ratio = len(own) / max(1, len(words))
    expected = ratio * np.bincount(words, minlength=len(numbers))
    seen = np.bincount(np.array(own, np.int32) + 1, minlength=len(numbers) + 1)[1:]

    # Twice the square root of a Poisson count, plus 3/8, has variance 1 (Anscombe).
    errors = 2 * (np.sqrt(seen + 0.375) - np.sqrt(expected + 0.375)) / np.sqrt(1 + ratio)
    if np.count_nonzero(abs(errors) > _STANDARD_ERRORS) < _DIFFERING_WORDS:
        return Ranking(np.random.default_rng(0).permutation(len(lengths)).tolist(), False)
    nearness = np.log((seen + expected) / (2 * expected))
    sums = np.bincount(np.repeat(np.arange(len(lengths)), lengths), nearness[words], len(lengths))
    means = sums / (np.array(lengths) + _NEUTRAL_WORDS)
    return Ranking(np.argsort(-means, kind="stable").tolist(), True)
