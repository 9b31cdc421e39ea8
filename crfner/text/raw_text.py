"""Labelled raw text, split as a model would split it and scored by its characters.

A file of character spans is read with its tokens cut at the entities' edges, which gives those
edges away. So before a model learns from such text or is scored on it, the text is split afresh,
with no sight of the labels. A sentence that has only tokens is taken as it is.

Spans are *located* when they count characters in a sentence that has text, and tokens in any other.
Located spans mean the same however the text was split.
"""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from crfner.corpus.sentence import Offsets, Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerWarning
from crfner.lazy import cached_property
from crfner.text.breaks import Breaks, even_breaks

Spans = tuple[Span, ...]


def located_spans(sentence: Sentence, spans: Iterable[Span] | None = None) -> Spans:
    """The sentence's own spans, or others over its tokens."""
    spans = sentence.spans if spans is None else spans
    if not sentence.has_text:
        return tuple(spans)
    offsets = sentence.located[1]
    return tuple(Span(offsets[start][0], offsets[end - 1][1], name) for start, end, name in spans)


def covering_spans(sentence: Sentence, located: Iterable[Span]) -> Spans:
    """The reverse of `located_spans`. A span that begins or ends inside a token takes all of it,
    and one that then overlaps the span before is left out."""
    if not sentence.has_text:
        return tuple(located)
    starts = [start for start, _ in sentence.located[1]]
    spans: list[Span] = []
    for start, end, name in located:
        first = max(0, bisect_right(starts, start) - 1)
        if not spans or spans[-1].end <= first:
            spans.append(Span(first, bisect_left(starts, end), name))
    return tuple(spans)


def _with_offsets(sentence: Sentence, offsets: Offsets, gold: Spans, malformed: Spans) -> Sentence:
    text = sentence.located[0]
    tokens = tuple(text[start:end] for start, end in offsets)
    bare = Sentence(tokens, text=text, offsets=tuple(offsets), line=sentence.line)
    return replace(
        bare, spans=covering_spans(bare, gold), malformed=covering_spans(bare, malformed)
    )


def cut_to_fit(sentence: Sentence, located: Iterable[Span], offsets: Offsets = ()) -> Sentence:
    """The sentence with tokens that fit both its own spans and these, for scoring and for showing.

    The tokens to be cut are its own, unless `offsets` gives others.
    """
    if not sentence.has_text:
        return sentence
    text, own = sentence.located
    gold, malformed = located_spans(sentence), located_spans(sentence, sentence.malformed)
    extents = {span[:2] for span in chain(gold, located)}
    edges = sorted(set(chain(*(offsets or own), *extents)))
    cut = [(a, b) for a, b in pairwise(edges) if not text[a:b].isspace() or (a, b) in extents]
    return sentence if tuple(cut) == own else _with_offsets(sentence, cut, gold, malformed)


def _split_afresh(sentence: Sentence, tokenizer: Tokenizer) -> Sentence:
    """With the tokenizer's tokens, and those of its spans that begin and end where tokens do."""
    offsets = tokenizer.offsets(sentence.located[0])
    starts, ends = {start for start, _ in offsets}, {end for _, end in offsets}
    within_reach = (s for s in located_spans(sentence) if s.start in starts and s.end in ends)
    return _with_offsets(sentence, offsets, tuple(within_reach), ())


def _pieces(sentence: Sentence, breaks: Sequence[int]) -> list[Sentence]:
    """Each keeps the whole text, so its offsets stay true. A span that crosses a break is lost."""
    if not breaks:
        return [sentence]
    pieces, starts = [], [span.start for span in sentence.spans]
    for first, last in pairwise([0, *breaks, len(sentence.tokens)]):
        own = sentence.spans[bisect_left(starts, first) : bisect_left(starts, last)]
        spans = tuple(Span(a - first, b - first, name) for a, b, name in own if b <= last)
        columns = tuple(column[first:last] for column in sentence.columns)
        offsets = sentence.offsets and sentence.offsets[first:last]
        tokens = sentence.tokens[first:last]
        pieces.append(Sentence(tokens, spans, columns, (), sentence.text, offsets, sentence.line))
    return pieces


