from collections.abc import Callable
from typing import Any

_Rule = tuple[int, int, Callable[[str], object], dict[str, int]]

def describe(rule: _Rule, lower: Callable[[str], str], words: tuple[str, ...], /) -> list[Any]: ...
