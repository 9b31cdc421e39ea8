"""How two sets of spans differ: boundary, type, missed and spurious."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crfner.corpus.incomplete import judged
from crfner.corpus.sentence import Sentence, Span
from crfner.scoring.counts import Counts

KINDS = ("boundary", "type", "missed", "spurious")


class Mistake(NamedTuple):
    """Unmatched spans that overlap one another, so an entity cut in two is one mistake."""

    sentence: int
    gold: tuple[Span, ...]
    predicted: tuple[Span, ...]
    discontinuous: bool = False
    """Whether `gold` is the parts of one entity."""

    @property
    def entities(self) -> list[tuple[Span, ...]]:
        """The gold ones, each as its parts."""
        return [self.gold] if self.discontinuous else [(span,) for span in self.gold]

    @property
    def kind(self) -> str:
        """Wrong ends make a boundary mistake whether or not the type is right."""
        if not self.predicted:
            return "missed"
        if not self.gold:
            return "spurious"
        same_ends = self.gold[0][:2] == self.predicted[0][:2] and not self.discontinuous
        return "type" if same_ends else "boundary"

    @property
    def overlaps(self) -> int:
        """How many gold entities can each be given an overlapping prediction of their own type.

        Taking both sides by their ends pairs the most.
        """
        free = sorted(self.predicted, key=lambda span: span.end)
        for parts in sorted(self.entities, key=lambda parts: parts[-1].end):
            if fitting := [s for s in free if s.type == parts[0].type and _touch([s], parts)]:
                free.remove(fitting[0])
        return len(self.predicted) - len(free)


def _touch(some: Sequence[Span], others: Sequence[Span]) -> bool:
    return any(a.start < b.end and b.start < a.end for a in some for b in others)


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


def _apart(
    chain: list[Span], wanted: set[Span]
) -> Iterator[tuple[tuple[Span, ...], tuple[Span, ...]]]:
    """The gold and predicted spans of each mistake. Only where spans nest can there be several:
    a wrong type is a mistake by itself, and so is a span that overlaps none of the other side."""
    found = {span[:2]: span for span in chain if span not in wanted}
    pairs = [(s, found.pop(s[:2])) for s in chain if s in wanted and s[:2] in found]
    yield from (((gold,), (predicted,)) for gold, predicted in pairs)
    for rest in overlapping(set(chain).difference(*pairs)):
        gold = tuple(span for span in rest if span in wanted)
        predicted = tuple(span for span in rest if span not in wanted)
        if gold and predicted:
            yield gold, predicted
        else:
            yield from (((span,), ()) if gold else ((), (span,)) for span in rest)


def find_mistakes(gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]]) -> list[Mistake]:
    mistakes = []
    for index, (sentence, found) in enumerate(zip(gold, predicted, strict=True)):
        wanted, own = set(sentence.all_spans), list[Mistake]()
        for chain in overlapping(wanted.symmetric_difference(judged(sentence, found))):
            own += (Mistake(index, *sides) for sides in _apart(chain, wanted))
        for parts in sentence.discontinuous:
            near = [each for each in own if not each.gold and _touch(each.predicted, parts)]
            own = [each for each in own if each not in near]
            own.append(Mistake(index, parts, tuple(s for m in near for s in m.predicted), True))
        mistakes += own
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
            for span in [parts[0] for parts in mistake.entities] or mistake.predicted:
                rows[span.type][mistake.kind] += 1
    return rows
