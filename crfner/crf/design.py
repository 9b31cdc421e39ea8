"""An encoded corpus: which attributes each token has."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros, ranges
from crfner.crf.weights import StateWeights

MAX_DENSE_BLOCKS = 64


class DenseBlock(NamedTuple):
    """Token t has the vector `table[rows[t]]` (-1: none), as attributes from `first` on.

    The table is float32, or float16 where it has a row for every token of a corpus.
    """

    first: int
    table: np.ndarray
    rows: np.ndarray

    @property
    def attributes(self) -> slice:
        return slice(self.first, self.first + self.table.shape[1])


def _offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@dataclass(frozen=True)
class Design:
    """Sentence s is tokens `starts[s]` to `starts[s + 1]` (int32). Token t has the attributes
    `ids[offsets[t]:offsets[t + 1]]` (int32, int64), with `values` (float32) or else all 1.
    """

    attributes: int
    starts: np.ndarray
    offsets: np.ndarray
    ids: np.ndarray
    values: np.ndarray | None = None
    blocks: tuple[DenseBlock, ...] = ()

    @property
    def sentences(self) -> int:
        return len(self.starts) - 1

    @property
    def tokens(self) -> int:
        return len(self.offsets) - 1

    @property
    def sparse(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        return self.offsets, self.ids, self.values

    def scores(self, weights: StateWeights) -> np.ndarray:
        """Each token's padded row of scores."""
        scores = aligned_zeros(self.tokens + 1, weights.layout.stride)
        blocks = tuple((*block, weights.rows(block.attributes)) for block in self.blocks)
        _core.emissions(*self.sparse, blocks, weights, scores)
        return scores[:-1]

    def part(self, first: int, last: int) -> "Design":
        """The sentences from `first` up to `last`."""
        begin, end = self.starts[first], self.starts[last]
        return replace(
            self,
            starts=self.starts[first : last + 1] - begin,
            offsets=self.offsets[begin : end + 1],
            blocks=tuple(block._replace(rows=block.rows[begin:end]) for block in self.blocks),
        )

    def parts(self, tokens: int) -> list["Design"]:
        """Runs of whole sentences, each of about so many tokens."""
        cuts = self.starts.searchsorted(np.arange(tokens, self.tokens, tokens)).tolist()
        return [self.part(*ends) for ends in pairwise([0, *dict.fromkeys(cuts), self.sentences])]

    def keeping(self, wanted: np.ndarray) -> "Design":
        """The same corpus with only the attributes in a mask. None is renumbered."""
        kept = wanted[self.ids]
        return replace(
            self,
            offsets=_offsets_of(kept)[self.offsets],
            ids=self.ids[kept],
            values=None if self.values is None else self.values[kept],
            blocks=tuple(block for block in self.blocks if wanted[block.first]),
        )

    def without_blocks(self) -> "Design":
        """The same corpus with its vectors spelled out as valued attributes."""
        if not self.blocks:
            return self
        own = np.diff(self.offsets)
        widths = [(block.rows >= 0) * block.table.shape[1] for block in self.blocks]
        offsets = _offsets_of(own + sum(widths))
        ids, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
        places = ranges(offsets[:-1], own)
        ids[places], values[places] = self.ids, 1 if self.values is None else self.values
        free = offsets[:-1] + own
        for block, width in zip(self.blocks, widths, strict=True):
            present = block.rows >= 0
            places, rows = free[present], block.rows[present]
            for component in range(block.table.shape[1]):
                ids[places + component] = block.first + component
                values[places + component] = block.table[rows, component]
            free = free + width
        return Design(self.attributes, self.starts, offsets, ids, values)
