"""Texts cut into tokens, held as numbers. Tagging needs a string only for a rare token."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, TypeAlias

from crfner import _engine
from crfner.corpus.sentence import Offsets
from crfner.lazy import cached_property

Numbers: TypeAlias = "array[int]"


class Cut(Sequence[Sequence[str]]):
    """A sequence of sentences. Sentence s is the next `lengths[s]` tokens, and lies in `texts[s]`.

    Token t of them all is characters `edges[2 * t]` up to `edges[2 * t + 1]` of its text.
    `lengths` is an array of int32, and `edges` one of int64.
    """

    def __init__(self, texts: tuple[str, ...], lengths: Numbers, edges: Numbers):
        self.texts, self.lengths, self.edges = texts, lengths, edges

    @classmethod
    def at(cls, texts: Iterable[str], offsets: Sequence[Offsets]) -> "Cut":
        edges = array("q", chain.from_iterable(chain.from_iterable(offsets)))
        return cls(tuple(texts), array("i", map(len, offsets)), edges)

    def tokens(self) -> list[list[str]]:
        return _engine.tokens(self)

    @cached_property
    def starts(self) -> list[int]:
        """Each sentence's first token, and then the number of tokens."""
        return list(accumulate(self.lengths, initial=0))

    @cached_property
    def _tokens(self) -> list[list[str]]:
        return self.tokens()

    def offsets(self, sentence: int) -> list[tuple[int, int]]:
        """Where its tokens start and end."""
        own = self.edges[2 * self.starts[sentence] : 2 * self.starts[sentence + 1]]
        return list(zip(own[::2], own[1::2], strict=True))

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Sequence[str]]:
        return iter(self._tokens)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._tokens[index]
        first, last, _ = index.indices(len(self))
        edges = self.edges[2 * self.starts[first] : 2 * self.starts[last]]
        return Cut(self.texts[first:last], self.lengths[first:last], edges)
