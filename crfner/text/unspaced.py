"""Finding the words of scripts that put no spaces between them, such as Thai and Japanese.

A segmenter decides every gap that has a letter of such a script on either side. The tokenizer
decides all the others, so Latin words, numbers and links are split as in any other text.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from crfner.archive import Tree
from crfner.corpus.cut import Cut
from crfner.corpus.tokenizer import Tokenizer
from crfner.text.breaks import LINE_END

# The kinds of character. Punctuation and symbols are each a kind of their own.
LETTER, FOLLOWS, LEADS, MARK, OTHER_LETTER, DIGIT, SPACE, NEW_LINE = "UFLma0 \n"
UNSPACED_KINDS = frozenset((LETTER, FOLLOWS, LEADS))
_SCRIPTS = r"[\p{Line_Break=Complex_Context}\p{Tibetan}\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ〆]"
_PATTERNS = {
    # Vowels written before their consonant, and the signs that stack the next one under the last.
    LEADS: rf"(?={_SCRIPTS})[\p{{Logical_Order_Exception}}\p{{InSC=Invisible_Stacker}}]",
    # Other vowel signs, and tone marks.
    FOLLOWS: rf"(?={_SCRIPTS})[\p{{InSC=Vowel_Dependent}}\p{{M}}\p{{Grapheme_Extend}}]",
    LETTER: _SCRIPTS,
    MARK: r"[\p{M}\p{Join_Control}]",
    OTHER_LETTER: r"\p{L}",
    DIGIT: r"\d",
    NEW_LINE: LINE_END.pattern,
    SPACE: r"\s",
}
# Text has been split into words already if it has this many spaces between such letters, and
# this many of those for each further cut that the segmenter would make.
_SPACES_OF_SPLIT_TEXT = 4


@cache
def _kind_patterns() -> dict[str, re.Pattern[str]]:
    import regex

    return {kind: regex.compile(pattern) for kind, pattern in _PATTERNS.items()}


class _Kinds(dict[int, str]):
    """A table for str.translate that fills itself in."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        matching = (kind for kind, pattern in _kind_patterns().items() if pattern.match(character))
        return self.setdefault(point, next(matching, character))


_KINDS = _Kinds()


def kinds_of(text: str) -> str:
    return text.translate(_KINDS)


def is_unspaced(text: str) -> bool:
    """Whether it has a letter of a script without spaces."""
    return not text.isascii() and not UNSPACED_KINDS.isdisjoint(kinds_of(text))


def _points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _among(kinds: np.ndarray, wanted: Iterable[str]) -> np.ndarray:
    return np.isin(kinds, list(map(ord, wanted)))


def _before(values: np.ndarray) -> np.ndarray:
    """At each character, the value of the one before."""
    return np.roll(values, 1)


def _runs(mask: np.ndarray) -> np.ndarray:
    """The start and end of each run of True, in a mask that starts and ends with False."""
    return np.flatnonzero(mask != _before(mask)).reshape(-1, 2)


def _filled(extents: np.ndarray, size: int) -> np.ndarray:
    """The reverse of `_runs`."""
    steps = np.zeros(size, np.int8)
    steps[extents[:, 0]] = 1
    steps[extents[:, 1]] -= 1
    return steps.cumsum(dtype=np.int8).astype(bool)


def _counts(mask: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """How many are True in each extent."""
    totals = np.append(0, mask.cumsum())
    return totals[extents[:, 1]] - totals[extents[:, 0]]


class WordFinder(Protocol):
    """A segmenter."""

    def word_starts(self, pieces: list[str]) -> np.ndarray:
        """For each character of these texts without white space, whether a word starts there."""

    def to_tree(self) -> Tree: ...


@dataclass(frozen=True, eq=False)
class Words:
    """What a corpus has taught about its words."""

    finder: WordFinder | None = None
    """Without one, each letter with its vowel signs and marks is a token."""
    joining: str = ""
    """The other kinds of character that its words have next to such a letter, as in 1998年."""
    space: str | None = None
    """The token that it writes for a real space, if it has one."""

    def cut(self, tokenizer: Tokenizer, texts: Sequence[str]) -> Cut:
        """As `Tokenizer.cut`, with a token for each run of spaces if the corpus has those."""
        if not self.space and not any(map(is_unspaced, texts)):
            return tokenizer.cut(texts)
        # The texts are worked on as one, with a line end around each. Gap i precedes character i.
        text = "\n".join(["", *texts, ""])
        ends = np.cumsum([len(each) + 1 for each in texts], dtype=np.int64)
        bounds = np.column_stack([np.append(0, ends)[:-1] + 1, ends])
        kinds = _points(kinds_of(text))
        marks = kinds == ord(MARK)
        bases = np.maximum.accumulate(np.where(marks, 0, np.arange(len(kinds))))
        own = _among(kinds, UNSPACED_KINDS)[bases]

        blanked = np.where(own, ord(" "), _points(text)).astype("<u4").tobytes()
        rest = blanked.decode("utf-32-le", "surrogatepass")
        others = tokenizer.cut([rest[start:end] for start, end in bounds.tolist()])
        tokens = np.reshape(others.edges, (-1, 2)) + np.repeat(bounds[:, :1], others.lengths, 0)
        solid = own | _filled(tokens, len(text))

        inner = own & _before(own)
        cuts = self._word_starts(text, own, solid)
        cuts &= ~(marks | (kinds == ord(FOLLOWS)) | _before(kinds == ord(LEADS)))
        spaces = _runs(_among(kinds, SPACE) & ~solid)
        spaces = spaces[solid[spaces[:, 0] - 1] & solid[spaces[:, 1]]]
        parting = np.zeros(len(text), bool)
        parting[spaces[:, 1]] = own[spaces[:, 0] - 1] & own[spaces[:, 1]]
        needed = _SPACES_OF_SPLIT_TEXT * np.maximum(1, _counts(cuts & inner, bounds))
        given = _filled(bounds[_counts(parting, bounds) >= needed], len(text))
        if self.finder:
            cuts &= ~(given & inner)

        apart = ~own & ~_among(kinds, self.joining)
        cuts = np.where(own | _before(own), cuts | apart | _before(apart), False)
        cuts[tokens[~own[tokens[:, 0] - 1], 0]] = True
        if self.space:
            spaces = spaces[~given[spaces[:, 0]]]
            cuts[spaces] = True
            solid |= _filled(spaces, len(text))

        starts = np.flatnonzero(solid & (cuts | ~_before(solid)))
        stops = np.flatnonzero(_before(solid) & (cuts | ~solid))
        lengths = np.diff(np.searchsorted(starts, ends), prepend=0)
        edges = np.column_stack([starts, stops]) - np.repeat(bounds[:, :1], lengths, 0)
        return Cut(tuple(texts), array("i", lengths), array("q", edges.astype(np.int64).tobytes()))

    def _word_starts(self, text: str, own: np.ndarray, solid: np.ndarray) -> np.ndarray:
        """The finder reads each stretch between spaces that has any of its `own` letters."""
        starts, pieces = np.ones(len(text), bool), _runs(solid)
        pieces = pieces[_counts(own, pieces) > 0]
        if self.finder and len(pieces):
            found = self.finder.word_starts([text[start:end] for start, end in pieces.tolist()])
            starts[_filled(pieces, len(text))] = found
        return starts

    def spelt(self, sentences: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        """With the tokens that are spaces written as the corpus writes them."""
        if not (space := self.space):
            return sentences
        return [[space if token.isspace() else token for token in own] for own in sentences]
