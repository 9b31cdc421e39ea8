from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

_Rule = tuple[int, int, Callable[[str], object], dict[str, int]]
_Lower = Callable[[str], str]

def describe(rule: _Rule, lower: _Lower, words: tuple[str, ...], /) -> list[Any]: ...
def open_views(
    views: tuple[tuple[_Rule | None, dict[str, int]], ...], lower: _Lower, /
) -> object: ...
def word_attributes(
    views: object,
    words: tuple[str, ...],
    values: list[Sequence[Any] | None],
    readings: ndarray,
    rows: int,
    offsets: ndarray,
    keys: ndarray,
    /,
) -> bytes: ...
