"""How two sets of spans differ: boundary, type, missed and spurious."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crfner.corpus.sentence import Span
from crfner.scoring.counts import Counts

KINDS = ("boundary", "type", "missed", "spurious")


class Mistake(NamedTuple):
    """Unmatched spans that overlap one another, so an entity cut in two is one mistake."""

    sentence: int
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]

    @property
    def kind(self) -> str:
        """Wrong ends make a boundary mistake whether or not the type is right."""
        if not self.predicted:
            return "missed"
        if not self.gold:
            return "spurious"
        return "type" if self.gold[0][:2] == self.predicted[0][:2] else "boundary"


def overlapping(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Chains of spans, in order, in which each overlaps an earlier one."""
    chain: list[Span] = []
    end = 0
    for span in sorted(spans):
        if chain and span.start >= end:
            yield chain
            chain = []
        chain.append(span)
        end = max(end, span.end)
    if chain:
        yield chain


def find_mistakes(
    gold: Sequence[Sequence[Span]], predicted: Sequence[Sequence[Span]]
) -> list[Mistake]:
    mistakes = []
    for index, (gold_spans, found) in enumerate(zip(gold, predicted, strict=True)):
        wanted = set(gold_spans)
        for chain in overlapping(wanted.symmetric_difference(found)):
            mistakes.append(
                Mistake(
                    index,
                    tuple(span for span in chain if span in wanted),
                    tuple(span for span in chain if span not in wanted),
                )
            )
    return mistakes


def count_kinds(mistakes: Iterable[Mistake]) -> dict[str, int]:
    tally = Counter(mistake.kind for mistake in mistakes)
    return {kind: tally[kind] for kind in KINDS}


def confusion(counts: Counts, mistakes: Iterable[Mistake]) -> dict[str, dict[str, Any]]:
    """For each type, what became of its gold entities, and how many were predicted from nothing.

    `found_as` counts those found with the right ends, by predicted type. With `boundary` and
    `missed` it sums to the type's gold count.
    """
    rows: dict[str, dict[str, Any]] = {
        name: {"found_as": {name: score.correct}, "boundary": 0, "missed": 0, "spurious": 0}
        for name, score in counts.by_type.items()
    }
    for mistake in mistakes:
        if mistake.kind == "type":
            found_as, given = rows[mistake.gold[0].type]["found_as"], mistake.predicted[0].type
            found_as[given] = found_as.get(given, 0) + 1
        else:
            for span in mistake.gold or mistake.predicted:
                rows[span.type][mistake.kind] += 1
    return rows
