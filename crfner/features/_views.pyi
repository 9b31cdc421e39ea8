from collections.abc import Callable
from typing import Any

def describe(
    rules: tuple[tuple[int, int, Callable[[str], object]], ...],
    words: tuple[str, ...],
    lower: Callable[[str], str],
    /,
) -> list[list[Any]]: ...
