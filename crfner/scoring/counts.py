"""Exact-match counts, kept for each sentence so that any subset or resample can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crfner.corpus.sentence import Span


class Score(NamedTuple):
    gold: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.gold + self.predicted) if self.correct else 0.0

    def to_json(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **self._asdict()}


@dataclass(frozen=True)
class Counts:
    types: tuple[str, ...]
    table: np.ndarray
    """Shape (sentences, types, 3): gold, predicted, correct."""

    @property
    def micro(self) -> Score:
        return Score(*self.table.sum(axis=(0, 1)).tolist())

    @property
    def by_type(self) -> dict[str, Score]:
        totals = self.table.sum(axis=0).tolist()
        return {name: Score(*row) for name, row in zip(self.types, totals, strict=True)}

    def select(self, sentences: np.ndarray) -> "Counts":
        """The counts of some sentences, given as indices or as a mask."""
        return Counts(self.types, self.table[sentences])

    def to_json(self) -> dict[str, Any]:
        types = {name: score.to_json() for name, score in self.by_type.items()}
        return {"micro": self.micro.to_json(), "types": types}


def count(gold: Sequence[Sequence[Span]], predicted: Sequence[Sequence[Span]]) -> Counts:
    """Compare each sentence's spans: one is correct if its ends and its type all match."""
    types = sorted({span.type for side in (gold, predicted) for spans in side for span in spans})
    column = {name: index for index, name in enumerate(types)}
    cells = []
    for row, (wanted, found) in enumerate(zip(gold, predicted, strict=True)):
        if wanted or found:
            for kind, spans in enumerate((wanted, found, set(wanted).intersection(found))):
                cells += [(row * len(types) + column[span.type]) * 3 + kind for span in spans]
    table = np.bincount(np.array(cells, np.int64), minlength=len(gold) * len(types) * 3)
    return Counts(tuple(types), table.reshape(len(gold), len(types), 3).astype(np.int32))


def pooled(parts: Sequence[Counts]) -> Counts:
    """The sentences of all the parts, end to end, such as the folds of a cross-validation."""
    types = sorted({name for part in parts for name in part.types})
    tables = [np.zeros((len(part.table), len(types), 3), np.int32) for part in parts]
    for table, part in zip(tables, parts, strict=True):
        table[:, [types.index(name) for name in part.types]] = part.table
    return Counts(tuple(types), np.concatenate(tables))
