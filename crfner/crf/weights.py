"""The weights of attributes for labels, held so that memory does not grow with their product.

A whole row is quickest to use, but with many labels nearly all of a rare attribute's row is waste.
So an attribute has either a whole row or pairs: single weights, each with its label.
"""

from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros, starts_of, stride_for

ROW_BUDGET = 64 * 2**20
"""In bytes. While they fit in this, all attributes have whole rows."""


def rows_in_budget(labels: int) -> int:
    return ROW_BUDGET // (4 * stride_for(labels))


class Cells(NamedTuple):
    """A set of (attribute, label) cells, as one bit for each, packed in row order."""

    attributes: int
    labels: int
    bits: np.ndarray

    @classmethod
    def none(cls, attributes: int, labels: int) -> "Cells":
        return cls(attributes, labels, np.zeros((attributes * labels + 7) // 8, np.uint8))

    @classmethod
    def of(cls, mask: np.ndarray) -> "Cells":
        return cls(len(mask), mask.shape[1], np.packbits(mask))

    def mask(self) -> np.ndarray:
        flat = np.unpackbits(self.bits, count=self.attributes * self.labels).view(bool)
        return flat.reshape(self.attributes, self.labels)

    def union(self, other: "Cells") -> "Cells":
        return self._replace(bits=self.bits | other.bits)

    def counts(self) -> np.ndarray:
        """How many each attribute has."""
        counts = np.empty(self.attributes, np.int32)
        _core.count_cells(self, counts)
        return counts


class Layout(NamedTuple):
    """Where each attribute's weights lie in one vector: `row_count` padded rows, then the pairs.

    Attribute a has row `row_of[a]` or, if that is -1, pair k for label `pair_labels[k]`, with k
    from `pair_offsets[a]` to `pair_offsets[a + 1]`. Without `row_of`, attribute a has row a.
    """

    attributes: int
    labels: int
    row_count: int
    row_of: np.ndarray | None = None
    pair_offsets: np.ndarray = np.zeros(1, np.int32)
    pair_labels: np.ndarray = np.zeros(0, np.uint16)

    @classmethod
    def whole(cls, attributes: int, labels: int) -> "Layout":
        return cls(attributes, labels, attributes)

    @classmethod
    def of(cls, cells: Cells, counts: np.ndarray, owners: np.ndarray) -> "Layout":
        """Whole rows for the `owners`, in that order, and pairs for the other attributes' cells.

        `counts` is `cells.counts()`.
        """
        row_of = np.full(cells.attributes, -1, np.int32)
        row_of[owners] = np.arange(len(owners))
        offsets = starts_of(np.where(row_of < 0, counts, 0))
        labels = np.empty(offsets[-1], np.uint16)
        _core.list_cells(cells, offsets, labels)
        return cls(cells.attributes, cells.labels, len(owners), row_of, offsets, labels)

    @property
    def stride(self) -> int:
        return stride_for(self.labels)

    @property
    def first_pair(self) -> int:
        return self.row_count * self.stride

    @property
    def size(self) -> int:
        return self.first_pair + len(self.pair_labels)

    def zeros(self) -> "StateWeights":
        return StateWeights(self, aligned_zeros(self.size))

    def holding(self, cells: Cells, values: np.ndarray, aligned: int = 0) -> "StateWeights":
        """Weights with one of the values in each cell, and 0 elsewhere. Row `aligned` starts a
        cache line."""
        weights = StateWeights(self, aligned_zeros(self.size, at=aligned * self.stride))
        _core.put_cells(weights, cells, values)
        return weights

    def spread(self, by_attribute: np.ndarray) -> "StateWeights":
        """Weights that give each attribute's one value to all its labels."""
        weights = self.zeros()
        if self.row_of is None:
            weights.whole_rows[:, : self.labels] = by_attribute[:, None]
        else:
            owners = self.row_of >= 0
            weights.whole_rows[self.row_of[owners], : self.labels] = by_attribute[owners, None]
            weights.pairs[:] = by_attribute.repeat(np.diff(self.pair_offsets))
        return weights


class StateWeights(NamedTuple):
    layout: Layout
    values: np.ndarray

    @classmethod
    def whole(cls, rows: np.ndarray, labels: int) -> "StateWeights":
        """A view of a padded row for each attribute."""
        return cls(Layout.whole(len(rows), labels), rows.reshape(-1))

    @classmethod
    def for_tagging(cls, cells: Cells, values: np.ndarray, aligned: int = 0) -> "StateWeights":
        """One value for each cell. Beyond the budget, rows go to those that fill a good part."""
        if cells.attributes <= rows_in_budget(cells.labels):
            return Layout.whole(cells.attributes, cells.labels).holding(cells, values, aligned)
        counts = cells.counts()
        owners = np.flatnonzero(counts >= stride_for(cells.labels) // 2)
        return Layout.of(cells, counts, owners).holding(cells, values)

    @property
    def whole_rows(self) -> np.ndarray:
        return self.values[: self.layout.first_pair].reshape(-1, self.layout.stride)

    @property
    def pairs(self) -> np.ndarray:
        return self.values[self.layout.first_pair :]

    def rows(self, attributes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A new padded row for each of an array of attributes, of any shape; zeros for -1."""
        if isinstance(attributes, slice):
            attributes = np.arange(*attributes.indices(self.layout.attributes))
        ids = np.ascontiguousarray(attributes, np.int32).reshape(-1)
        rows = aligned_zeros(len(ids) + 1, self.layout.stride)
        _core.emissions(np.arange(len(rows), dtype=np.int64), ids, None, (), self, rows)
        return rows[:-1].reshape(*attributes.shape, self.layout.stride)

    def view(self, attributes: slice) -> np.ndarray:
        """The rows themselves of a run of attributes, which must lie side by side."""
        if self.layout.row_of is None:
            return self.whole_rows[attributes]
        rows = self.layout.row_of[attributes]
        assert rows[0] >= 0 and (np.diff(rows) == 1).all()
        return self.whole_rows[rows[0] : rows[-1] + 1]

    def clear(self, attributes: np.ndarray) -> None:
        """Set to 0 the weights of the attributes in a mask."""
        if self.layout.row_of is None:
            self.whole_rows[attributes] = 0
        else:
            self.whole_rows[self.layout.row_of[attributes & (self.layout.row_of >= 0)]] = 0
            self.pairs[attributes.repeat(np.diff(self.layout.pair_offsets))] = 0

    def counts(self) -> np.ndarray:
        """How many weights other than 0 each attribute has."""
        # Over such short rows, `sum` takes twice as long.
        layout, in_rows = self.layout, np.einsum("ij->i", self.whole_rows != 0, dtype=np.int32)
        if layout.row_of is None:
            return in_rows
        in_pairs = np.diff(starts_of(self.pairs != 0)[layout.pair_offsets])
        return in_pairs + np.append(in_rows, np.int32(0))[layout.row_of]

    def nonzero(
        self, chosen: np.ndarray | None = None, labels: int | None = None
    ) -> tuple[Cells, np.ndarray]:
        """The cells whose weights are not 0, and those weights in order.

        With `chosen`, attribute a of the cells is attribute `chosen[a]` here, or none if that is
        -1. The cells may be given more `labels`.
        """
        if chosen is None:
            chosen = np.arange(self.layout.attributes, dtype=np.int32)
            size = int(np.count_nonzero(self.values != 0))
        else:
            size = int(self.counts()[chosen[chosen >= 0]].sum())
        cells = Cells.none(len(chosen), labels or self.layout.labels)
        values = np.empty(size, np.float32)
        _core.take_cells(self, chosen, cells, values)
        return cells, values

    def plus(self, other: "StateWeights", factor: float = 1.0) -> "StateWeights":
        """These and a multiple of others of the same shape, laid out for tagging."""
        mine, theirs = self.nonzero(), other.nonzero()
        cells = mine[0].union(theirs[0])
        total = StateWeights.for_tagging(cells, np.zeros(cells.counts().sum(), np.float32))
        _core.put_cells(total, theirs[0], np.float32(factor) * theirs[1])
        total.values[:] += total.layout.holding(*mine).values
        return total

    def taken(self, chosen: np.ndarray, labels: int | None = None) -> "StateWeights":
        """Renumbered as `nonzero` says, and laid out for tagging."""
        return StateWeights.for_tagging(*self.nonzero(chosen, labels))
