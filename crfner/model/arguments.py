"""What callers pass as sentences, checked and made plain before any work is done on it."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from crfner.corpus.reading import Corpus
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError

Tokens = Sequence[str] | Sentence


def _is_ordered(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, Mapping | Set | bytes)


def _strings(given: Any, what: str) -> tuple[str, ...]:
    if not _is_ordered(given):
        raise CrfnerError(f"{what} must be a list of strings, not {type(given).__name__}")
    strings = tuple(given)
    for each in strings:
        if not isinstance(each, str):
            raise CrfnerError(f"{what} must be strings, and {each!r} is not")
    return strings


def _span(given: Any) -> Span:
    try:
        start, end, name = given
        if isinstance(name, str) and name:
            if type(given) is Span and type(start) is type(end) is int:
                return given
            return Span(operator.index(start), operator.index(end), str(name))
    except (TypeError, ValueError):
        pass
    raise CrfnerError(f"a span is two whole numbers and the name of a type, unlike {given!r}")


def _plain(sentence: Sentence) -> Sentence:
    """With Python's own integers and tuples in place of NumPy's, which cannot be stored."""
    given = sentence.tokens
    tokens = given if isinstance(given, str) else _strings(given, "tokens")
    spans, free = tuple(map(_span, sentence.spans)), 0
    for span in spans:
        if not free <= span.start < span.end <= len(tokens):
            raise CrfnerError(
                f"{span} is empty, out of order, overlaps another span or lies outside the sentence"
            )
        free = span.end
    columns = tuple(_strings(column, "a column's values") for column in sentence.columns)
    stored_as_is = type(given) in (str, tuple, list) and type(sentence.spans) is tuple
    if stored_as_is and not columns and all(map(operator.is_, spans, sentence.spans)):
        return sentence  # a large corpus is not held twice for nothing
    return replace(sentence, tokens=tokens, spans=spans, columns=columns)


def checked_corpus(sentences: Iterable[Sentence], role: str) -> Sequence[Sentence]:
    """A corpus that can serve for `role`, "training" or "dev"."""
    corpus: Sequence[Sentence]
    if isinstance(sentences, Corpus):  # its reader has checked it
        corpus, name = sentences, sentences.path
    else:
        name = f"the {role} corpus"
        listable = _is_ordered(sentences) and not isinstance(sentences, str | os.PathLike)
        corpus = list(sentences) if listable else []
        if not corpus or not all(isinstance(sentence, Sentence) for sentence in corpus):
            raise CrfnerError(f"{name} must be one or more sentences, as crfner.read gives")
        for index, sentence in enumerate(corpus):
            try:
                corpus[index] = _plain(sentence)
            except CrfnerError as error:
                raise CrfnerError(f"sentence {index + 1} of {name}: {error}") from None
    if not any(sentence.spans for sentence in corpus):
        raise CrfnerError(f"{name}: has no entities, so it cannot serve for {role}")
    return corpus


def _whole(given: Any, by_character: bool) -> Sentence:
    if isinstance(given, Sentence):
        if isinstance(given.tokens, str | tuple | list):
            return given
        return replace(given, tokens=_strings(given.tokens, "tokens"))
    if not isinstance(given, str):
        return Sentence(_strings(given, "a sentence's tokens"))
    if not by_character:
        raise CrfnerError(
            "a sentence must be a list of tokens, not a string; for text, use extract"
        )
    return Sentence(given)


def unpacked(
    sentences: Iterable[Tokens], by_character: bool
) -> tuple[list[Sequence[str]], list[Sequence[Sequence[str]]]]:
    """Each sentence's tokens, and its extra columns if any sentence can have those."""
    if isinstance(sentences, str) or not _is_ordered(sentences):
        raise CrfnerError("give a list of sentences, each a list of tokens; for text, use extract")
    given = list(sentences)
    if set(map(type, given)) <= ({list, tuple, str} if by_character else {list, tuple}):
        return given, []  # type: ignore[return-value]
    whole = [_whole(each, by_character) for each in given]
    return [sentence.tokens for sentence in whole], [sentence.columns for sentence in whole]