def _between_spans(sentence: Sentence, breaks: list[int]) -> list[int]:
    inside = {gap for start, end, _ in sentence.spans for gap in range(start + 1, end)}
    return [gap for gap in breaks if gap not in inside]


def _shortened(sentence: Sentence, longest: int) -> list[Sentence]:
    if len(sentence.tokens) <= longest:
        return [sentence]
    return _pieces(sentence, _between_spans(sentence, even_breaks(sentence.tokens)))


@dataclass(frozen=True)
class TextSplitter:
    """How a model turns text into the sentences that it labels."""

    tokenizer: Tokenizer | None
    """None where the given tokens must be kept, as when they have columns that the model reads."""
    breaks: Breaks

    def is_raw(self, sentence: object) -> bool:
        return self.tokenizer is not None and isinstance(sentence, Sentence) and sentence.has_text

    def split(self, given: Sequence[Sentence], longest: int | None = None) -> "SplitCorpus":
        """`longest` is for training. The online trainer takes one step for each sentence, and would
        learn next to nothing from a few very long ones, so any above that length are broken up."""
        pieces: list[Sentence] = []
        firsts = [0]
        for sentence in given:
            own = [sentence]
            if self.tokenizer and sentence.has_text:
                fresh = _split_afresh(sentence, self.tokenizer)
                own = _pieces(fresh, self.breaks.find(fresh.tokens, *fresh.located))
            pieces += [p for each in own for p in _shortened(each, longest)] if longest else own
            firsts.append(len(pieces))
        return SplitCorpus(given, pieces, firsts)


def general_splitter(sentences: Sequence[Sentence]) -> TextSplitter:
    """For a system that keeps no tokenizer of ours. Names often follow a # or precede a hyphen."""
    tokens = [token for sentence in sentences[:1000] for token in sentence.tokens]
    by_character = sum(len(token) == 1 for token in tokens) >= 0.95 * len(tokens)
    return TextSplitter(Tokenizer(by_character, hashtags=False, word_hyphens=False), Breaks())


@dataclass(frozen=True)
class SplitCorpus:
    """Given sentence k became `pieces[firsts[k]:firsts[k + 1]]`."""

    given: Sequence[Sentence]
    pieces: list[Sentence]
    """With only the spans that a model could find."""
    firsts: list[int]

    @classmethod
    def whole(cls, sentences: Sequence[Sentence]) -> "SplitCorpus":
        return cls(sentences, list(sentences), list(range(len(sentences) + 1)))

    @property
    def unreachable(self) -> int:
        """How many spans begin or end inside a token, or cross a break."""
        return sum(len(s.spans) for s in self.given) - sum(len(s.spans) for s in self.pieces)

    def warn_if_unreachable(self, role: str) -> None:
        if lost := self.unreachable:
            message = (
                f"{lost:,} of the {sum(len(s.spans) for s in self.given):,} entities of the {role} "
                "corpus cannot be found, as they begin or end inside a token or cross a break"
            )
            warnings.warn(message, CrfnerWarning, stacklevel=3)

    @cached_property
    def gold(self) -> list[Sentence]:
        """The given sentences with all their spans, in the pieces' tokens as far as those allow."""
        return [
            cut_to_fit(sentence, (), [o for p in self.pieces[first:last] for o in p.offsets or ()])
            for sentence, (first, last) in zip(self.given, pairwise(self.firsts), strict=True)
        ]

    def located(self, found: Sequence[Iterable[Span]]) -> list[Spans]:
        """The located spans of each given sentence, from those that were found in each piece."""
        located = []
        for first, last in pairwise(self.firsts):
            spans, shift = [], 0
            for piece, own in zip(self.pieces[first:last], found[first:last], strict=True):
                spans += [
                    Span(a + shift, b + shift, name) for a, b, name in located_spans(piece, own)
                ]
                shift += 0 if piece.has_text else len(piece.tokens)
            located.append(tuple(spans))
        return located

    def predicted(self, found: Sequence[Iterable[Span]]) -> list[Spans]:
        """As `located`, but over the tokens of `gold`."""
        return list(map(covering_spans, self.gold, self.located(found)))
