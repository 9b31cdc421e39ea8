"""A sentence is tokens plus spans. Tags exist only at the file edge and in the label encoder."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, NamedTuple

from crfner.corpus.nesting import divided, in_order
from crfner.errors import CrfnerError
from crfner.lazy import lazy_pattern

WORD = "WORD"  # the type of every span in a segmented sentence
UNKNOWN = "?"  # the tag of a token whose label is not known
Offsets = Sequence[tuple[int, int]]
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: the scripts that put no spaces between words.
UNSPACED = lazy_pattern(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)


class Span(NamedTuple):
    """Tokens `start` up to, not including, `end`."""

    start: int
    end: int
    type: str


class Document(NamedTuple):
    """Which document a sentence is from. Neighbours that agree in all three are from one."""

    name: str
    """What its file calls it, such as a record's id or a brat file's name; it may be empty."""
    file: str = ""
    number: int = 0
    """Its place among the documents of `file`, from 1."""

    def __str__(self) -> str:
        return self.name or f"document {self.number}"


@dataclass(frozen=True, slots=True)
class Sentence:
    """Tokens and their sorted, non-overlapping spans: the outermost, where entities nest.

    In segmented text `tokens` is a string, that is a sequence of characters, and spans are words.
    """

    tokens: Sequence[str]
    spans: tuple[Span, ...] = ()
    columns: tuple[tuple[str, ...], ...] = ()
    """Extra input columns such as POS, each as long as `tokens`."""
    malformed: tuple[Span, ...] = ()
    """Those spans that only conlleval's lenient rules accept, such as one opened by I-."""
    text: str | None = None
    """The untokenised text, where the file gave it."""
    offsets: tuple[tuple[int, int], ...] | None = None
    """Where each token lies in `text`."""
    line: int = 0
    """The line of its file on which the sentence starts; 0 if it came from no file."""
    document: Document | None = field(default=None, compare=False)
    """None where its file marks no documents. It is then a document by itself."""
    discontinuous: tuple[tuple[Span, ...], ...] = ()
    """Entities that have gaps, each as its parts in order. No model can find one."""
    unknown: tuple[Span, ...] = ()
    """Stretches whose labels are not known, in order. Their type is "?". A token that is known to
    be a part of an entity, but not of which extent, is one too: its type is the places that it may
    have and then the entity's type, as in "BS-ROAD" (it begins one, or is a single one)."""
    unlabelled_types: tuple[str, ...] | None = None
    """Types whose entities are not marked in it. None leaves that to be inferred from its file."""
    source: str = field(default="", compare=False)
    """The file or folder that it was read from."""
    inner: tuple[Span, ...] = ()
    """The entities that lie within `spans`, at any depth, each before those within it."""
    crossing: tuple[Span, ...] = ()
    """Entities that start within another and end beyond it. They are scored, but not learnt."""

    @property
    def all_spans(self) -> tuple[Span, ...]:
        """`spans`, `inner` and `crossing`, by their starts and then the outermost first."""
        if not self.inner and not self.crossing:
            return self.spans
        return in_order((*self.spans, *self.inner, *self.crossing))

    @property
    def has_text(self) -> bool:
        return self.text is not None and self.offsets is not None

    @property
    def located(self) -> tuple[str, tuple[tuple[int, int], ...]]:
        """Its own text, or else its tokens with spaces wherever their script has them, and where
        each token lies in that."""
        if self.text is not None and self.offsets is not None:
            return self.text, self.offsets
        tokens = self.tokens
        unspaced = all(len(token) == 1 for token in tokens) and any(map(UNSPACED.match, tokens))
        gap = "" if unspaced or isinstance(tokens, str) else " "
        offsets, start = [], 0
        for token in tokens:
            offsets.append((start, start + len(token)))
            start += len(token) + len(gap)
        return gap.join(tokens), tuple(offsets)

    @property
    def has_plain_tags(self) -> bool:
        """Whether every token is a span of its own, or else is unknown."""
        return len(self.spans) + sum(b - a for a, b, _ in self.unknown) == len(self.tokens)

    @property
    def is_incomplete(self) -> bool:
        return bool(self.unknown or self.unlabelled_types or self.discontinuous)

    @property
    def gaps(self) -> tuple[Span, ...]:
        """`unknown`, after the parts of the discontinuous entities, of which nothing is taught."""
        parts = (Span(a, b, UNKNOWN) for entity in self.discontinuous for a, b, _ in entity)
        return (*parts, *self.unknown)

    @property
    def marks(self) -> tuple[Span, ...]:
        """What a file of spans lists: the entities, and then a "?" for each unknown stretch."""
        stretches: list[Span] = []
        for start, end, _ in self.unknown:
            if stretches and start <= stretches[-1].end:
                start, end = stretches[-1].start, max(end, stretches.pop().end)
            stretches.append(Span(start, end, UNKNOWN))
        return (*self.all_spans, *stretches)

    def mention(self, span: Span) -> tuple[str, ...]:
        return tuple(self.tokens[span.start : span.end])

    def with_spans(self, spans: Iterable[Span]) -> "Sentence":
        """With these as its only labels. They may nest."""
        return self._holding(spans, malformed=(), discontinuous=(), unknown=())

    def _holding(self, spans: Iterable[Span], **others: Any) -> "Sentence":
        outer, inner, crossing = divided(spans)
        return replace(self, spans=outer, inner=inner, crossing=crossing, **others)

    def mapped(self, change: Callable[[tuple[Span, ...]], tuple[Span, ...]]) -> "Sentence":
        """With each of its lists of spans changed alike."""
        return self._holding(
            change(self.all_spans),
            malformed=change(self.malformed),
            unknown=change(self.unknown),
            discontinuous=tuple(filter(None, map(change, self.discontinuous))),
        )

    def with_tags(self, tags: Sequence[str]) -> "Sentence":
        """With plain tags, such as parts of speech: each token becomes a span of that type."""
        if len(tags) != len(self.tokens):
            raise CrfnerError(f"{len(self.tokens)} tokens need as many tags, not {len(tags)}")
        return self.with_spans(map(Span, range(len(tags)), range(1, len(tags) + 1), tags))

    def strict(self) -> "Sentence":
        """The sentence with only the spans that were well formed in their tag scheme."""
        kept = (span for span in self.all_spans if span not in self.malformed)
        return self._holding(kept, malformed=())


