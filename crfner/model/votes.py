"""The second pass: what the first made of a word elsewhere in its document counts for it here.

A token's vote is its probability of being in an entity of each type, or in none. Each of a token's
labels gains the mean vote for its type among the word's other occurrences. Nothing is learnt, so
this also serves a model that was trained on separate sentences.
"""

import numpy as np

from crfner.features.repeats import SMALL, Repeats
from crfner.model.allowed import END, SINGLE

USUAL_VOTES = 1.5
"""The score that a unanimous vote for a type adds to its labels."""
MOST_VOTES = 100
_OUTSIDE = 0.5  # a vote for no entity counts for this much of one for a type
_LAST_WORD = 3.0  # further votes of the last word of a longer name, which often stands for it
_DEFINITION = 2.0  # the vote of an abbreviation's full form, against all its own occurrences'


def _by_type(marginals: np.ndarray, places: range | tuple[int, ...]) -> np.ndarray:
    """Shape (tokens, types): the probability of having one of these places in an entity."""
    return sum(marginals[:, 1 + place :: 4] for place in places)  # type: ignore[return-value]


def _summed(rows: np.ndarray, words: np.ndarray, size: int) -> np.ndarray:
    """The sum of each word's rows. They are added in order, so the batch changes no bit."""
    cells = words[:, None].astype(np.int64) * rows.shape[1] + np.arange(rows.shape[1])
    return np.bincount(cells.ravel(), rows.ravel(), size * rows.shape[1]).reshape(size, -1)


def _add(scores: np.ndarray, tokens: np.ndarray, votes: np.ndarray) -> None:
    """`votes` has a column for no entity, and then one for each type."""
    by_label = votes.astype(np.float32).repeat(4, axis=1)[:, 3:]
    scores[tokens, : by_label.shape[1]] += by_label


def add_votes(scores: np.ndarray, marginals: np.ndarray, repeats: Repeats, weight: float) -> None:
    """Change the scores in place, given the first pass's probability of each label."""
    # Bank and bank are counted apart. Word 0 stands for all the tokens that take no part.
    words = np.where(repeats.words < 0, 0, 1 + 2 * repeats.words + (repeats.cases != SMALL))
    words *= repeats.telling
    counts = np.bincount(words, minlength=1)
    counts[0] = 0

    if len(tokens := np.flatnonzero(counts.take(words) > 1)):
        own, numbers = marginals[tokens], (np.cumsum(counts > 1) - 1).take(words[tokens])
        votes = np.hstack([own[:, :1], _by_type(own, range(4))]).astype(np.float64)
        votes *= 1 + _LAST_WORD * _by_type(own, (END,)).sum(axis=1, keepdims=True)
        votes = _summed(votes, numbers, numbers.max() + 1).take(numbers, 0) - votes
        votes *= weight / votes.sum(axis=1, keepdims=True).clip(1e-9)
        votes[:, 0] *= _OUTSIDE
        _add(scores, tokens, votes)

    if len(short := np.flatnonzero(repeats.definitions & (words > 0))):
        defined, numbers = np.unique(words[short], return_inverse=True)
        ending = _by_type(marginals[short - 2], (END, SINGLE))
        votes = np.hstack([1 - ending.sum(axis=1, keepdims=True), ending])
        votes = _summed(votes, numbers, len(defined)) / np.bincount(numbers)[:, None]
        tokens = np.flatnonzero(np.isin(words, defined))
        _add(scores, tokens, weight * _DEFINITION * votes[defined.searchsorted(words[tokens])])
