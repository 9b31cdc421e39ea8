"""The weights that a word brings to the tokens around it, summed when the word is first met.

Affixes, shapes, clusters and vectors then cost nothing more for each token.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.features import _scorer
from crfner.features.handcrafted import BuiltInView, Rule, lower
from crfner.features.space import FeatureSpace, Reading, reading_table
from crfner.features.stream import EDGE, WordTypes
from crfner.features.views import Values, WordView

_WORDS_AT_ONCE = 512  # so that their values are still in the processor's cache when looked up


class VectorReading(NamedTuple):
    view: str
    offset: int
    first: int
    """The attribute of the first component."""
    weights: np.ndarray
    """A row for each component."""


@lru_cache(128)
def _owners(words: int, each: int, row: int) -> np.ndarray:
    """Where the words have `each` rows, the word whose vector counts in each of those, or -1."""
    owners = np.full(words * each, -1, np.int32)
    owners[row::each] = np.arange(words)
    return owners


class WordScorer:
    """Scores words by templates that each read one view of a word.

    A word gets a row of scores for each of `offsets`, which counts for the token that has the word
    so far away. It also gets its key in each of the `keyed` views, for other templates to use.
    """

    def __init__(
        self,
        space: FeatureSpace,
        weights: StateWeights,
        readings: Sequence[tuple[str, Reading]],
        vectors: Sequence[VectorReading],
        keyed: list[str],
    ) -> None:
        self._space, self.weights, self.keyed = space, weights, keyed
        self.offsets = sorted({0, *(r.offset for _, r in readings), *(v.offset for v in vectors)})
        self._names = list(dict.fromkeys([*keyed, *(name for name, _ in readings)]))
        table = reading_table(
            [
                (self._names.index(name), self.offsets.index(offset), slots, first)
                for name, (offset, slots, first) in sorted(readings, key=lambda r: r[1].offset)
            ]
        )
        self._vectors = vectors
        rules = [self._rule(name) for name in self._names]
        self._in_python = [index for index, rule in enumerate(rules) if rule is None]
        vocabularies = [space.vocabularies.get(name, {}) for name in self._names]
        views = tuple(zip(rules, vocabularies, strict=True))
        self._scorer = _scorer.open_words(views, lower, table, len(self.offsets), weights)

    def _rule(self, name: str) -> Rule | None:
        """None for a view whose values must pass through Python, to be worked out or checked."""
        view = self._space.views[name]
        if not isinstance(view, BuiltInView) or (name in self.keyed and view.gives_lists):
            return None
        return view.rule

    def _described(self, name: str, words: list[str]) -> Values:
        view = self._space.views[name]
        assert isinstance(view, WordView)
        return view.describe(words)

    def _strings(self, name: str, words: list[str]) -> Values:
        """Values of the wrong kind are refused, as they are in training."""
        values = self._described(name, words)
        if isinstance(values, np.ndarray) or (name in self.keyed and list in map(type, values)):
            self._space.single(name, self._space.numbered(name, values))
        return values

    def _dense_blocks(self, words: list[str]) -> tuple[Any, ...]:
        names, each = dict.fromkeys(v.view for v in self._vectors), len(self.offsets)
        tables = {name: self._space.numbered(name, self._described(name, words)) for name in names}
        return tuple(
            (first, tables[name], _owners(len(words), each, self.offsets.index(offset)), weights)
            for name, offset, first, weights in self._vectors
        )

    def fill(self, words: list[str], rows: np.ndarray, keys: np.ndarray) -> None:
        """Write the words' rows and keys. `words` may be just the edge. The last row is spare."""
        edge = words[0] is EDGE
        values: list[Any] = [words if edge else None] * len(self._names)
        for index in () if edge else self._in_python:
            values[index] = self._strings(self._names[index], words)
        dense = () if edge or not self._vectors else self._dense_blocks(words)
        _scorer.fill_words(self._scorer, tuple(words), values, dense, rows, keys)

    def rows(self, words: list[str]) -> np.ndarray:
        """Each word's rows side by side. The first word may be the edge."""
        each = len(self.offsets)
        rows = aligned_zeros(len(words) * each + 1, self.weights.layout.stride)
        keys = np.empty((len(words), len(self.keyed)), np.int32)
        for first, last in pairwise([0, *range(1, len(words), _WORDS_AT_ONCE), len(words)]):
            self.fill(words[first:last], rows[first * each : last * each + 1], keys[first:last])
        return rows[:-1].reshape(len(words), -1)


class WordCache(WordTypes):
    """Word types with their rows and keys. Memory for `room` of them is touched only when used."""

    def __init__(self, scorer: WordScorer, room: int) -> None:
        super().__init__()
        self._scorer, self._filled = scorer, 0
        self._allocate(room)

    def _allocate(self, room: int) -> None:
        scorer = self._scorer
        self._rows = aligned_zeros(room * len(scorer.offsets) + 1, scorer.weights.layout.stride)
        self._keys = np.zeros((room, len(scorer.keyed)), np.int32)

    def rows_and_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Of all the types so far. Type w's rows are those from `w * len(offsets)` on."""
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
            return self._rows, self._keys