def _unpickled(sentence: Sentence, state: Sequence[Any]) -> None:
    """A migration: a pickle from an earlier release lacks the later fields."""
    for index, each in enumerate(fields(sentence)):
        object.__setattr__(
            sentence, each.name, state[index] if index < len(state) else each.default
        )


Sentence.__setstate__ = _unpickled  # type: ignore[attr-defined] # Python 3.11.0 would replace a method


def documents_in(sentences: Sequence[Sentence]) -> list[range]:
    """The indices of each document's sentences."""
    firsts = [
        index
        for index, sentence in enumerate(sentences)
        if not index
        or sentence.document is None
        or sentence.document != sentences[index - 1].document
    ]
    return list(map(range, firsts, [*firsts[1:], len(sentences)]))


def is_by_character(sentences: Iterable[Sentence]) -> bool:
    """Whether they have a character in each token, but for the odd one."""
    lengths = list(map(len, chain.from_iterable(sentence.tokens for sentence in sentences)))
    return lengths.count(1) >= 0.95 * len(lengths) > 0


def checksum(sentences: Iterable[Sentence]) -> str:
    """Identifies the tokens, columns and spans, whatever format they were read from."""
    digest, as_json = hashlib.sha256(), json.JSONEncoder(check_circular=False).encode
    for sentence in sentences:
        known: list[Any] = [list(sentence.tokens), sentence.columns, sentence.all_spans]
        if sentence.is_incomplete or sentence.unlabelled_types is not None:
            known += [sentence.gaps, sentence.unlabelled_types]
        digest.update(as_json(known).encode())
    return digest.hexdigest()[:16]
