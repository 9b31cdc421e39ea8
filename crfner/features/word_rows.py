"""The weights that a word brings to the tokens around it, summed when the word is first met.

Affixes, shapes, clusters and vectors then cost nothing more for each token.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.features import _lookup
from crfner.features.batch import EDGE, WordTypes
from crfner.features.handcrafted import BuiltInView, describe_together
from crfner.features.space import Block, FeatureSpace, reading_table
from crfner.features.views import Values, WordView

_WORDS_AT_ONCE = 512  # so that their values are still in the processor's cache when looked up


class WordScorer:
    """Scores words by the `blocks`, whose templates each read one view of a word.

    A word gets a row of scores for each of `offsets`, which counts for the token that has the word
    so far away. It also gets its key in each of the `joined` views, for conjunctions to use.
    """

    def __init__(
        self, space: FeatureSpace, weights: StateWeights, blocks: Sequence[Block], joined: list[str]
    ) -> None:
        self._space, self.weights, self.joined = space, weights, joined
        self.offsets = sorted({0, *(offset for b in blocks for offset in b.template.offsets)})
        sparse = [block for block in blocks if not block.is_vector]
        names = list(dict.fromkeys([*joined, *(block.view for block in sparse)]))
        self._vocabularies = tuple(space.vocabularies.get(name, {}) for name in names)
        readings = [
            (names.index(block.view), self.offsets.index(offset), slots, first)
            for block in sparse
            for offset, slots, first in block.readings()
        ]
        self._readings = reading_table(sorted(readings, key=lambda reading: reading[1]))

        views = {name: space.views[name] for name in names}
        built_in = {name: view for name, view in views.items() if isinstance(view, BuiltInView)}
        self._rules = tuple(view.rule for view in built_in.values())
        self._others = [(i, name) for i, name in enumerate(names) if name not in built_in]
        self._to_check = [
            (index, name)
            for index, name in enumerate(joined)
            if name not in built_in or name.startswith(("humps", "grams"))
        ]
        self._vectors: dict[str, list[tuple[int, int, np.ndarray]]] = {}
        for block in blocks:
            for offset, first in block.vector_readings():
                own = weights.rows(slice(first, first + block.keys))
                row = self.offsets.index(offset)
                self._vectors.setdefault(block.view, []).append((row, first, own))

    def _described(self, name: str, words: list[str]) -> Values:
        view = self._space.views[name]
        assert isinstance(view, WordView)
        return view.describe(words)

    def _strings(self, words: list[str]) -> list[list[Any]]:
        """Each view's values. Those of the wrong kind are refused, as they are in training."""
        values = describe_together(self._rules, words)
        for index, name in self._others:
            own = self._described(name, words)
            if isinstance(own, np.ndarray):
                self._space.numbered(name, own)
            values.insert(index, list(own))
        for index, name in self._to_check:
            if list in map(type, values[index]):
                self._space.single(name, self._space.numbered(name, values[index]))
        return values

    def _dense_blocks(self, words: list[str]) -> tuple[Any, ...]:
        blocks = []
        for name, readings in self._vectors.items():
            vectors = self._space.numbered(name, self._described(name, words))
            for row, first, weights in readings:
                owners = np.full(len(words) * len(self.offsets), -1, np.int32)
                owners[row :: len(self.offsets)] = np.arange(len(words))
                blocks.append((first, vectors, owners, weights))
        return tuple(blocks)

    def fill(self, words: list[str], rows: np.ndarray, keys: np.ndarray) -> None:
        """Write the words' rows and keys. `words` may be just the edge. The last row is spare."""
        edge = words[0] is EDGE
        values = [[EDGE] for _ in self._vocabularies] if edge else self._strings(words)
        offsets = np.empty(len(rows), np.int64)
        shape = len(words), len(self.offsets)
        ids = _lookup.word_attributes(
            tuple(values), self._vocabularies, self._readings, *shape, offsets, keys
        )
        dense = () if edge or not self._vectors else self._dense_blocks(words)
        _core.emissions(offsets, np.frombuffer(ids, np.int32), None, dense, self.weights, rows)


class WordCache(WordTypes):
    """Word types with their rows and keys. Memory for `room` of them is touched only when used."""

    def __init__(self, scorer: WordScorer, room: int) -> None:
        super().__init__()
        self._scorer, self._filled = scorer, 0
        self._allocate(room)

    def _allocate(self, room: int) -> None:
        scorer, layout = self._scorer, self._scorer.weights.layout
        self._rows = aligned_zeros(room * len(scorer.offsets) + 1, layout.stride)
        self._keys = np.zeros((room, len(scorer.joined)), np.int32)
        self._tables_now = StateWeights.whole(self._rows, layout.labels), self._keys

    def rows_and_keys(self) -> tuple[StateWeights, np.ndarray]:
        """Of all the types so far. Type w's rows are the weights from `w * len(offsets)` on."""
        with self.lock:
            count, each = len(self.words), len(self._scorer.offsets)
            if count > len(self._keys):
                rows, keys, done = self._rows, self._keys, self._filled
                self._allocate(2 * count)
                self._rows[: done * each], self._keys[:done] = rows[: done * each], keys[:done]
            while (first := self._filled) < count:
                last = min(count, first + _WORDS_AT_ONCE) if first else 1
                rows = self._rows[first * each : last * each + 1]
                self._scorer.fill(self.words[first:last], rows, self._keys[first:last])
                self._filled = last
            return self._tables_now
