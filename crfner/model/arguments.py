"""What callers pass as sentences to tag, checked before any work is done on them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError

Tokens = Sequence[str] | Sentence


def is_ordered(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, Mapping | Set | bytes)


def checked_strings(given: Any, what: str) -> tuple[str, ...]:
    if not is_ordered(given):
        raise CrfnerError(f"{what} must be a list of strings, not {type(given).__name__}")
    strings = tuple(given)
    for each in strings:
        if not isinstance(each, str):
            raise CrfnerError(f"{what} must be strings, and {each!r} is not")
    return strings


def _whole(given: Any, by_character: bool) -> Sentence:
    if isinstance(given, Sentence):
        if isinstance(given.tokens, str | tuple | list):
            return given
        return replace(given, tokens=checked_strings(given.tokens, "tokens"))
    if not isinstance(given, str):
        return Sentence(checked_strings(given, "a sentence's tokens"))
    if not by_character:
        raise CrfnerError(
            "a sentence must be a list of tokens, not a string; for text, use extract"
        )
    return Sentence(given)


def checked_texts(texts: Iterable[str]) -> list[str]:
    """A missing value, such as a gap in a pandas column, is an empty text."""
    if isinstance(texts, str) or not is_ordered(texts):
        raise CrfnerError("give a list of texts; for one, use extract")
    if getattr(texts, "ndim", 1) != 1:  # a data frame would give the names of its columns
        raise CrfnerError('give one column of the table, such as table["text"]')
    given = list(texts)
    if set(map(type, given)) <= {str}:
        return given
    for index, text in enumerate(given):
        if not isinstance(text, str):
            if str(text) not in ("None", "nan", "<NA>"):
                raise CrfnerError(f"texts[{index}] is {text!r}, not a string")
            given[index] = ""
    return given


def checked_sentences(sentences: Iterable[Tokens], by_character: bool) -> list[Tokens]:
    """None of those given back is a string, which a splitter would take for raw text."""
    if isinstance(sentences, str) or not is_ordered(sentences):
        raise CrfnerError("give a list of sentences, each a list of tokens; for text, use extract")
    given = list(sentences)
    if set(map(type, given)) <= {list, tuple}:
        return given
    return [_whole(each, by_character) for each in given]
