"""csrc/engine. Arrays come back as bytearrays, of int32 unless a comment says otherwise."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

Span = tuple[int, int, int, int, float]

# Tagging.
def open_predictor(plan: object, /) -> object: ...
def extract(predictor: object, texts: tuple[Any, ...], threshold: float, /) -> list[list[Any]]: ...
def predict(predictor: object, tokens: tuple[Any, ...], threshold: float, /) -> list[list[str]]: ...
def segment(predictor: object, texts: tuple[Any, ...], threshold: float, /) -> list[list[str]]: ...
def label(
    predictor: object,
    sentences: Sequence[Sequence[str]],
    documents: np.ndarray | None,
    columns: object,
    threshold: float,
    wanted: str,
    /,
) -> Any: ...

# Its stages, for training. From texts to tokens; edges are int64:
def open_tokenizer(tokenizer: object, mend: Callable[[str], object], /) -> object: ...
def clean(tokenizer: object, texts: tuple[str, ...], kind: str, /) -> list[tuple[int, str]]:
    """The index and clean form of each of the "texts", "tokens" or "characters" that changes."""

def cut(tokenizer: object, texts: tuple[str, ...], most: int, /) -> tuple[bytearray, bytearray]:
    """The lengths and edges of a Cut."""

def split(
    tokenizer: object, breaks: object, texts: tuple[str, ...], cut: object, /
) -> tuple[list[tuple[int, str]], bytearray, bytearray, bytearray, bytearray]:
    """As `clean`; each sentence's text, and its length; the edges as read, and as written."""

def tokens(cut: object, /) -> list[list[str]]: ...
def find_breaks(breaks: object, tokens: tuple[str, ...], cut: object, /) -> bytearray:
    """A byte for each token: whether it follows a break."""

def word_places(pieces: tuple[str, ...], /) -> bytearray:
    """A byte for each character."""

# From tokens to features:
def open_types() -> object: ...
def words_of(types: object, first: int, usual: type, new: type, /) -> list[str]: ...
def open_casing(forms: Iterable[str], keys: Iterable[str], surprises: np.ndarray, /) -> object: ...
def read_stream(
    types: object, sentences: Sequence[Sequence[str]], gap: int, casing: object, forced: int, /
) -> tuple[tuple[bytearray, ...], int]:
    """A Stream's ids, starts, positions and padded ids; and whether any case was guessed."""

def open_index(words_or_hashes: Sequence[str] | np.ndarray, /) -> object: ...
def find_rows(index: object, finder: int, words: tuple[str, ...], /) -> bytearray: ...
def describe(rule: object, words: tuple[str, ...], /) -> list[Any]: ...
def number_values(
    known: dict[str, int], values: tuple[Any, ...], learn: bool, out: np.ndarray, /
) -> None:
    """Write a row for each value or list of values: their numbers, and then -1."""

def pair_ids(
    slots: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray, count: int, /
) -> int:
    """New pairs get the ids from `count` on, unless it is negative. Returns the new count."""

def match_phrases(
    slots: np.ndarray, kinds: np.ndarray, symbols: np.ndarray, marks: np.ndarray, /
) -> None: ...

# Documents and spans:
def repeats(
    types: object, stream: object, documents: np.ndarray, written: int, /
) -> tuple[bytearray, ...]: ...
def nearest(repeats: object, /) -> bytearray: ...
def recurrence(
    stream: object, documents: np.ndarray, repeats: object, others: np.ndarray, /
) -> bytearray: ...
def revise(
    decoder: object, scores: np.ndarray, starts: np.ndarray, repeats: object, weight: float, /
) -> None: ...
def spans(
    decoder: object, scores: np.ndarray, starts: np.ndarray, threshold: float, /
) -> list[Span]: ...
def inner_spans(
    plan: object, outer: tuple[Span, ...], covered: np.ndarray, threshold: float, /
) -> list[Span]: ...
