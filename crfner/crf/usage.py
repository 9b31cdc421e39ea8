"""How a corpus uses its attributes, which decides the weights that each is given."""

from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.design import Design
from crfner.crf.memory import require_memory
from crfner.crf.weights import Cells


class Usage(NamedTuple):
    """For each attribute: the labels it is seen with, its uses, and its sum of squared values."""

    seen: Cells
    uses: np.ndarray
    squares: np.ndarray


def usage_of(
    design: Design, gold: np.ndarray, labels: int, related: np.ndarray | None = None
) -> Usage:
    """With `related` (labels, labels), seeing label g counts as seeing those marked in row g."""
    marked = np.eye(labels, dtype=bool) if related is None else related
    lists = np.sort(np.where(marked, np.arange(labels, dtype=np.int32), -1))[:, ::-1]
    lists = np.ascontiguousarray(lists[:, : marked.sum(axis=1).max()])
    attributes = design.attributes
    require_memory(attributes * (labels // 8 + 16), attributes, labels)
    usage = Usage(
        Cells.none(attributes, labels), np.zeros(attributes, np.int64), np.zeros(attributes)
    )
    _core.count_uses(*design.sparse, gold, lists, *usage)
    return usage
