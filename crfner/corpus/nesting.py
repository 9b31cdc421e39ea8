"""Spans that lie within one another.

A list of them is *in order* when each comes before those inside it: by start, and then the longest
first. Of two with the same extent, the one that is listed first is the outer.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

Extent = TypeVar("Extent", bound=Sequence[Any])
"""A start and an end, and then anything, as in a Span."""
Spans = tuple[Extent, ...]


def is_flat(spans: Iterable[Extent]) -> bool:
    """Whether they are in order and none overlaps another."""
    return all(before[1] <= after[0] for before, after in pairwise(spans))


def in_order(spans: Iterable[Extent]) -> Spans[Extent]:
    return tuple(sorted(spans, key=lambda span: (span[0], -span[1])))


def with_parents(spans: Iterable[Extent]) -> Iterator[tuple[Extent, list[Extent]]]:
    """Each of some spans in order, with those before it that it starts in, the outermost first.

    That list is valid until the next span. One that runs past its last is nobody's parent.
    """
    around: list[Extent] = []
    for span in spans:
        while around and around[-1][1] <= span[0]:
            around.pop()
        yield span, around
        if not around or span[1] <= around[-1][1]:
            around.append(span)


def divided(spans: Iterable[Extent]) -> tuple[Spans[Extent], Spans[Extent], Spans[Extent]]:
    """The outermost, those within them, and those that cross the end of an earlier one."""
    if is_flat(given := tuple(spans)):
        return given, (), ()
    outer, inner, crossing = list[Extent](), list[Extent](), list[Extent]()
    for span, around in with_parents(in_order(dict.fromkeys(given))):
        (outer if not around else inner if span[1] <= around[-1][1] else crossing).append(span)
    return tuple(outer), tuple(inner), tuple(crossing)


def outermost(spans: Iterable[Extent]) -> Spans[Extent]:
    return divided(spans)[0]


def layers(spans: Iterable[Extent]) -> list[list[Extent]]:
    """Spans in order, as flat lists, of which there is at least one. Each span is in the first that
    has room for it, so where none crosses another, a layer is a depth."""
    found: list[list[Extent]] = [[]]
    for span in spans:
        free = next((own for own in found if not own or own[-1][1] <= span[0]), None)
        if free is None:
            found.append(free := [])
        free.append(span)
    return found


def still_apart(widened: Iterable[tuple[int, int, Extent]]) -> Iterator[Extent]:
    """Given spans in order, each as its old start and end and then itself widened: those that have
    not grown into a span that they were clear of, nor into a copy of one that they were in."""
    around: list[tuple[int, Extent]] = []
    taken = 0
    for start, end, span in widened:
        while around and around[-1][0] <= start:
            taken = max(taken, around.pop()[1][1])
        if taken <= span[0] and not (around and any(span[:3] == s[:3] for _, s in around)):
            around.append((end, span))
            yield span
