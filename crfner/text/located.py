"""Spans that mean the same however a text was split.

Spans are *located* when they count characters in a sentence that has text, and tokens in any other.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, pairwise

from crfner.corpus.nesting import still_apart
from crfner.corpus.sentence import Offsets, Sentence, Span

Spans = tuple[Span, ...]


def located_spans(sentence: Sentence, spans: Iterable[Span] | None = None) -> Spans:
    """All the sentence's own spans, or others over its tokens."""
    spans = sentence.all_spans if spans is None else spans
    if not sentence.has_text:
        return tuple(spans)
    offsets = sentence.located[1]
    return tuple(Span(offsets[start][0], offsets[end - 1][1], name) for start, end, name in spans)


def covering_spans(sentence: Sentence, located: Iterable[Span]) -> Spans:
    """The reverse of `located_spans`. A span that begins or ends inside a token takes all of it,
    and one that only then overlaps an earlier span is left out."""
    if not sentence.has_text:
        return tuple(located)
    starts = [start for start, _ in sentence.located[1]]
    return tuple(
        still_apart(
            (a, b, Span(max(0, bisect_right(starts, a) - 1), bisect_left(starts, b), name))
            for a, b, name in located
        )
    )


def holders(tokens: Offsets, others: Offsets) -> list[int]:
    """For each of the other tokens of one text, the index of the token in which it starts."""
    starts = [start for start, _ in tokens]
    return [bisect_right(starts, start) - 1 for start, _ in others]


def with_text(sentence: Sentence) -> Sentence:
    """With its tokens joined as its text, if it has none."""
    text, offsets = sentence.located
    return replace(sentence, text=text, offsets=offsets)


def _with_offsets(sentence: Sentence, offsets: Offsets) -> Sentence:
    text = sentence.located[0]
    tokens = tuple(text[start:end] for start, end in offsets)
    recut = replace(sentence, tokens=tokens, offsets=tuple(offsets), columns=())
    return recut.mapped(lambda spans: covering_spans(recut, located_spans(sentence, spans)))


def cut_to_fit(sentence: Sentence, located: Iterable[Span], offsets: Offsets = ()) -> Sentence:
    """The sentence with tokens that fit both its own spans and these, for scoring and for showing.

    The tokens to be cut are its own, unless `offsets` gives others.
    """
    if not sentence.has_text:
        return sentence
    text, own = sentence.located
    extents = {span[:2] for span in chain(located_spans(sentence), located)}
    edges = sorted(set(chain(*(offsets or own), *extents)))
    cut = [(a, b) for a, b in pairwise(edges) if not text[a:b].isspace() or (a, b) in extents]
    return sentence if tuple(cut) == own else _with_offsets(sentence, cut)
