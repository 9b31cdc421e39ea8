"""What is known of each token's label.

`gold` has an int32 for each token. A value of 0 or more is the one label that the token may have.
The value ~k allows every label that is marked in row k of `sets`, a (sets, labels) bool table.
A sentence's loss is log Z - log Z(allowed), which is -log P(gold) where every label is known.
"""

import numpy as np

from crfner.errors import CrfnerError


class NoPathError(CrfnerError):
    """The labels that a sentence allows cannot be joined by legal moves."""

    cause = "its labels contradict each other, as no legal sequence of labels fits them all"

    def __init__(self, sentence: int) -> None:
        super().__init__(sentence)
        self.sentence = sentence
        """Counting from 0."""

    def __str__(self) -> str:
        return f"sentence {self.sentence + 1}: {self.cause}"


def by_gold(of_labels: np.ndarray, of_sets: np.ndarray) -> np.ndarray:
    """One table of both, such that `table[gold]` has each token's row: ~k counts from the end."""
    return np.concatenate([of_labels, of_sets[::-1]])


def first_allowed(gold: np.ndarray, sets: np.ndarray | None) -> np.ndarray:
    """The lowest label that each token may have."""
    if sets is None:
        return gold
    return by_gold(np.arange(sets.shape[1]), sets.argmax(axis=1)).astype(np.int32)[gold]


def least_costs(costs: np.ndarray, sets: np.ndarray | None) -> np.ndarray:
    """The (gold, label) costs, by gold value. A set has the least of its labels' costs.

    So a label is charged only where it is a mistake whichever allowed label is the true one.
    """
    if sets is None:
        return costs
    of_sets = np.zeros(sets.shape, costs.dtype)
    for row, allowed in zip(of_sets, sets, strict=True):
        row[:] = costs[allowed].min(axis=0) if allowed.any() else 0
    return by_gold(costs, of_sets)
