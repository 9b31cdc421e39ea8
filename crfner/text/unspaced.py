"""Finding the words of scripts that put no spaces between them, such as Thai and Japanese.

A segmenter decides every gap that has a letter of such a script on either side. The tokenizer
decides all the others, so Latin words, numbers and links are split as in any other text.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from crfner.archive import Tree
from crfner.corpus.cut import Cut, Numbers
from crfner.corpus.tokenizer import Tokenizer
from crfner.text.breaks import LINE_END

# The kinds of character. Punctuation and symbols are each a kind of their own.
LETTER, FOLLOWS, LEADS, STACKS, MARK, OTHER_LETTER, DIGIT, SPACE, NEW_LINE = "UFLSma0 \n"
UNSPACED_KINDS = frozenset((LETTER, FOLLOWS, LEADS, STACKS))
LEAST_SHARE = 0.05  # of a corpus's tokens; fewer in these scripts are just foreign words
SPACE_TOKENS = frozenset(("_", "<_>", "<space>", "▁", " ", "\u3000"))  # as corpora write a space
_ALPHABETS = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and their kin
_SCRIPTS = rf"[{_ALPHABETS}\p{{Tibetan}}\p{{Han}}\p{{Hiragana}}\p{{Katakana}}ーｰﾞﾟ〆]"
_PATTERNS = {
    STACKS: rf"(?={_SCRIPTS})\p{{InSC=Invisible_Stacker}}",  # one consonant under another
    LEADS: rf"(?={_SCRIPTS})\p{{Logical_Order_Exception}}",  # a vowel written before its consonant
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
def _pattern(source: str) -> re.Pattern[str]:
    import regex

    return regex.compile(source)


class _Kinds(dict[int, str]):
    """A table for str.translate that fills itself in."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        matching = (kind for kind, source in _PATTERNS.items() if _pattern(source).match(character))
        return self.setdefault(point, next(matching, character))


_KINDS = _Kinds()


def kinds_of(text: str) -> str:
    return text.translate(_KINDS)


def is_unspaced(text: str) -> bool:
    """Whether it has a letter of a script without spaces."""
    return not text.isascii() and not UNSPACED_KINDS.isdisjoint(kinds_of(text))


def is_of_phrases(tokens: Iterable[str]) -> bool:
    """Whether many are in a script such as Thai, of which the tokenizer takes a whole phrase for
    one word. Ideographs it takes one by one."""
    found = [bool(_pattern(_ALPHABETS).search(token)) for token in tokens]
    return sum(found) > LEAST_SHARE * len(found)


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


class _Joined(NamedTuple):
    """A batch of texts as one, with a line end around each. A mask has a value for each of its
    characters; one of cuts is True where a token may start."""

    text: str
    bounds: np.ndarray
    """The start and end of each of the texts."""
    kinds: np.ndarray
    own: np.ndarray
    """The letters of scripts without spaces, with their marks."""
    others: np.ndarray
    """Where the tokens start that the tokenizer finds once those letters are blanked out."""
    solid: np.ndarray
    """The characters that are among the first, or in the second."""

    @classmethod
    def of(cls, texts: Sequence[str], tokenizer: Tokenizer) -> "_Joined":
        text = "\n".join(["", *texts, ""])
        ends = np.cumsum([len(each) + 1 for each in texts], dtype=np.int64)
        bounds = np.column_stack([np.append(0, ends)[:-1] + 1, ends])
        kinds = _points(kinds_of(text))
        bases = np.maximum.accumulate(np.where(kinds == ord(MARK), 0, np.arange(len(kinds))))
        own = _among(kinds, UNSPACED_KINDS)[bases]
        blanked = np.where(own, ord(" "), _points(text)).astype("<u4").tobytes()
        rest = blanked.decode("utf-32-le", "surrogatepass")
        cut = tokenizer.cut([rest[start:end] for start, end in bounds.tolist()])
        others = np.reshape(cut.edges, (-1, 2)) + np.repeat(bounds[:, :1], cut.lengths, 0)
        return cls(text, bounds, kinds, own, others[:, 0], own | _filled(others, len(text)))

    def spaces(self) -> np.ndarray:
        """The start and end of each run of them between two tokens of one line."""
        runs = _runs(_among(self.kinds, SPACE) & ~self.solid)
        return runs[self.solid[runs[:, 0] - 1] & self.solid[runs[:, 1]]]

    def in_words(self, cuts: np.ndarray, spaces: np.ndarray) -> np.ndarray:
        """The characters of the texts whose words have been set apart already."""
        own, bounds, parting = self.own, self.bounds, np.zeros(len(cuts), bool)
        parting[spaces[:, 1]] = own[spaces[:, 0] - 1] & own[spaces[:, 1]]
        needed = _SPACES_OF_SPLIT_TEXT * np.maximum(1, _counts(cuts & own & _before(own), bounds))
        return _filled(bounds[_counts(parting, bounds) >= needed], len(cuts))

    def tokens(self, solid: np.ndarray, cuts: np.ndarray) -> tuple[Numbers, Numbers]:
        """The `lengths` and `edges` of a Cut of the texts."""
        starts = np.flatnonzero(solid & (cuts | ~_before(solid)))
        ends = np.flatnonzero(_before(solid) & (cuts | ~solid))
        lengths = np.diff(np.searchsorted(starts, self.bounds[:, 1]), prepend=0)
        edges = np.column_stack([starts, ends]) - np.repeat(self.bounds[:, :1], lengths, 0)
        return array("i", lengths), array("q", edges.astype(np.int64).tobytes())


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
        joined = _Joined.of(texts, tokenizer)
        own, solid, spaces = joined.own, joined.solid, joined.spaces()
        cuts = self._word_starts(joined)
        given = joined.in_words(cuts, spaces)
        if self.finder:
            cuts &= ~(given & own & _before(own))
        apart = ~own & ~_among(joined.kinds, self.joining)
        cuts = (own | _before(own)) & (cuts | apart | _before(apart))
        cuts[joined.others[~own[joined.others - 1]]] = True
        if self.space:
            spaces = spaces[~given[spaces[:, 0]]]
            cuts[spaces] = True
            solid = solid | _filled(spaces, len(solid))
        return Cut(tuple(texts), *joined.tokens(solid, cuts))

    def _word_starts(self, joined: _Joined) -> np.ndarray:
        """The finder reads each stretch between spaces that has a letter of these scripts."""
        text, kinds, pieces = joined.text, joined.kinds, _runs(joined.solid)
        starts, pieces = np.ones(len(text), bool), pieces[_counts(joined.own, pieces) > 0]
        if self.finder and len(pieces):
            found = self.finder.word_starts([text[start:end] for start, end in pieces.tolist()])
            starts[_filled(pieces, len(text))] = found
        bound = _among(kinds, MARK + FOLLOWS + STACKS) | _before(_among(kinds, LEADS + STACKS))
        return starts & ~bound

    def spelt(self, sentences: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        """With the tokens that are spaces written as the corpus writes them."""
        if not (space := self.space):
            return sentences
        return [
            [space if t.isspace() or t in SPACE_TOKENS else t for t in own] for own in sentences
        ]
