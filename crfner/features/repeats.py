"""Where else in its document each word stands, whatever its case."""

from typing import NamedTuple

import numpy as np

from crfner.crf.rows import ranges
from crfner.features.abbreviations import definitions_in
from crfner.features.pairs import PairTable
from crfner.features.stream import Guess, Stream
from crfner.features.views import Coded

NEAREST = 4
"""How many of a word's other occurrences a token reads. A bound keeps the work linear."""
SMALL, TITLE, UPPER, GUESSED, _OPENING = range(5)
_SHORTEST = 4
_HALF = 2**31 - 1


def _facts(word: str) -> tuple[int, int, int, int]:
    """Two halves of a hash of the word in any case, or -1 if it has no letter; its case; and
    whether it is worth looking for, which short words in lower case are not."""
    folded = word.casefold()
    code = hash(folded) if any(map(str.isalpha, word)) else None
    case = SMALL if word == word.lower() else UPPER if word[1:].isupper() else TITLE
    telling = case != SMALL or len(word) >= _SHORTEST or not word.isascii()
    case = GUESSED if isinstance(word, Guess) else case
    return (-1, -1, case, 0) if code is None else (code & _HALF, code >> 32 & _HALF, case, telling)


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
        """Of those tokens, with the words numbered afresh from near 0."""
        words, *others = (each[first:last] for each in self)
        least = words.min(where=words >= 0, initial=_HALF)
        return Repeats(np.maximum(words - least, -1), *others)


def _originals(stream: Stream) -> np.ndarray:
    """The token that each token of the twins is of."""
    twinned = np.asarray(stream.twinned, np.intp)
    return ranges(stream.starts[twinned], stream.lengths[twinned])


def _documents(stream: Stream) -> np.ndarray:
    """Each token's. A twin is in that of its original."""
    assert stream.documents is not None
    of_twins = stream.documents[np.asarray(stream.twinned, np.intp)]
    return np.append(stream.documents, of_twins).repeat(stream.lengths)


def repeats_in(stream: Stream) -> Repeats:
    """Of a stream that has documents. Twins come after the other sentences, and repeat nothing."""

    def work() -> Repeats:
        documents = _documents(stream)
        ids = np.where(documents < 0, 0, stream.ids)  # the words of lone sentences cost nothing
        documents[len(documents) - len(_originals(stream)) :] = -1
        low, high, cases, telling = np.ascontiguousarray(stream.types.facts(_facts, ids).T)
        words = PairTable().add(documents, PairTable().add(low, high))
        return Repeats(words, cases, telling > 0, definitions_in(stream, ids))

    return stream.once(repeats_in, work)


def _nearest(words: np.ndarray) -> np.ndarray:
    """Shape (NEAREST, tokens): the occurrences of each token's word around it, and then -1."""
    tokens = np.flatnonzero(words >= 0)
    in_order = np.sort(words[tokens].astype(np.int64) << 32 | tokens)
    tokens, sizes = in_order.astype(np.int32), np.bincount(in_order >> 32)
    ends = np.repeat(np.cumsum(sizes), sizes)
    index = np.arange(len(tokens))
    first = np.maximum(
        ends - np.repeat(sizes, sizes), np.minimum(index - NEAREST // 2, ends - NEAREST - 1)
    )
    others = np.full((NEAREST, len(words)), -1, np.int32)
    for step, row in enumerate(others):
        other = first + step + (first + step >= index)
        row[tokens] = np.where(other < ends, tokens.take(other, mode="clip"), -1)
    return others


def other_occurrences(stream: Stream) -> np.ndarray:
    """The tokens that each token reads, as `_nearest` gives them."""

    def work() -> np.ndarray:
        words, _, telling, _ = repeats_in(stream)
        others = _nearest(words)
        if len(stream.twinned):
            # A sentence may be the only one of its document without case, as a headline is, or
            # the whole document may have none. Every second document teaches each.
            originals = _originals(stream)
            twins = np.arange(len(words) - len(originals), len(words))
            caseless = _documents(stream) % 2 > 0
            read = np.append(np.arange(len(words)), -1)
            read[originals] = np.where(caseless[originals], twins, originals)
            others[:, twins] = read[others[:, originals]]
        others[:, ~telling] = -1
        return others

    return stream.once(other_occurrences, work)


_CASES = ("small", "title", "upper", "guessed", "opening")
_ELSEWHERE = ("small", "capital", "unsure")
_BIT_OF_CASE = np.array([1, 2, 2, 4, 4], np.int8)  # which of those it is to another occurrence
_VALUES = (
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
        return Coded(np.zeros(stream.size, np.int32), _VALUES)
    _, cases, telling, _ = repeats_in(stream)
    opening = (stream.padded.take(stream.positions - 1) == 0) & (cases == TITLE)
    cases = np.where(opening, _OPENING, cases)
    bits = np.append(_BIT_OF_CASE.take(cases), 0)  # -1 reads the last
    seen = np.bitwise_or.reduce(bits.take(other_occurrences(stream)), axis=0)
    codes = np.where(telling, 1 + 8 * cases + seen, len(_VALUES) - 1)
    return Coded(stream.spread(codes * (_documents(stream) >= 0)), _VALUES)
