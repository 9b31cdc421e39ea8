"""Reading sentences whose case says nothing: those in lower case, in capitals or in Title Case.

Each word of such a sentence is read as the training corpus usually writes it, so the three are one
problem. That is only a guess, so the views of case give it values, and thus weights, of its own.
All other views share their weights with ordinary text. csrc/engine/casing.c does the reading.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.corpus.characters import case_key
from crfner.corpus.recasing import has_case
from crfner.lazy import HasNative, cached_property
from crfner.resources.capitalisation import telling_words

_MOST_FOR_A_CAPITAL = 40  # tenths of a nat, and less than ENOUGH in casing.c
_FOLDS = 10
_LEAST_MIXED = 0.1  # the share of sentences with both kinds of letter, below which case is not used


def _surprise(uses: int, capitalised: int) -> int:
    """At a capital on this word: -log of its chance, less half a nat, as names come in runs."""
    nats = -math.log((capitalised + 0.5) / (uses + 1)) - 0.5
    return min(_MOST_FOR_A_CAPITAL, max(0, round(10 * nats)))


def _is_mixed(tokens: Sequence[str]) -> bool:
    """Whether it has both capitals and small letters, in a script that has them."""
    text = "".join(tokens)
    return text != text.lower() and text != text.upper() and (text.isascii() or has_case(text[:40]))


@dataclass(frozen=True, eq=False)
class Casing(HasNative):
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
            folds.update(set(map(case_key, own)))
        counts: dict[str, tuple[str, int, int]] = {}
        for form, count in forms.most_common():
            usual, uses, capitalised = counts.get(key := case_key(form), (form, 0, 0))
            counts[key] = usual, uses + count, capitalised + count * form[0].isupper()
        known = dict(zip(earlier.words, earlier.surprises.tolist(), strict=True)) if earlier else {}
        whole, shared, known_keys = dict(known), known, set(map(case_key, known))
        for key, (usual, uses, capitalised) in counts.items():
            if key not in known_keys:
                whole[usual] = _surprise(uses, capitalised)
                if folds[key] > 1:
                    shared[usual] = whole[usual]
        return cls._of(whole), cls._of(shared)

    @classmethod
    def _of(cls, surprises: dict[str, int]) -> Self:
        return cls(list(surprises), np.array(list(surprises.values()), np.uint8))

    @cached_property
    def native(self) -> object:
        keys = map(case_key, self.words)
        return _engine.open_casing(self.words, keys, np.ascontiguousarray(self.surprises))

    def to_tree(self) -> Tree:
        return {"words": self.words, "surprises": self.surprises}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        words, surprises = tree["words"], tree["surprises"]
        if not set(map(type, words)) <= {str} or surprises.shape != (len(words),):
            raise ValueError("its usual forms of words do not fit their evidence")
        return cls(list(words), surprises.astype(np.uint8).clip(max=_MOST_FOR_A_CAPITAL))
