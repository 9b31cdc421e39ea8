"""Finding a token in a resource that may have spelt it another way."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crfner import _engine
from crfner.corpus.characters import compact
from crfner.lazy import HasNative, cached_property

NEAREST_SPELLING, BARE_WORD, WITHOUT_HASH, ANY_CASE = range(4)
"""The ways to find a word. csrc/engine/indexes.c has them."""
HANDLE = "@user"
LINK = "http://url"

_DIGIT = re.compile(r"\d")
_LINK_START = re.compile(r"(?i)https?://|www\.")


def is_link(token: str) -> bool:
    return _LINK_START.match(token) is not None


def canonical(token: str) -> str:
    """The form in which our own resources keep a token: one case and width, no handle or link."""
    if token[:1] == "@" and len(token) > 1:
        return HANDLE
    if is_link(token):
        return LINK
    return compact(token)


def zero_digits(token: str) -> str:
    return _DIGIT.sub("0", token)


class Vocabulary(HasNative):
    """A resource's words. Their index is built on first use, so that loading stays quick."""

    def __init__(self, words: Sequence[str]) -> None:
        if not isinstance(words, list | tuple) or not set(map(type, words)) <= {str}:
            raise ValueError("the words are not a list of strings")
        self.words = list(words)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.words = state["words"]  # an earlier release's pickle may hold its index too

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def native(self) -> object:
        return _engine.open_index(self.words)

    def rows(self, tokens: Iterable[str], finder: int = NEAREST_SPELLING) -> np.ndarray:
        """Where each token first occurs, or else its nearest other spelling; -1 if none does."""
        return np.frombuffer(_engine.find_rows(self.native, finder, tuple(tokens)), np.int32)

    def find(self, token: str) -> int | None:
        row = int(self.rows([token])[0])
        return None if row < 0 else row
