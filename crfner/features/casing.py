"""Reading sentences whose case says nothing: those in lower case, in capitals or in Title Case.

Each word of such a sentence is read as the training corpus usually writes it, so the three are one
problem. That is only a guess, so the views of case give it values, and thus weights, of its own.
The weights of all other views are shared with ordinary text. csrc/casing.h finds such sentences.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crfner.archive import Tree
from crfner.corpus.recasing import has_case
from crfner.features.stream import Guess
from crfner.lazy import cached_property
from crfner.resources.capitalisation import telling_words
from crfner.resources.spelling import is_link

_KNOWN, _HAS_CAPITAL, _HAS_SMALL, _IS_PROSE = 1, 2, 4, 8  # these three lines are as in casing.h
_ALL_SMALL, _OPENS_WITH_CAPITAL, _GOES_ON_IN_CAPITALS = 16, 32, 64
_LONGEST_SMALL_WORD = 4  # titles seldom leave a longer one in lower case
_MOST_FOR_A_CAPITAL = 40  # tenths of a nat, and less than ENOUGH
_FOLDS = 10
_LEAST_MIXED = 0.1  # the share of sentences with both kinds of letter, below which case is not used


class _Usual(Guess):
    __slots__ = ()
    case_mark = "(usual)"


class _New(Guess):
    """A word of which the training corpus does not show the case."""

    __slots__ = ()
    case_mark = "(new)"


def _key(word: str) -> str:
    """The same in every case, also for German's ß and Turkish's two kinds of i."""
    return word.lower() if word.isascii() else word.upper().casefold().replace("\u0307", "")


def _letters(word: str) -> int:
    bits = _KNOWN
    if word.isalpha() and word.islower():
        bits |= _ALL_SMALL | _IS_PROSE * (len(word) > _LONGEST_SMALL_WORD)
        return bits | _HAS_SMALL * (word != "ß")
    if word[:1].isupper():
        bits |= _OPENS_WITH_CAPITAL | _GOES_ON_IN_CAPITALS * word[1:].isupper()
    if len(word) > 4 and is_link(word):
        return bits
    word = word.replace("ß", "")  # which is often kept among capitals
    return bits | _HAS_CAPITAL * (word != word.lower()) | _HAS_SMALL * (word != word.upper())


def _surprise(uses: int, capitalised: int) -> int:
    """At a capital on this word: -log of its chance, less half a nat, as names come in runs."""
    nats = -math.log((capitalised + 0.5) / (uses + 1)) - 0.5
    return min(_MOST_FOR_A_CAPITAL, max(0, round(10 * nats)))


def _is_mixed(tokens: Sequence[str]) -> bool:
    """Whether it has both capitals and small letters, in a script that has them."""
    text = "".join(tokens)
    return text != text.lower() and text != text.upper() and (text.isascii() or has_case(text[:40]))


@dataclass(frozen=True, eq=False)
class Casing:
    words: list[str]
    """Each in its commonest form in the middle of an ordinary sentence, the commonest first."""
    surprises: np.ndarray
    """For each word, the evidence for Title Case if it has a capital (uint8)."""

    @classmethod
    def fit(
        cls, sentences: Sequence[Sequence[str]], earlier: "Casing | None" = None
    ) -> tuple[Self, Self] | None:
        """One for any text, and one for these sentences; None if case plays no part in them.

        The second lacks the words that only one run of sentences has. Otherwise no word would be
        new in training, and the guesses would be trusted far too much.
        """
        mixed = list(filter(_is_mixed, dict.fromkeys(map(tuple, sentences))))
        if earlier is None and len(mixed) <= _LEAST_MIXED * len(set(map(tuple, sentences))):
            return None
        forms: Counter[str] = Counter()
        folds: Counter[str] = Counter()
        for fold in range(_FOLDS):
            own: Counter[str] = Counter()
            for tokens in mixed[len(mixed) * fold // _FOLDS : len(mixed) * (fold + 1) // _FOLDS]:
                own.update(telling_words(tokens))
            forms.update(own)
            folds.update(set(map(_key, own)))
        counts: dict[str, tuple[str, int, int]] = {}
        for form, count in forms.most_common():
            usual, uses, capitalised = counts.get(key := _key(form), (form, 0, 0))
            counts[key] = usual, uses + count, capitalised + count * form[0].isupper()
        known = dict(zip(earlier.words, earlier.surprises.tolist(), strict=True)) if earlier else {}
        whole, shared = dict(known), known
        for key, (usual, uses, capitalised) in counts.items():
            if earlier is None or key not in earlier._rows:
                whole[usual] = _surprise(uses, capitalised)
                if folds[key] > 1:
                    shared[usual] = whole[usual]
        return cls._of(whole), cls._of(shared)

    @classmethod
    def _of(cls, surprises: dict[str, int]) -> Self:
        return cls(list(surprises), np.array(list(surprises.values()), np.uint8))

    @cached_property
    def _rows(self) -> dict[str, int]:
        keys = [word.lower() if word.isascii() else _key(word) for word in self.words]
        return dict(zip(keys, range(len(keys)), strict=True))

    @cached_property
    def tables(self) -> tuple[Any, ...]:
        """As csrc/casing.h takes them."""
        return self.words, self._rows, self.surprises.tobytes(), _Usual, _New, _key, _letters

    def to_tree(self) -> Tree:
        return {"words": self.words, "surprises": self.surprises}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        words, surprises = tree["words"], tree["surprises"]
        if not set(map(type, words)) <= {str} or surprises.shape != (len(words),):
            raise ValueError("its usual forms of words do not fit their evidence")
        return cls(list(words), surprises.astype(np.uint8).clip(max=_MOST_FOR_A_CAPITAL))
