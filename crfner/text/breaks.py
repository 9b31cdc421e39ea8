"""Where a document is broken into sentences like those of the training corpus.

A break is given as the index of the token that follows it.
"""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from string import ascii_lowercase

from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Offsets, Sentence
from crfner.corpus.tokenizer import ABBREVIATIONS

LINE_END = re.compile("\r\n|[\n\r\v\x85\u2028]|([\f\u2029])")  # group 1 ends a paragraph by itself
_STOPS = frozenset((*".!?。！？؟।።", "...", "…"))
_CLOSERS = frozenset((*"\"')]”’」』）", "''"))
_LAST_TOKENS = _STOPS | _CLOSERS
_ABBREVIATED = frozenset((*map(str.lower, ABBREVIATIONS), *ascii_lowercase))
_NEAR = 12  # tokens
_WIDEST_WRAP = 120  # characters
_FULL = 0.8  # of the widest line; proportional type fills a line with more characters or fewer
_PIECE_TOKENS = 40
_TOLERATED = 0.005  # the share of entities that a kind of break may cut through


def _has_line_end(text: str) -> bool:
    """Many times quicker than a search for LINE_END."""
    in_ascii = "\n" in text or "\r" in text or "\v" in text or "\f" in text
    return in_ascii or "\x85" in text or "\u2028" in text or "\u2029" in text


def _line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r")


def _ends_sentence(tokens: Sequence[str], gap: int, any_case: bool = False) -> bool:
    """Not after St or J with its full stop, nor before a number, nor before a small letter unless
    the text has no capitals there."""
    last = gap - 1 - (gap > 1 and tokens[gap - 1] in _CLOSERS)
    if tokens[last] not in _STOPS or (first := tokens[gap]) in _STOPS or first in _CLOSERS:
        return False
    before = tokens[last - 1] if last else ""
    abbreviated = len(before) <= 3 and before.istitle()
    goes_on = first[:1].islower()
    if any_case:
        goes_on = goes_on and not "".join(tokens[max(0, gap - _NEAR) : gap + _NEAR]).islower()
        small = first[:1].islower()
        abbreviated |= (before.isupper() or small) and before.lower() in _ABBREVIATED
    return tokens[last] != "." or not (abbreviated or goes_on or first[:1].isdigit())


def _stops(tokens: Sequence[str], any_case: bool = False) -> list[int]:
    gaps = compress(range(1, len(tokens)), map(_LAST_TOKENS.__contains__, tokens))
    return [gap for gap in gaps if _ends_sentence(tokens, gap, any_case)]


def has_several_sentences(tokens: Sequence[str]) -> bool:
    return bool(_stops(tokens, any_case=True))


def _paragraphs(text: str, offsets: Offsets) -> Iterator[list[int]]:
    """For each paragraph, where each of its lines starts, and then where it ends."""
    lines = [0]
    for gap, ((before, _), (start, _)) in enumerate(pairwise(offsets), 1):
        if ends := LINE_END.findall(text, before, start):  # a broken word holds one too
            lines.append(gap)
            if len(ends) > 1 or ends[0]:
                yield lines
                lines = [gap]
    yield [*lines, len(offsets)]


def _meant_line_ends(lines: list[int], offsets: Offsets) -> list[int]:
    """All of a paragraph's line ends but those made by wrapping, as in an e-mail or a PDF file.

    Text is wrapped if most lines end only because the next token would not have fitted.
    """
    ends = lines[1:-1]
    width = max(offsets[last - 1][1] - offsets[first][0] for first, last in pairwise(lines))
    short = [
        last
        for first, last in pairwise(lines[:-1])
        if last - first < 3 or offsets[last][1] - offsets[first][0] <= _FULL * width
    ]
    return short if width <= _WIDEST_WRAP and 3 * len(short) <= len(ends) else ends


@dataclass(frozen=True)
class Breaks:
    """Text is always broken between paragraphs. The switches add other places."""

    lines: bool = False
    stops: bool = False
    """After a full stop, a question mark and the like."""
    any_case: bool = False
    """Whether those are found in text that is all in lower case or in capitals too."""

    def find(self, tokens: Sequence[str], text: str, offsets: Offsets) -> list[int]:
        breaks = set(_stops(tokens, self.any_case)) if self.stops else set()
        if offsets and _has_line_end(text):
            for lines in _paragraphs(text, offsets):
                breaks.update(lines[:1], _meant_line_ends(lines, offsets) if self.lines else ())
        return sorted(breaks - {0})

    def sentences(self, documents: Cut, written: Cut) -> tuple[Cut, Sequence[int]]:
        """The documents broken up, and the index of the one that each sentence is from.

        `written` has the same tokens in the texts as they were before cleaning.
        """
        texts = documents.texts
        if not self.stops and not _has_line_end("".join(texts)):
            return documents, range(len(texts))
        lengths, owners = array("i"), []
        for index, (text, length) in enumerate(zip(texts, documents.lengths, strict=True)):
            tokens = documents[index] if self.stops else ()
            offsets = documents.offsets(index) if _has_line_end(text) else ()
            start, ends = 0, self.find(tokens, text, offsets) if tokens or offsets else []
            if offsets and _line_ends(text) != _line_ends(written.texts[index]):
                # Mending a word joins two lines, which hides that the text was wrapped.
                as_written = self.find(tokens, written.texts[index], written.offsets(index))
                ends = sorted(set(ends).intersection(as_written))
            for end in ends:
                lengths.append(end - start)
                owners.append(index)
                start = end
            lengths.append(length - start)
            owners.append(index)
        return Cut(tuple(map(texts.__getitem__, owners)), lengths, documents.edges), owners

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
    breaks, start = [], 0
    while len(tokens) - start > 2 * _PIECE_TOKENS:
        near = range(start + _PIECE_TOKENS // 2, start + 3 * _PIECE_TOKENS // 2)
        start = next((gap for gap in near if _ends_sentence(tokens, gap)), start + _PIECE_TOKENS)
        breaks.append(start)
    return breaks
