"""Accessor variety (Feng et al., 2004): a string that many different tokens precede and follow is
likely to be a word. It needs no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.corpus.characters import plain_lower
from crfner.features.pairs import PairTable, shifted
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.sources import TRAINING, source_path
from crfner.features.stream import EDGE, Stream, WordTypes
from crfner.features.views import Coded, Group, View
from crfner.formats.streaming import read_texts
from crfner.lazy import cached_property

LONGEST = 4
_RANKS = tuple(str(rank) for rank in range(32))


def _neighbours(ids: np.ndarray, beside: np.ndarray, count: int) -> np.ndarray:
    """How many different tokens stand beside each string. Every sentence edge counts as another."""
    distinct = PairTable()
    distinct.add(ids, beside)
    at_edges = np.bincount(ids[(ids >= 0) & (beside < 0)], minlength=count)
    return np.bincount(distinct.pairs()[0], minlength=count) + at_edges


@dataclass(frozen=True, eq=False)
class Variety(Resource):
    """Views av2 to av4: floor(log2(min(left, right variety))) of the string that starts here."""

    symbols: list[str]
    tables: list[PairTable]
    ranks: list[np.ndarray]
    """By the ids of each table, and then a 0 for the strings that it lacks."""
    kind = "variety"
    takes_several_sources = True

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        texts: list[Sequence[str]] = []
        for source in spec.sources:
            if source == TRAINING:
                texts += [sentence.tokens for sentence in context.sentences]
            else:
                texts += context.split_many(read_texts(source_path(source, context.notify)))
        return cls.count(texts)

    @classmethod
    def count(cls, sentences: Sequence[Sequence[str]]) -> Self:
        stream = Stream(sentences, WordTypes(), 1)
        known = list(dict.fromkeys(map(plain_lower, stream.types.words[1:])))
        variety = cls(known, [], [])
        ids = symbols = stream.by_type(variety, variety._symbols_of)
        for length in range(2, LONGEST + 1):
            every, last = PairTable(), shifted(symbols, length - 1)
            found = every.add(ids, last)
            left = _neighbours(found, np.roll(symbols, 1), len(every))
            least = np.minimum(left, _neighbours(found, shifted(symbols, length), len(every)))
            # A longer string is preceded by no more tokens than its beginning is.
            kept = left >= 2 if length < LONGEST else least >= 2
            variety.tables.append(PairTable(every.pairs()[:, kept]))
            variety.ranks.append(np.append(np.log2(least[kept]), 0).astype(np.uint8))
            ids = variety.tables[-1].find(ids, last)
        return variety

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.symbols)}

    def _symbols_of(self, words: list[str]) -> np.ndarray:
        return np.array(
            [-1 if w is EDGE else self._numbers.get(plain_lower(w), -1) for w in words], np.int32
        )

    def _ids(self, length: int, stream: Stream) -> np.ndarray:
        symbols = stream.by_type(self, self._symbols_of)
        if length == 1:
            return symbols
        table, last = self.tables[length - 2], shifted(symbols, length - 1)
        return stream.once((self, length), lambda: table.find(self._ids(length - 1, stream), last))

    def _rank(self, length: int, stream: Stream) -> Coded:
        return Coded(self.ranks[length - 2].take(self._ids(length, stream)), _RANKS)

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        return {f"av{n}": partial(self._rank, n) for n in range(2, len(self.tables) + 2)}

    def to_tree(self, used: set[str]) -> Tree:
        tables = [table.pairs() for table in self.tables]
        return {"symbols": self.symbols, "tables": tables, "ranks": self.ranks}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        tables, ranks = [PairTable(pairs) for pairs in tree["tables"]], tree["ranks"]
        for table, own in zip(tables, ranks, strict=True):
            if own.dtype != np.uint8 or own.shape != (len(table) + 1,) or own.max() >= len(_RANKS):
                raise ValueError("accessor varieties do not fit their strings")
        return cls(tree["symbols"], tables, ranks)
