"""A batch of labelled sentences, with their spans moved onto the tokens that a model reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from crfner.corpus.incomplete import ANY_PLACE
from crfner.corpus.nesting import divided
from crfner.corpus.sentence import UNKNOWN, Document, Offsets, Sentence, Span
from crfner.errors import warn
from crfner.lazy import cached_property
from crfner.text.batch import Batch, Columns, Found
from crfner.text.breaks import even_breaks
from crfner.text.located import Spans, covering_spans, cut_to_fit, located_spans, with_text
from crfner.text.splitter import Splitter


def _on_tokens(sentence: Sentence, spans: Spans, offsets: Offsets) -> Spans:
    """Those of its spans that begin and end where these tokens do."""
    starts = {start: index for index, (start, _) in enumerate(offsets)}
    ends = {end: index for index, (_, end) in enumerate(offsets, 1)}
    located = located_spans(sentence, spans)
    return tuple(
        Span(starts[a], ends[b], name) for a, b, name in located if a in starts and b in ends
    )


def _between(spans: Spans, first: int, last: int) -> Spans:
    """Those that lie in tokens `first` up to `last`, counted from there."""
    own = spans[bisect_left(spans, (first,)) : bisect_left(spans, (last,))]
    return tuple(Span(a - first, b - first, name) for a, b, name in own if b <= last)


def _gaps_by_token(sentence: Sentence, offsets: Offsets | None) -> Spans:
    """A span for each unknown token. With `offsets`, for each of those that overlaps one."""
    if offsets is None:
        known = {i: what for start, end, what in sentence.gaps for i in range(start, end)}
    else:  # what was known of a token's place does not hold for other tokens
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        known = {
            index: what if what.startswith(ANY_PLACE) else UNKNOWN
            for a, b, what in located_spans(sentence, sentence.gaps)
            for index in range(bisect_right(ends, a), bisect_left(starts, b))
        }
    return tuple(Span(index, index + 1, what) for index, what in sorted(known.items()))


def _count(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.all_spans) for sentence in sentences)


@dataclass(frozen=True, eq=False)
class Labelled:
    given: Sequence[Sentence]
    batch: Batch

    @classmethod
    def of(
        cls, sentences: Sequence[Sentence], splitter: Splitter, longest: int | None = None
    ) -> "Labelled":
        """`longest` is for training. The online trainer takes one step for each sentence, and would
        learn next to nothing from a few very long ones, so any above that length are broken up."""
        whole = cls(sentences, splitter.batch(sentences))
        if not longest or all(len(piece.tokens) <= longest for piece in whole.pieces):
            return whole
        tokens: list[Sequence[str]] = []
        columns: list[Columns] = []
        owners = []
        for piece, owner in zip(whole.pieces, whole.batch.owners, strict=True):
            inside = {gap for start, end, _ in piece.spans for gap in range(start + 1, end)}
            inside.update(
                edge for *edges, what in piece.unknown if what != UNKNOWN for edge in edges
            )
            breaks = even_breaks(piece.tokens) if len(piece.tokens) > longest else []
            for a, b in pairwise([0, *(g for g in breaks if g not in inside), len(piece.tokens)]):
                tokens.append(piece.tokens[a:b])
                columns.append(tuple(column[a:b] for column in piece.columns))
                owners.append(owner)
        return cls(
            sentences, replace(whole.batch, sentences=tokens, owners=owners, columns=columns)
        )

    def part(self, first: int, last: int) -> "Labelled":
        """Those of its pieces, each as if it had been given."""
        given, batch = self.pieces[first:last], self.batch
        tokens, kept = [piece.tokens for piece in given], [False] * len(given)
        return Labelled(
            given, Batch(given, tokens, range(len(given)), kept, batch.columns[first:last])
        )

    def _pieces_of(self, index: int, tokens: Sequence[Sequence[str]]) -> Iterator[Sentence]:
        """Each keeps the whole text, so that its offsets stay true."""
        batch, sentence = self.batch, self.given[index]
        first, last = batch.firsts[index : index + 2]
        afresh = batch.raw[index]
        if index in batch.regrouped:
            sentence, afresh = with_text(sentence), True
        if not afresh and last == first + 1:
            yield (
                sentence
                if tokens[first] is sentence.tokens
                else replace(sentence, tokens=tokens[first])
            )
            return
        offsets = tuple(batch.offsets(first, last)) if sentence.has_text else None
        spans = sentence.all_spans
        spans = _on_tokens(sentence, spans, offsets or ()) if afresh else spans
        gaps = _gaps_by_token(sentence, offsets if afresh else None) if sentence.gaps else ()
        document = sentence.document or (Document("", "", index + 1) if last > first + 1 else None)
        for own in range(first, last):
            a, b = (start - batch.starts[first] for start in batch.starts[own : own + 2])
            outer, inner, crossing = divided(_between(spans, a, b))
            yield Sentence(
                tokens[own],
                outer,
                tuple(map(tuple, batch.columns[own])) if batch.columns else (),
                text=sentence.text,
                offsets=offsets and offsets[a:b],
                line=sentence.line,
                document=document,
                unknown=_between(gaps, a, b),
                unlabelled_types=sentence.unlabelled_types,
                source=sentence.source,
                inner=inner,
                crossing=crossing,
            )

    @cached_property
    def pieces(self) -> list[Sentence]:
        """The batch's sentences, with those spans that a model could find in them."""
        tokens = list(self.batch.sentences)
        return [p for index in range(len(self.given)) for p in self._pieces_of(index, tokens)]

    @property
    def unreachable(self) -> int:
        """How many spans begin or end inside a token, or cross a break."""
        return _count(self.given) - _count(self.pieces)

    def warn_if_unreachable(self, role: str) -> None:
        if lost := self.unreachable:
            warn(
                f"{lost:,} of the {_count(self.given):,} entities of the {role} "
                "corpus cannot be found, as they begin or end inside a token or cross a break"
            )

    @cached_property
    def gold(self) -> list[Sentence]:
        """The given sentences with all their spans, in the batch's tokens as far as those allow."""
        batch = self.batch
        return [
            cut_to_fit(sentence, (), batch.offsets(*own)) if raw else sentence
            for sentence, raw, own in zip(
                self.given, batch.raw, pairwise(batch.firsts), strict=True
            )
        ]

    def predicted(self, found: Found) -> list[Spans]:
        """What was found in each sentence of `gold`, over its tokens."""
        each = zip(self.gold, self.batch.spans(found), self.batch.raw, strict=True)
        return [covering_spans(gold, spans) if raw else spans for gold, spans, raw in each]
