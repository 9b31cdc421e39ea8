"""Where a document is broken into sentences like those of the training corpus.

A break is given as the index of the token that follows it. The rules are in csrc/engine/breaks.c.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from string import ascii_lowercase
from typing import ClassVar

from crfner import _engine
from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Offsets, Sentence
from crfner.corpus.tokenizer import ABBREVIATIONS

LINE_END = re.compile("\r\n|[\n\r\v\f\x85\u2028\u2029]")
_STOPS = frozenset((*".!?。！？؟।።", "...", "…"))
_PIECE_TOKENS = 40
_TOLERATED = 0.005  # the share of entities that a kind of break may cut through


def _stops(tokens: Sequence[str], any_case: bool = False) -> list[int]:
    return Breaks(stops=True, any_case=any_case).find(tokens, "", ())


def has_several_sentences(tokens: Sequence[str]) -> bool:
    return bool(_stops(tokens, any_case=True))


@dataclass(frozen=True)
class Breaks:
    """Text is always broken between paragraphs. The switches add other places."""

    lines: bool = False
    stops: bool = False
    """After a full stop, a question mark and the like."""
    any_case: bool = False
    """Whether those are found in text that is all in lower case or in capitals too."""
    abbreviated: ClassVar = (*map(str.lower, ABBREVIATIONS), *ascii_lowercase)
    """In such text, the words whose full stop ends no sentence."""

    def find(self, tokens: Sequence[str], text: str, offsets: Offsets) -> list[int]:
        cut = Cut.at([text], [offsets]) if offsets and LINE_END.search(text) else None
        return list(compress(range(len(tokens)), _engine.find_breaks(self, tuple(tokens), cut)))

    @classmethod
    def fit(cls, sentences: Sequence[Sentence], longest: int) -> "Breaks":
        """Break at stops if the corpus is of single sentences, or of texts over `longest` tokens,
        but not if it is of tweets or abstracts. Never break where its entities go on."""

        def spares_entities(breaks: Breaks) -> bool:
            crossed = sum(
                any(start < gap < end for gap in found)
                for s in sentences
                if s.has_text and s.spans and (found := breaks.find(s.tokens, *s.located))
                for start, end, _ in s.spans
            )
            return crossed <= _TOLERATED * sum(len(s.spans) for s in sentences)

        sample = [s.tokens for s in sentences[:: 1 + len(sentences) // 500] if s.tokens]
        single = 2 * sum(tokens[-1] in _STOPS for tokens in sample) > len(sample)
        single = single and 20 * sum(bool(_stops(tokens)) for tokens in sample) < len(sample)
        in_long = sum(len(s.tokens) for s in sentences if s.has_text and len(s.tokens) > longest)
        long = 2 * in_long > sum(len(s.tokens) for s in sentences)
        lines = spares_entities(cls(lines=True))
        at_stops = cls(lines, stops=True, any_case=True)
        return at_stops if (single or long) and spares_entities(at_stops) else cls(lines)


def sentence_starts(document: Sentence) -> list[int]:
    """Where a reader would say that the sentences of raw text start, whatever a model does."""
    if not document.has_text:
        return [0]
    return [0, *Breaks(True, True, any_case=True).find(document.tokens, *document.located)]


def even_breaks(tokens: Sequence[str]) -> list[int]:
    """Into pieces of a sentence or two, whether or not the text shows where sentences end."""
    breaks, start, stops = [], 0, set(_stops(tokens) if len(tokens) > 2 * _PIECE_TOKENS else ())
    while len(tokens) - start > 2 * _PIECE_TOKENS:
        near = range(start + _PIECE_TOKENS // 2, start + 3 * _PIECE_TOKENS // 2)
        start = next((gap for gap in near if gap in stops), start + _PIECE_TOKENS)
        breaks.append(start)
    return breaks
