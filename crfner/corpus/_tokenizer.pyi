from collections.abc import Callable

def cut(
    texts: tuple[str, ...],
    rules: tuple[bytes, frozenset[str], int, Callable[[str], int]],
    most: int,
    /,
) -> tuple[list[list[str]], bytes]: ...
