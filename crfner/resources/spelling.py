"""Finding a token in a resource that may have spelt it another way."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from crfner.lazy import cached_property

HANDLE = "@user"
LINK = "http://url"

_DIGIT = re.compile(r"\d")
_STRETCHED = re.compile(r"([^\W\d])\1{2,}")
_LINK_START = re.compile(r"(?i)https?://|www\.")


def is_link(token: str) -> bool:
    return _LINK_START.match(token) is not None


def canonical(token: str) -> str:
    """The form in which our own resources keep a token: one case and width, no handle or link."""
    if token[:1] == "@" and len(token) > 1:
        return HANDLE
    if is_link(token):
        return LINK
    if token.isascii():
        return token.lower()
    # Some spacing accents decompose into a space and a mark.
    return unicodedata.normalize("NFKC", token).replace(" ", "").replace("’", "'").lower()


def zero_digits(token: str) -> str:
    return _DIGIT.sub("0", token)


def _spellings(token: str) -> Iterator[str]:
    """Other forms under which a resource may list `token`, after its lower case, nearest first."""
    form = canonical(token)
    yield form
    if form == HANDLE:
        yield from ("<user>", "<@MENTION>")  # as in GloVe's and CMU's tweet resources
    elif form == LINK:
        yield from ("<url>", "<URL-t.co>")
    else:
        yield form.capitalize()
        if form[:1] == "#" and len(form) > 1:
            yield from (token[1:], form[1:])
        if not form.isalpha():
            yield zero_digits(form)
        if _STRETCHED.search(form):  # "sooooo"
            yield from (_STRETCHED.sub(r"\1\1", form), _STRETCHED.sub(r"\1", form))
        if len(form) > 3:
            yield f"#{form}"


@lru_cache(1024)  # each of a model's resources is asked about the same new words in turn
def _recent_spellings(token: str) -> tuple[str, ...]:
    return tuple(_spellings(token))


class Vocabulary:
    """A resource's words. Their index is built on first use, so that loading stays quick."""

    def __init__(self, words: Sequence[str]) -> None:
        if not isinstance(words, list | tuple) or not set(map(type, words)) <= {str}:
            raise ValueError("the words are not a list of strings")
        self.words = list(words)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def rows(self) -> dict[str, int]:
        """Where each word first occurs."""
        return dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    def find(self, token: str) -> int | None:
        """The row of `token`, or else of its nearest other spelling."""
        rows = self.rows
        if token in rows:
            return rows[token]
        if (lower := token.lower()) in rows:
            return rows[lower]
        for form in _recent_spellings(token):
            if form in rows:
                return rows[form]
        return None
