"""Exact-match counts, kept for each sentence so that any subset or resample can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crfner.corpus.incomplete import judged
from crfner.corpus.parts import Units, document_numbers
from crfner.corpus.sentence import Sentence, Span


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
    documents: np.ndarray | None = None
    """The number of each sentence's document, where the corpus marks them."""

    @property
    def units(self) -> Units:
        """What the bootstrap draws."""
        return Units.numbered(self.documents, len(self.table))

    @property
    def micro(self) -> Score:
        return Score(*self.table.sum(axis=(0, 1)).tolist())

    @property
    def by_type(self) -> dict[str, Score]:
        totals = self.table.sum(axis=0).tolist()
        return {name: Score(*row) for name, row in zip(self.types, totals, strict=True)}

    def select(self, sentences: np.ndarray) -> "Counts":
        """The counts of some sentences, given as indices or as a mask."""
        documents = None if self.documents is None else self.documents[sentences]
        return Counts(self.types, self.table[sentences], documents)

    def of_types(self, types: Sequence[str]) -> "Counts":
        """With just these types, in this order. One that never occurred has zeros."""
        table = np.zeros((len(self.table), len(types), 3), np.int32)
        for column, name in enumerate(types):
            if name in self.types:
                table[:, column] = self.table[:, self.types.index(name)]
        return replace(self, types=tuple(types), table=table)

    def to_json(self) -> dict[str, Any]:
        types = {name: score.to_json() for name, score in self.by_type.items()}
        return {"micro": self.micro.to_json(), "types": types}


def count(gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]]) -> Counts:
    """Score predictions against a corpus. Every score of a corpus starts here.

    A prediction where the labels are unknown is neither right nor wrong, and is left out.
    """
    # A discontinuous entity stands as an empty span of its type, which no prediction can equal.
    wanted = [
        (*s.all_spans, *(Span(0, 0, parts[0].type) for parts in s.discontinuous))
        if s.discontinuous
        else s.all_spans
        for s in gold
    ]
    predicted = [judged(*pair) for pair in zip(gold, predicted, strict=True)]
    return replace(count_spans(wanted, predicted), documents=document_numbers(gold))


def count_spans(gold: Sequence[Sequence[Span]], predicted: Sequence[Sequence[Span]]) -> Counts:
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
    table = np.concatenate([part.of_types(types).table for part in parts])
    if all(part.documents is None for part in parts):
        return Counts(tuple(types), table)
    numbers = [np.arange(len(p.table)) if p.documents is None else p.documents for p in parts]
    starts = np.concatenate([np.diff(own, prepend=-1) != 0 for own in numbers])
    return Counts(tuple(types), table, starts.cumsum())
