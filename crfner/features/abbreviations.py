"""Abbreviations that are defined in brackets, as in "Wilson disease (WD)".

The test is that of Schwartz and Hearst (2003), but one capital is not enough: in "Sanchez (Spain)"
the brackets say where someone is from.
"""

from collections.abc import Sequence

import numpy as np

from crfner.features.stream import Stream

_LONGEST = 10  # characters


def _looks_short(word: str) -> bool:
    return 2 <= len(word) <= _LONGEST and word != word.lower() and not word[1:].islower()


def _abbreviates(short: str, before: Sequence[str]) -> bool:
    """Whether its letters come in order in the last few words, the first at the start of one."""
    first, *rest = filter(str.isalpha, short.lower())
    words = before[-min(len(short) + 5, 2 * len(short)) :]
    text = " " + " ".join(words).lower().replace("-", " ")
    _, found, after = text.partition(f" {first}")
    letters = iter(after)
    return bool(found) and all(letter in letters for letter in rest)


def _brackets(word: str) -> tuple[bool, bool]:
    return word == "(", word in (")", ",", ";")


def definitions_in(stream: Stream, ids: np.ndarray) -> np.ndarray:
    """For each token, whether it abbreviates the words that end just before its bracket.

    `ids` are the stream's, or 0 where there is no need to look.
    """
    marks = stream.types.facts(_brackets, stream.spread(ids))
    words = stream.types.words
    places = stream.positions
    tokens = np.flatnonzero(marks[:, 0].take(places - 1) & marks[:, 1].take(places + 1))
    firsts = stream.starts[stream.starts.searchsorted(tokens, "right") - 1]
    defined = np.zeros(len(places), bool)
    for token, first in zip(tokens.tolist(), firsts.tolist(), strict=True):
        if _looks_short(short := words[stream.ids[token]]) and any(map(str.isalpha, short)):
            before = stream.ids[max(first, token - 1 - 2 * _LONGEST) : token - 1].tolist()
            defined[token] = _abbreviates(short, [words[number] for number in before])
    return defined
