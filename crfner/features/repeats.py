"""Where else in its document each word stands, whatever its case.

csrc/engine/documents.c finds that. This adds what only training has: the twins of sentences.
"""

from typing import NamedTuple

import numpy as np

from crfner import _engine
from crfner.crf.rows import ranges
from crfner.features.stream import Stream
from crfner.features.views import Coded

NEAREST = 4
"""How many of a word's other occurrences a token reads, as in documents.h."""


class Repeats(NamedTuple):
    """Each array has a value for each token."""

    words: np.ndarray
    """A number that the occurrences of one word in one document share. It is -1 for a token that
    has no letter, or is in no document."""
    cases: np.ndarray
    telling: np.ndarray
    """Whether it takes notice of its other occurrences, as "the" and "of" do not."""
    definitions: np.ndarray
    """Whether it is an abbreviation in brackets after its full form."""

    def part(self, first: int, last: int) -> "Repeats":
        """Of those tokens, with the words numbered afresh from 0."""
        words, *others = (each[first:last] for each in self)
        numbers = np.unique(np.append(-1, words), return_inverse=True)[1][1:] - 1
        return Repeats(numbers.astype(np.int32), *others)


def _originals(stream: Stream) -> np.ndarray:
    """The token that each token of the twins is of."""
    twinned = np.asarray(stream.twinned, np.intp)
    return ranges(stream.starts[twinned], stream.lengths[twinned])


def _documents(stream: Stream) -> np.ndarray:
    """Each sentence's. A twin is in that of its original."""
    assert stream.documents is not None
    of_twins = stream.documents[np.asarray(stream.twinned, np.intp)]
    return np.append(stream.documents, of_twins).astype(np.int32)


def repeats_in(stream: Stream) -> Repeats:
    """Of a stream that has documents. Twins come after the other sentences, and repeat nothing."""

    def work() -> Repeats:
        documents = _documents(stream)
        written = len(documents) - len(stream.twinned)
        arrays = _engine.repeats(stream.types.native, stream, documents, written)
        return Repeats(*map(np.frombuffer, arrays, (np.int32, np.uint8, bool, bool)))

    return stream.once(repeats_in, work)


def other_occurrences(stream: Stream) -> np.ndarray:
    """Shape (NEAREST, tokens): the occurrences of each token's word around it, and then -1."""

    def work() -> np.ndarray:
        words, _, telling, _ = repeats = repeats_in(stream)
        others = np.frombuffer(_engine.nearest(repeats), np.int32).reshape(NEAREST, len(words))
        if len(stream.twinned):
            # A sentence may be the only one of its document without case, as a headline is, or
            # the whole document may have none. Every second document teaches each.
            originals = _originals(stream)
            twins = np.arange(len(words) - len(originals), len(words))
            caseless = _documents(stream).repeat(stream.lengths) % 2 > 0
            read = np.append(np.arange(len(words)), -1)
            read[originals] = np.where(caseless[originals], twins, originals)
            others[:, twins] = read[others[:, originals]]
        others[:, ~telling] = -1
        return others

    return stream.once(other_occurrences, work)


_CASES = ("small", "title", "upper", "guessed", "opening")
_ELSEWHERE = ("small", "capital", "unsure")
RECURRENCES = (
    None,
    *(
        f"{case}:{'+'.join(n for bit, n in enumerate(_ELSEWHERE) if seen >> bit & 1) or 'once'}"
        for case in _CASES
        for seen in range(8)
    ),
    "short",
)


def recurrence(stream: Stream) -> Coded:
    """The view of a word's case here and elsewhere, such as opening:small. The case of a guessed
    word is unsure, as is the capital that opens a sentence."""
    if stream.documents is None:
        return Coded(np.zeros(stream.size, np.int32), RECURRENCES)
    repeats, others = repeats_in(stream), other_occurrences(stream)
    codes = _engine.recurrence(stream, _documents(stream), repeats, others)
    return Coded(stream.spread(np.frombuffer(codes, np.int32)), RECURRENCES)
