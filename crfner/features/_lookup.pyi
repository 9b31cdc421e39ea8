from collections.abc import Sequence
from typing import Any

from numpy import ndarray

def pair_ids(table: ndarray, left: ndarray, right: ndarray, ids: ndarray, count: int, /) -> int: ...
def match_phrases(trie: ndarray, kinds: ndarray, symbols: ndarray, marks: ndarray, /) -> None: ...
def open_types(words: list[str], salt: int, /) -> object: ...
def intern(types: object, sentences: list[Sequence[str]], ids: ndarray, /) -> int: ...
def intern_cut(
    types: object,
    texts: tuple[str, ...],
    lengths: Sequence[int],
    edges: Sequence[int],
    ids: ndarray,
    /,
) -> int: ...
def intern_characters(types: object, text: str, by_code_point: ndarray, ids: ndarray, /) -> int: ...
def lay_out(
    lengths: Sequence[int],
    ids: ndarray,
    gap: int,
    starts: ndarray,
    positions: ndarray,
    stream: ndarray,
    /,
) -> None: ...
def guess_case(
    types: object,
    casing: tuple[Any, ...],
    lengths: Sequence[int],
    ids: ndarray,
    forced: int,
    /,
) -> int | None: ...
def number_values(
    known: dict[str, int], values: tuple[Any, ...], learn: bool, table: ndarray, /
) -> None: ...
def name_lists(starts: ndarray, ids: ndarray, names: tuple[str, ...], /) -> list[list[str]]: ...
def word_lists(
    text: str, starts: ndarray, ends: ndarray, ids: ndarray, singles: list[str], /
) -> list[list[str]]: ...
