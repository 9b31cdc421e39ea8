"""The views that the engine cannot work out: a user's groups, an encoder, a corpus's columns.

It calls this for each run of sentences. What those views add to the scores goes to the same decoder
as all the rest, and their keys go into the same conjunctions.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.features.space import Block, FeatureSpace, reading_table
from crfner.features.stream import EngineStream, Stream, WordTypes
from crfner.features.views import WordView


class Extras(NamedTuple):
    keys: list[np.ndarray | None]
    """For each of the engine's rows of keys; None where it fills the row itself."""
    scores: list[np.ndarray]
    """For each set of weights, a row for each token."""


class ExtraViews:
    """`blocks` each read one such view. `keyed` names the view of each row of keys to fill."""

    def __init__(
        self,
        space: FeatureSpace,
        blocks: Sequence[Block],
        keyed: Sequence[str | None],
        layers: Sequence[StateWeights],
    ) -> None:
        self._space, self._keyed, self._layers = space, keyed, layers
        self._blocks: dict[str, list[Block]] = {name: [] for name in keyed if name}
        for block in blocks:
            self._blocks.setdefault(block.view, []).append(block)
        self._offsets = {
            name: sorted({0, *(offset for block in own for offset in block.template.offsets)})
            for name, own in self._blocks.items()
            if isinstance(space.views[name], WordView)
        }
        self.rows_per_word = sum(map(len, self._offsets.values()))
        self._vector_weights = {
            (layer, first): weights.rows(slice(first, first + block.keys))
            for layer, weights in enumerate(layers)
            for block in blocks
            for _, first in block.vector_readings()
        }
        self._fixed_tables: dict[str, np.ndarray] = {}

    def __call__(
        self,
        kept: dict[str, Any],
        columns: Sequence[Sequence[Sequence[str]]],
        first: int,
        arrays: Sequence[bytearray],
        documents: bytearray | None,
    ) -> Extras:
        """`kept` lasts as long as the engine's word types. The run starts at sentence `first`."""
        if "words" not in kept:
            kept["words"] = WordTypes(kept["types"])
        numbers = None if documents is None else np.frombuffer(documents, np.int32)
        stream = EngineStream(arrays, kept["words"], (), numbers)
        if columns:
            stream.columns = columns[first : first + len(stream.starts) - 1]
        stride = self._layers[0].layout.stride
        scores = [aligned_zeros(len(stream.positions), stride) for _ in self._layers]
        keys = {}
        for name in self._blocks:
            read = self._read_words if name in self._offsets else self._read_places
            keys[name] = read(name, stream, scores)
        return Extras([keys[name] if name else None for name in self._keyed], scores)

    def _add(
        self,
        name: str,
        table: np.ndarray,
        codes: dict[int, np.ndarray],
        layer: int,
        out: np.ndarray,
    ) -> None:
        """A row of `out` gains the weights of `table[codes[offset][row]]`, at each given offset."""
        weights, places = self._layers[layer], np.arange(len(out), dtype=np.int32)
        for block in self._blocks[name]:
            for offset, slots, first in block.readings():
                if offset in codes:
                    keys = np.ascontiguousarray(table.take(codes[offset], 0).T)
                    each = reading_table([(row, 0, slots, first) for row in range(len(keys))])
                    _core.add_readings(places, keys, each, weights, out)
            if dense := tuple(
                (first, table, codes[offset], self._vector_weights[layer, first])
                for offset, first in block.vector_readings()
                if offset in codes
            ):
                products = aligned_zeros(len(out) + 1, out.shape[1])
                no_attributes = np.zeros(len(products), np.int64), places[:0], None
                _core.emissions(*no_attributes, dense, weights, products)
                out += products[:-1]

    def _read_places(self, name: str, stream: Stream, scores: list[np.ndarray]) -> Any:
        codes, values = self._space.views[name](stream)
        if not isinstance(values, tuple):
            table = self._space.numbered(name, values)
        elif (table := self._fixed_tables.get(name)) is None:  # type: ignore[assignment]
            # A tuple is a view's fixed list of values.
            table = self._fixed_tables[name] = self._space.numbered(name, values)
        offsets = {offset for block in self._blocks[name] for offset in block.template.offsets}
        read = {at: codes.take(stream.positions + at).astype(np.int32) for at in offsets}
        for layer, own in enumerate(scores if len(stream.positions) else ()):
            self._add(name, table, read, layer, own)
        return self._space.single(name, table).take(codes) if name in self._keyed else None

    def _word_rows(self, name: str, types: WordTypes, words: list[str]) -> np.ndarray:
        """Shape (words, sets of weights, offsets, stride). Their keys are tabulated too."""
        view, offsets = self._space.views[name], self._offsets[name]
        assert isinstance(view, WordView)
        table = self._space.numbered(name, view.values_for(words))
        if name in self._keyed:
            types.tabulated((name, "keys"), lambda _: self._space.single(name, table))
        shape = len(self._layers), len(offsets), len(words), self._layers[0].layout.stride
        rows, codes = np.zeros(shape, np.float32), np.arange(len(words), dtype=np.int32)
        for layer, index in np.ndindex(shape[:2]):
            self._add(name, table, {offsets[index]: codes}, layer, rows[layer, index])
        return rows.transpose(2, 0, 1, 3)

    def _read_words(self, name: str, stream: Stream, scores: list[np.ndarray]) -> Any:
        """A view of one word is asked about each word once."""
        types, offsets = stream.types, self._offsets[name]
        rows = types.tabulated(name, partial(self._word_rows, name, types))
        flat = StateWeights.whole(rows.reshape(-1, rows.shape[-1]), self._layers[0].layout.labels)
        slots = len(scores) * len(offsets)
        for layer, own in enumerate(scores):
            first = layer * len(offsets)
            each = reading_table([(0, at, slots, first + row) for row, at in enumerate(offsets)])
            _core.add_readings(stream.positions, stream.padded, each, flat, own)
        if name not in self._keyed:
            return None
        return types.table((name, "keys")).take(stream.padded)
