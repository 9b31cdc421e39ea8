from collections.abc import Sequence
from typing import Any

from numpy import ndarray

def pair_ids(table: ndarray, left: ndarray, right: ndarray, ids: ndarray, count: int, /) -> int: ...
def match_phrases(trie: ndarray, kinds: ndarray, symbols: ndarray, marks: ndarray, /) -> None: ...
def intern(
    sentences: list[Sequence[str]],
    known: dict[str, int],
    fresh: list[str],
    recent: ndarray,
    ids: ndarray,
    /,
) -> int: ...
def intern_cut(
    texts: tuple[str, ...],
    lengths: Sequence[int],
    edges: Sequence[int],
    known: dict[str, int],
    fresh: list[str],
    recent: ndarray,
    ids: ndarray,
    /,
) -> int: ...
def intern_characters(
    text: str, known: dict[str, int], fresh: list[str], by_code_point: ndarray, ids: ndarray, /
) -> int: ...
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
    guesser: tuple[Any, ...],
    known: dict[Any, int],
    words: list[str],
    facts: bytearray,
    lengths: Sequence[int],
    ids: ndarray,
    forced: int,
    /,
) -> int | None: ...
def name_lists(starts: ndarray, ids: ndarray, names: tuple[str, ...], /) -> list[list[str]]: ...
def word_lists(
    text: str, starts: ndarray, ends: ndarray, ids: ndarray, singles: list[str], /
) -> list[list[str]]: ...
