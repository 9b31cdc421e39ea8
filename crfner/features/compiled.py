"""A feature space and its weights, rearranged to score tokens without listing their attributes.

Everything that depends on one token's text is summed into a row for each (word type, offset), the
first time that the word is met. Affixes, shapes, clusters and vectors then cost nothing more for
each token, and a conjunction costs one look-up for all of its offsets.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.errors import CrfnerError
from crfner.features.batch import Batch, WordTypes
from crfner.features.space import FeatureSpace
from crfner.features.templates import Pattern
from crfner.features.views import WordView

# The word types' cache starts afresh at this size, so that memory stays flat on any input.
_CACHE_BYTES = 96 * 2**20
_BYTES_PER_WORD = 200


class _Window(NamedTuple):
    offsets: np.ndarray
    table: np.ndarray
    """(key, offset, label), and then a key of zeros, which is what the number -1 finds."""


class CompiledFeatures:
    def __init__(self, space: FeatureSpace, weights: StateWeights) -> None:
        self._space, self._stride = space, weights.layout.stride
        windows = self._windows(weights)
        self._by_word = {
            pattern[0][0]: window
            for pattern, window in windows.items()
            if len(pattern) == 1 and isinstance(space.views[pattern[0][0]], WordView)
        }
        self._by_place = {
            pattern: window
            for pattern, window in windows.items()
            if len(pattern) > 1 or pattern[0][0] not in self._by_word
        }
        offsets = {offset for window in self._by_word.values() for offset in window.offsets}
        self._word_offsets = np.array(sorted(offsets | {0}), np.int32)
        self._type_bytes = 4 * self._stride * len(self._word_offsets) + _BYTES_PER_WORD
        self._fixed_tables: dict[str, np.ndarray] = {}
        self.forget()

    def forget(self) -> None:
        """Empty the cache of word types."""
        self._types = WordTypes()

    def _windows(self, weights: StateWeights) -> dict[Pattern, _Window]:
        """The templates of each pattern summed into one, with bags spelled out by offset."""
        blocks, windows = self._space.blocks(), {}
        for pattern in dict.fromkeys(block.template.pattern for block in blocks):
            own = [block for block in blocks if block.template.pattern == pattern]
            offsets = sorted({offset for block in own for offset in block.template.offsets})
            table = aligned_zeros(own[0].keys + 1, len(offsets), self._stride)
            for block in own:
                for index, offset in enumerate(block.template.offsets):
                    slot = 0 if block.template.pooled else index
                    table[:-1, offsets.index(offset)] += weights.rows(block.attributes()[:, slot])
            windows[pattern] = _Window(np.array(offsets, np.int32), table)
        return windows

    def _numbers(self, name: str, words: list[str]) -> np.ndarray:
        view = self._space.views[name]
        assert isinstance(view, WordView)
        return self._space.numbered(name, view.values_for(words))

    def _single_numbers(self, name: str, words: list[str]) -> np.ndarray:
        return self._space.single(name, self._numbers(name, words))

    def _summed(self, name: str, numbers: np.ndarray, table: np.ndarray) -> np.ndarray:
        """(value, offset, label): the weights that each of a view's values brings."""
        if name in self._space.dimensions:
            # Summed in double precision, so that the order that BLAS picks leaves no trace.
            return np.tensordot(numbers.astype(np.float64), table[:-1], 1).astype(np.float32)
        total = table.take(numbers[:, 0], 0)
        for column in numbers.T[1:]:
            present = np.flatnonzero(column >= 0)
            total[present] += table.take(column[present], 0)
        return total

    def _word_rows(self, words: list[str]) -> np.ndarray:
        rows = np.zeros((len(words), len(self._word_offsets), self._stride), np.float32)
        for name, (offsets, table) in self._by_word.items():
            own = self._summed(name, self._numbers(name, words), table)
            for slot, place in enumerate(self._word_offsets.searchsorted(offsets).tolist()):
                rows[:, place] += own[:, slot]
        return rows

    def _coded(self, name: str, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The codes along the stream of a view that is not of words, and the codes' numbers."""

        def work() -> tuple[np.ndarray, np.ndarray]:
            codes, values = self._space.views[name](batch)
            if not isinstance(values, tuple):  # a tuple is a view's fixed list of values
                return codes, self._space.numbered(name, values)
            if name not in self._fixed_tables:
                self._fixed_tables[name] = self._space.numbered(name, values)
            return codes, self._fixed_tables[name]

        return batch.once((name, "coded"), work)

    def _stream(self, name: str, batch: Batch) -> np.ndarray:
        """The number of a view's one value at each place."""
        if isinstance(self._space.views[name], WordView):
            return batch.by_type(name, partial(self._single_numbers, name))
        codes, table = self._coded(name, batch)
        return batch.once(name, lambda: self._space.single(name, table).take(codes))

    def batch(
        self, sentences: Sequence[Sequence[str]], columns: Sequence[Sequence[Sequence[str]]] = ()
    ) -> Batch:
        types = self._types
        if len(types.words) * self._type_bytes + types.characters > _CACHE_BYTES:
            self.forget()
        return Batch(sentences, self._types, self._space.gap, columns)

    def scores(self, batch: Batch) -> np.ndarray:
        """A padded row of scores for each token."""
        try:
            return self._scores(batch)
        except CrfnerError:
            # The cache may hold a word that a user's group fails on, brought by this call or by
            # another thread's. It must not fail the sentences that lack it, now or later.
            self.forget()
            own = Batch(batch.sentences, WordTypes(), self._space.gap, batch.columns)
            if len(own.types.words) == len(batch.types.words):
                raise
        return self._scores(own)

    def _scores(self, batch: Batch) -> np.ndarray:
        positions = batch.positions
        scores = aligned_zeros(len(positions), self._stride)
        word_rows = batch.types.tabulated(self, self._word_rows)
        _core.add_windows(scores, positions, batch.stream, word_rows, self._word_offsets)
        for pattern, (offsets, table) in self._by_place.items():
            name = pattern[0][0]
            if len(pattern) > 1:
                streams = [self._stream(view, batch) for view, _ in pattern]
                keys = self._space.joined(pattern, streams)
            else:
                codes, numbers = self._coded(name, batch)
                if name in self._space.dimensions or numbers.shape[1] > 1:
                    summed = self._summed(name, numbers, table)
                    keys, table = codes, np.concatenate([summed, table[-1:]])
                else:
                    keys = self._stream(name, batch)
            _core.add_windows(scores, positions, keys, table, offsets)
        return scores
