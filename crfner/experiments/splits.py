"""What a study trains on and what it scores: given sets, folds, and smaller training sets."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError

CROSS_VALIDATED = "cross-validated"


class Split(NamedTuple):
    train: Sequence[Sentence]
    scored: Mapping[str, Sequence[Sentence]]
    """By name, such as "dev" and "test"."""


def fold_splits(sentences: Sequence[Sentence], folds: int) -> list[Split]:
    """Hold out each of `folds` equal runs of the corpus in turn.

    Runs, because neighbours in a document share their names. For the same reason, every copy of
    a sentence goes with the first.
    """
    copies: dict[tuple[str, ...], list[int]] = {}
    for index, sentence in enumerate(sentences):
        copies.setdefault(tuple(sentence.tokens), []).append(index)
    fold_of, placed = np.zeros(len(sentences), int), 0
    for indices in copies.values():
        fold_of[indices] = placed * folds // len(sentences)
        placed += len(indices)
    if folds < 2 or len(set(fold_of.tolist())) < folds:
        raise CrfnerError(
            f"{len(copies):,} distinct sentences cannot fill {folds} folds; use fewer, or a dev set"
        )

    def chosen(mask: np.ndarray) -> list[Sentence]:
        return [sentences[index] for index in np.flatnonzero(mask).tolist()]

    return [
        Split(chosen(fold_of != fold), {CROSS_VALIDATED: chosen(fold_of == fold)})
        for fold in range(folds)
    ]


def subsample(sentences: Sequence[Sentence], share: float, seed: int) -> list[Sentence]:
    """That share of the sentences with entities, and of the rest. Larger shares hold smaller."""
    order = np.random.default_rng(seed).permutation(len(sentences)).tolist()
    kept: list[int] = []
    for labelled in (True, False):
        alike = [index for index in order if bool(sentences[index].spans) == labelled]
        kept += alike[: math.ceil(share * len(alike))]
    return [sentences[index] for index in sorted(kept)]
