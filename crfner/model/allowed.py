"""Which labels each token may take."""

from typing import NamedTuple

import numpy as np

from crfner import _engine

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


_PLACES = np.array([[1, 1, 1, 1], [0, 1, 1, 0], [1, 0, 0, 1]], bool)
"""Any place; going on with a word; opening one. As in csrc/engine/tokens.h."""


def word_places(pieces: list[str]) -> Allowed:
    """A segmenter cuts no Latin word, number, link, e-mail address or emoji sequence, and parts no
    character from its combining marks. Each emoji, link and address is a word by itself."""
    return Allowed(np.frombuffer(_engine.word_places(tuple(pieces)), np.int8), _PLACES)
