"""Which labels each token may take."""

from typing import NamedTuple

import numpy as np

from crfner.corpus.tokenizer import within_runs
from crfner.features.stream import code_points

BEGIN, INSIDE, END, SINGLE = range(4)
"""A token's places in a span."""


class Allowed(NamedTuple):
    """Token t may take the labels of `sets[codes[t]]`. Row 0 of `sets` allows every label."""

    codes: np.ndarray
    sets: np.ndarray

    def part(self, first: int, last: int) -> "Allowed":
        return Allowed(self.codes[first:last], self.sets)

    def impose(self, scores: np.ndarray) -> None:
        """Give every other label a score of -infinity."""
        bound = np.flatnonzero(self.codes)
        tokens, labels = np.nonzero(~self.sets[self.codes[bound]])
        scores[bound[tokens], labels] = -np.inf


GOES_ON, OPENS, EXACTLY = 1, 2, 3
"""Rows of `_PLACES`. Row EXACTLY + p allows place p alone."""
_PLACES = np.vstack([[1, 1, 1, 1], [0, 1, 1, 0], [1, 0, 0, 1], np.eye(4)]).astype(bool)


def word_places(pieces: list[str]) -> Allowed:
    """A segmenter cuts no run that must stay whole. It also makes a word of each emoji, link and
    address, of which training text has few or none."""
    whole = np.frombuffer(within_runs(pieces), bool)[:-1]
    codes, points = whole.astype(np.int8) * GOES_ON, code_points("".join(pieces))
    odd = ((points >= 0x2600) & (points < 0x27C0)) | ((points >= 0x1F000) & (points < 0x1FB00))
    odd |= whole & ((points == ord("/")) | (points == ord("@")))
    if odd.any():
        units = np.cumsum(~whole)  # numbers the unbreakable runs and the other characters
        marked = np.zeros(len(units) + 1, bool)
        marked[units[odd]] = True
        codes[~whole & (marked[units] | marked[units - 1])] = OPENS
    return Allowed(codes, _PLACES)
