"""A feature space and its weights, arranged to score tokens without listing their attributes.

What depends on one word's text comes from a cache of rows (word_rows.py). Every other template has
a key at each place, such as the id of a pair of words, and reads the model's own weights by that
key. Nothing is copied from the model, so a fresh one starts at once and takes no more memory.
"""

import os
import weakref
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.errors import CrfnerError
from crfner.features import _scorer
from crfner.features.repeats import other_occurrences
from crfner.features.space import Block, FeatureSpace, Reading, reading_table
from crfner.features.stream import Stream
from crfner.features.templates import Pattern
from crfner.features.views import WordView
from crfner.features.word_rows import VectorReading, WordCache, WordScorer

# The word types' cache starts afresh at this size, so that memory stays flat on any input.
_CACHE_BYTES = 96 * 2**20
_BYTES_PER_WORD = 200
_Join = tuple[np.ndarray, int, int, int]
"""A table of pairs, the rows of keys that it joins, and how far on the second is read."""


def _divided(
    blocks: list[Block], of_words: list[str]
) -> tuple[list[tuple[str, Reading]], list[tuple[Pattern, Reading]]]:
    """The readings that are summed into words' rows, and those that are made by key.

    A row that would sum just one reading saves nothing, if conjunctions need its key anyway.
    """
    readings = [(b.template.pattern, reading) for b in blocks for reading in b.readings()]
    joined = {name for pattern, _ in readings if len(pattern) > 1 for name, _ in pattern}
    single = {((name, 0),) for name in of_words}
    at_offset = Counter(reading.offset for pattern, reading in readings if pattern in single)
    by_word, by_key = [], []
    for pattern, reading in readings:
        name = pattern[0][0]
        if pattern in single and (at_offset[reading.offset] > 1 or name not in joined):
            by_word.append((name, reading))
        else:
            by_key.append((pattern, reading))
    return by_word, by_key


class _Arranged(NamedTuple):
    words: WordScorer
    vectors: list[VectorReading]
    """Those that depend on more than a token's own text."""
    places: object
    """The joins and readings, as csrc/place_scores.h holds them."""


class ScoredStream(Stream):
    """With what `CompiledFeatures` has worked out along it, for any further weights to read."""

    types: WordCache
    keys: np.ndarray
    """A row for each view that is read by key, and then one for each step of each conjunction."""
    further: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """Where a view gives several strings: the keys of each after the first, with its readings."""


