"""A sentence is tokens plus spans. Tags exist only at the file edge and in the label encoder."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from crfner.errors import CrfnerError

WORD = "WORD"  # the type of every span in a segmented sentence
Offsets = Sequence[tuple[int, int]]


class Span(NamedTuple):
    """Tokens `start` up to, not including, `end`."""

    start: int
    end: int
    type: str


@dataclass(frozen=True, slots=True)
class Sentence:
    """Tokens and their sorted, non-overlapping spans.

    In segmented text `tokens` is a string, that is a sequence of characters, and spans are words.
    """

    tokens: Sequence[str]
    spans: tuple[Span, ...] = ()
    columns: tuple[tuple[str, ...], ...] = ()
    """Extra input columns such as POS, each as long as `tokens`."""
    malformed: tuple[Span, ...] = ()
    """Those of `spans` that only conlleval's lenient rules accept, such as one opened by I-."""
    text: str | None = None
    """The untokenised text, where the file gave it."""
    offsets: tuple[tuple[int, int], ...] | None = None
    """Where each token lies in `text`."""
    line: int = 0
    """The line of its file on which the sentence starts; 0 if it came from no file."""

    @property
    def has_text(self) -> bool:
        return self.text is not None and self.offsets is not None

    @property
    def located(self) -> tuple[str, tuple[tuple[int, int], ...]]:
        """The text and offsets of a sentence that `has_text`."""
        return self.text or "", self.offsets or ()

    @property
    def has_plain_tags(self) -> bool:
        """Whether every token is a span of its own."""
        return len(self.spans) == len(self.tokens)

    def mention(self, span: Span) -> tuple[str, ...]:
        return tuple(self.tokens[span.start : span.end])

    def with_spans(self, spans: Iterable[Span]) -> "Sentence":
        return replace(self, spans=tuple(spans), malformed=())

    def with_tags(self, tags: Sequence[str]) -> "Sentence":
        """With plain tags, such as parts of speech: each token becomes a span of that type."""
        if len(tags) != len(self.tokens):
            raise CrfnerError(f"{len(self.tokens)} tokens need as many tags, not {len(tags)}")
        return self.with_spans(map(Span, range(len(tags)), range(1, len(tags) + 1), tags))

    def strict(self) -> "Sentence":
        """The sentence with only the spans that were well formed in their tag scheme."""
        return self.with_spans(span for span in self.spans if span not in self.malformed)


def checksum(sentences: Iterable[Sentence]) -> str:
    """Identifies the tokens, columns and spans, whatever format they were read from."""
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(
            json.dumps([list(sentence.tokens), sentence.columns, sentence.spans]).encode()
        )
    return digest.hexdigest()[:16]
