"""How a corpus uses its attributes, which decides the weights that each is given."""

from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.design import Design
from crfner.crf.gold import by_gold
from crfner.crf.memory import require_memory
from crfner.crf.weights import Cells

_MOST_LABELS_FOR_A_SET = 8


class Usage(NamedTuple):
    """For each attribute: the labels it is seen with, its uses, and its sum of squared values."""

    seen: Cells
    uses: np.ndarray
    squares: np.ndarray


def _labels_to_learn(sets: np.ndarray) -> np.ndarray:
    """For each set, the labels that its tokens' attributes count as seen with.

    Among entity labels, 0 is outside. A set that allows it may cover most of a corpus, and a weight
    for each of its labels would fill every attribute's row. So it gives label 0 alone, as does any
    wide set. That one weight says how likely an entity is, and attributes that are also seen with
    known labels say which. Other sets give all their labels.
    """
    vague = sets[:, 0] | (sets.sum(axis=1) > _MOST_LABELS_FOR_A_SET)
    return np.where(vague[:, None], np.arange(sets.shape[1]) == 0, sets)


def usage_of(
    design: Design,
    gold: np.ndarray,
    labels: int,
    related: np.ndarray | None = None,
    sets: np.ndarray | None = None,
) -> Usage:
    """With `related` (labels, labels), seeing label g counts as seeing those marked in row g."""
    marked = np.eye(labels, dtype=bool) if related is None else related
    if sets is not None:
        marked = by_gold(marked, _labels_to_learn(sets) @ marked)
    lists = np.sort(np.where(marked, np.arange(labels, dtype=np.int32), -1))[:, ::-1]
    lists = np.ascontiguousarray(lists[:, : marked.sum(axis=1).max()])
    attributes = design.attributes
    require_memory(attributes * (labels // 8 + 16), attributes, labels)
    usage = Usage(
        Cells.none(attributes, labels), np.zeros(attributes, np.int64), np.zeros(attributes)
    )
    _core.count_uses(*design.sparse, (gold, sets), lists, *usage)
    return usage