class CompiledFeatures:
    """`other` weights of the same attributes and labels are for `other_scores`."""

    def __init__(
        self, space: FeatureSpace, weights: StateWeights, other: StateWeights | None = None
    ) -> None:
        self._space, self._stride = space, weights.layout.stride
        of_words = [name for name, view in space.views.items() if isinstance(view, WordView)]
        blocks = [block for block in space.blocks() if not block.template.elsewhere]
        elsewhere = [
            (block.template.pattern, reading)
            for block in space.blocks()
            if block.template.elsewhere
            for reading in block.readings()
        ]
        by_word, by_key = _divided(blocks, of_words)
        views = dict.fromkeys(name for pattern, _ in by_key + elsewhere for name, _ in pattern)
        keyed = [name for name in views if name in of_words]
        self._place_views = dict(
            zip((name for name in views if name not in of_words), count(len(keyed)))
        )
        joins, planned = self._plan_keys([*keyed, *self._place_views], by_key + elsewhere)
        self._readings, self._elsewhere = planned[: len(by_key)], planned[len(by_key) :]
        self._key_rows = len(views) + len(joins)

        def arranged(weights: StateWeights) -> _Arranged:
            vectors = [
                VectorReading(b.view, offset, first, weights.rows(slice(first, first + b.keys)))
                for b in blocks
                for offset, first in b.vector_readings()
            ]
            word_vectors = [each for each in vectors if each.view in of_words]
            words = WordScorer(space, weights, by_word, word_vectors, keyed)
            rows = [(0, at, len(words.offsets), row) for row, at in enumerate(words.offsets)]
            places = _scorer.open_places(
                len(views), joins, reading_table(rows), self._readings, weights
            )
            return _Arranged(words, [each for each in vectors if each.view not in of_words], places)

        self._own, self._other = arranged(weights), other and arranged(other)
        self._words = self._own.words
        offsets = self._words.offsets
        self._type_bytes = 4 * self._stride * len(offsets) * (2 if other else 1) + _BYTES_PER_WORD
        self._fixed_tables: dict[str, np.ndarray] = {}
        self.forget()
        _IN_USE.add(self)

    def _plan_keys(
        self, views: list[str], readings: list[tuple[Pattern, Reading]]
    ) -> tuple[tuple[_Join, ...], np.ndarray]:
        """The joins that fill the rows of a stream's `keys` after the views', and the readings."""
        rows: dict[Pattern, int] = {}
        joins = []
        self._joined: set[str] = set()
        for pattern in dict.fromkeys(pattern for pattern, _ in readings):
            left = views.index(pattern[0][0])
            tables = self._space.conjunctions.get(pattern, ())
            for table, (name, distance) in zip(tables, pattern[1:], strict=True):
                joins.append((table.slots, left, views.index(name), distance))
                left = len(views) + len(joins) - 1
                self._joined |= {pattern[0][0], name}
            rows[pattern] = left
        return tuple(joins), reading_table([(rows[pattern], *each) for pattern, each in readings])

    def _new_cache(self) -> WordCache:
        return WordCache(self._words, 5 * _CACHE_BYTES // (4 * self._type_bytes) + 1)

    def forget(self) -> None:
        """Empty the cache of word types."""
        self._types = self._new_cache()

    def _after_fork(self) -> None:
        """A thread that was filling the cache is gone in the child, and will never unlock it."""
        if self._types.lock.acquire(blocking=False):
            self._types.lock.release()
        else:
            self.forget()

    def stream(
        self,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Sequence[Sequence[str]]] = (),
        documents: np.ndarray | None = None,
    ) -> ScoredStream:
        types, space = self._types, self._space
        if len(types.words) * self._type_bytes + types.characters > _CACHE_BYTES:
            self.forget()
        return ScoredStream(sentences, self._types, space.gap, columns, space.casing, (), documents)

    def scores(self, stream: ScoredStream) -> np.ndarray:
        """A padded row of scores for each token of a stream from `self.stream`."""
        try:
            return self._scores(stream)
        except CrfnerError:
            # The cache may hold a word that a user's group fails on, brought by this call or by
            # another thread's. It must not fail the sentences that lack it, now or later.
            self.forget()
            space, types = self._space, self._new_cache()
            own = ScoredStream(
                stream.given, types, space.gap, stream.columns, space.casing, (), stream.documents
            )
            if len(types.words) == len(stream.types.words):
                raise
        scores = self._scores(own)
        vars(stream).update(vars(own))  # for `other_scores`
        return scores

    def _scores(self, stream: ScoredStream) -> np.ndarray:
        word_rows, word_keys = stream.types.rows_and_keys()
        stream.keys = np.empty((self._key_rows, stream.size), np.int32)
        if self._place_views:
            self._fill_place_keys(stream)
        scores = self._summed(self._own, word_rows, word_keys, stream, stream.positions)
        if stream.documents is not None:
            self._add_from_elsewhere(self._words.weights, stream, slice(None), scores)
        return scores

    def other_scores(self, stream: ScoredStream, tokens: np.ndarray) -> np.ndarray:
        """Those of some tokens of a stream that has been scored. No view is asked again."""
        assert self._other is not None
        words = self._other.words
        word_rows = stream.types.tabulated(words, words.rows)
        scores = self._summed(self._other, word_rows, None, stream, stream.positions[tokens])
        if stream.documents is not None:
            self._add_from_elsewhere(words.weights, stream, tokens, scores)
        return scores

    def _coded(self, name: str, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """The codes along the stream of a view that is not of words, and the codes' numbers."""
        codes, values = stream.once((self, name), lambda: self._space.views[name](stream))
        if not isinstance(values, tuple):  # a tuple is a view's fixed list of values
            return codes, self._space.numbered(name, values)
        if name not in self._fixed_tables:
            self._fixed_tables[name] = self._space.numbered(name, values)
        return codes, self._fixed_tables[name]

    def _vector_scores(self, by: _Arranged, stream: Stream, positions: np.ndarray) -> np.ndarray:
        names = dict.fromkeys(name for name, *_ in by.vectors)
        coded = {name: self._coded(name, stream) for name in names}
        blocks = tuple(
            (first, coded[name][1], coded[name][0].take(positions + offset), weights)
            for name, offset, first, weights in by.vectors
        )
        scores = aligned_zeros(len(positions) + 1, self._stride)
        no_attributes = np.zeros(len(scores), np.int64), np.zeros(0, np.int32), None
        _core.emissions(*no_attributes, blocks, by.words.weights, scores)
        return scores[:-1]

    def _fill_place_keys(self, stream: ScoredStream) -> None:
        for name, row in self._place_views.items():
            codes, numbers = self._coded(name, stream)
            first = self._space.single(name, numbers) if name in self._joined else numbers[:, 0]
            stream.keys[row] = first.take(codes)
            for further in numbers.T[1:]:
                own = self._readings[self._readings[:, 0] == row]
                own[:, 0] = 0
                stream.further += ((further.take(codes), own),)

    def _summed(
        self,
        by: _Arranged,
        word_rows: np.ndarray,
        word_keys: np.ndarray | None,
        stream: ScoredStream,
        positions: np.ndarray,
    ) -> np.ndarray:
        """With `word_keys`, this also fills the rest of the stream's keys."""
        if by.vectors:
            scores = self._vector_scores(by, stream, positions)
        else:
            scores = aligned_zeros(len(positions), self._stride)
        keys, further = stream.keys, stream.further
        _scorer.add_scores(
            by.places, stream.padded, positions, word_rows, word_keys, keys, further, scores
        )
        return scores

    def _add_from_elsewhere(
        self,
        weights: StateWeights,
        stream: ScoredStream,
        tokens: np.ndarray | slice,
        scores: np.ndarray,
    ) -> None:
        """Each token's readings are summed once, into a row that its other occurrences add."""
        if not len(self._elsewhere):
            return
        rows = aligned_zeros(len(stream.positions), self._stride)
        _core.add_readings(stream.positions, stream.keys, self._elsewhere, weights, rows)
        others = other_occurrences(stream)
        each = reading_table([(row, 0, 1, 0) for row in range(len(others))])
        places = np.arange(len(rows), dtype=np.int32)[tokens]
        _core.add_readings(
            places, others, each, StateWeights.whole(rows, weights.layout.labels), scores
        )


_IN_USE: weakref.WeakSet[CompiledFeatures] = weakref.WeakSet()


def _after_fork() -> None:
    for features in _IN_USE:
        features._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
