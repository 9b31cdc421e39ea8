"""Spans as the CRF's labels: outside, then begin, inside, end and single for each type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from crfner.corpus.sentence import Sentence, Span
from crfner.crf.rows import ranges, starts_of
from crfner.errors import CrfnerError
from crfner.limits import MAX_LABELS

BEGIN, INSIDE, END, SINGLE = range(4)
PLACES = "BIES"


@dataclass(frozen=True)
class Labels:
    """Without `outside`, as in segmentation, every token belongs to a span."""

    types: tuple[str, ...]
    outside: bool = True

    def __post_init__(self) -> None:
        if len(self) > MAX_LABELS:
            raise CrfnerError(
                f"{len(self.types):,} entity types need {len(self):,} labels, and the limit is "
                f"{MAX_LABELS:,}; check that the label column is the right one"
            )

    @classmethod
    def of(cls, sentences: Iterable[Sentence], outside: bool = True) -> "Labels":
        return cls((), outside).extended(sentences)

    def extended(self, sentences: Iterable[Sentence]) -> "Labels":
        """With the sentences' new types after the present ones, whose labels keep their numbers."""
        found = {span.type for sentence in sentences for span in sentence.spans}
        return Labels((*self.types, *sorted(found.difference(self.types))), self.outside)

    def __len__(self) -> int:
        return self.outside + 4 * len(self.types)

    @cached_property
    def type_of(self) -> np.ndarray:
        """Each label's index in `types`; -1 for outside."""
        return (np.arange(len(self)) - self.outside) // 4

    @cached_property
    def place_of(self) -> np.ndarray:
        """Each label's place in its span; -1 for outside."""
        return np.where(self.type_of < 0, -1, (np.arange(len(self)) - self.outside) % 4)

    def _named(self, prefixes: str) -> tuple[str, ...]:
        typed = [f"{prefix}-{name}" for name in self.types for prefix in prefixes]
        return ("O",) * self.outside + tuple(typed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self._named(PLACES)

    @cached_property
    def bio_names(self) -> tuple[str, ...]:
        return self._named("BIIB")

    @cached_property
    def opens(self) -> np.ndarray:
        return np.isin(self.place_of, (BEGIN, SINGLE))

    @cached_property
    def closes(self) -> np.ndarray:
        return np.isin(self.place_of, (END, SINGLE))

    @cached_property
    def legal(self) -> np.ndarray:
        """Which label may follow which, start a sentence and end one, as `make_chain` takes it."""
        may_start = self.opens | (self.type_of < 0)
        may_end = self.closes | (self.type_of < 0)
        continues = np.outer(~may_end, ~may_start) & np.equal.outer(self.type_of, self.type_of)
        return np.vstack([np.outer(may_end, may_start) | continues, may_start, may_end])

    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """One label (int32) for each token of the sentences, end to end."""
        starts = starts_of([len(sentence.tokens) for sentence in sentences])
        first_label = {name: self.outside + 4 * index for index, name in enumerate(self.types)}
        spans = [span for sentence in sentences for span in sentence.spans]
        owners = np.repeat(np.arange(len(sentences)), [len(s.spans) for s in sentences])
        begins = starts[owners] + np.array([span.start for span in spans], np.int64)
        ends = starts[owners] + np.array([span.end for span in spans], np.int64)
        bases = np.array([first_label[span.type] for span in spans], np.int32)

        misplaced = (begins >= ends) | (begins < starts[owners]) | (ends > starts[owners + 1])
        misplaced[1:] |= begins[1:] < ends[:-1]
        if misplaced.any():
            index = int(np.argmax(misplaced))
            raise CrfnerError(
                f"sentence {owners[index] + 1}: {spans[index]} is empty, out of order, overlaps "
                "another span or lies outside the sentence"
            )
        if not self.outside and (ends - begins).sum() != starts[-1]:
            raise CrfnerError("to train a segmenter, every character must belong to a word")
        labels = np.zeros(starts[-1], np.int32)
        labels[ranges(begins, ends - begins)] = np.repeat(bases + INSIDE, ends - begins)
        labels[begins] = bases + BEGIN
        labels[ends - 1] = bases + np.where(ends - begins == 1, SINGLE, END)
        return labels

    def extents(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each span of a legal labelling begins and ends, among all the tokens."""
        return np.flatnonzero(self.opens.take(labels)), np.flatnonzero(self.closes.take(labels)) + 1

    def decode(self, labels: np.ndarray, starts: np.ndarray) -> list[tuple[Span, ...]]:
        """Each sentence's spans."""
        begins, ends = self.extents(labels)
        cuts = np.searchsorted(begins, starts)
        shift = np.repeat(starts[:-1], np.diff(cuts))
        names = [self.types[index] for index in self.type_of[labels[begins]].tolist()]
        spans = tuple(map(Span, (begins - shift).tolist(), (ends - shift).tolist(), names))
        return [spans[first:last] for first, last in pairwise(cuts.tolist())]
