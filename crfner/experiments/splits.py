"""What is trained on and what is scored: held-out parts, folds, and smaller training sets."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError, error_at

CROSS_VALIDATED = "cross-validated"
_PARTS = 10  # each held-out set is one of so many
_LONGEST_RUN, _FEWEST_RUNS = 25, 100
_INCIDENTAL = re.compile(r"^RT\b|@ ?\w+|https?://\S+|\W", re.IGNORECASE)


class Split(NamedTuple):
    train: Sequence[Sentence]
    scored: Mapping[str, Sequence[Sentence]]
    """By name, such as "dev" and "test"."""


def _copies(sentences: Sequence[Sentence]) -> list[list[int]]:
    """The indices of each distinct text. A retweet is a copy, as is anything that differs only in
    case, spacing, punctuation, handles or links."""
    groups: dict[str, list[int]] = {}
    for index, sentence in enumerate(sentences):
        text = sentence.text or " ".join(sentence.tokens)
        groups.setdefault(_INCIDENTAL.sub("", text).casefold() or text, []).append(index)
    return list(groups.values())


def _dealt(count: int) -> list[int]:
    """A part for each of so many neighbours. They go in short runs, and each round of runs gives
    one to every part, in a shuffled order that no pattern in the file can keep step with."""
    run = max(1, min(_LONGEST_RUN, count // _FEWEST_RUNS))
    parts, random = min(_PARTS, count), np.random.default_rng(0)
    rounds = [random.permutation(parts) for _ in range(0, count, run * parts)]
    return np.repeat(rounds, run)[:count].tolist()


def hold_out(corpus: Corpus, names: Sequence[str]) -> dict[str, Corpus]:
    """A tenth of the corpus under each name, and the rest as "train". It is the same every time.

    Single sentences would share their names with their neighbours in training, and one long block
    might be a single topic. So each tenth is short runs from all through the corpus. Copies stay
    together, and sentences with and without entities are dealt apart, so each part gets both.
    """
    groups = _copies(corpus)
    labelled = [group for group in groups if any(corpus[index].spans for index in group)]
    unlabelled = [group for group in groups if not any(corpus[index].spans for index in group)]
    if len(labelled) <= len(names):
        options = " and ".join(f"--{name}" for name in names)
        cause = f"has too few distinct labelled sentences ({len(labelled)}) to hold any out"
        raise error_at(corpus.path, None, f"{cause}; label more, or give {options}")
    chosen: dict[str, list[int]] = {name: [] for name in ("train", *names)}
    for alike in (labelled, unlabelled):
        parts = _dealt(len(alike)) if len(alike) > len(names) else [len(names)] * len(alike)
        for group, part in zip(alike, parts, strict=True):
            chosen[names[part] if part < len(names) else "train"] += group
    return {
        name: corpus.part(sorted(indices), f"the {name} part of {corpus.path}")
        for name, indices in chosen.items()
    }


def fold_splits(sentences: Sequence[Sentence], folds: int) -> list[Split]:
    """Hold out each of `folds` equal runs of the corpus in turn.

    Runs, because neighbours in a document share their names. For the same reason, every copy of
    a sentence goes with the first.
    """
    copies = _copies(sentences)
    fold_of, placed = np.zeros(len(sentences), int), 0
    for indices in copies:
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
