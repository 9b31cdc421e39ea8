from array import array
from collections.abc import Callable, Sequence

def cut(
    texts: tuple[str, ...],
    rules: tuple[bytes, array[int], int, Callable[[str], int]],
    most: int,
    /,
) -> tuple[bytes, bytes]: ...
def tokens(
    texts: tuple[str, ...], lengths: Sequence[int], edges: Sequence[int], /
) -> list[list[str]]: ...
def within_runs(texts: tuple[str, ...], classify: Callable[[str], int], /) -> bytes: ...
def plain(
    texts: tuple[str, ...],
    form_of: Callable[[str], int],
    changes_of: Callable[[str], list[tuple[int, int, str]]] | None,
    /,
) -> list[tuple[int, str, list[tuple[int, list[tuple[int, int, str]]]]]]: ...
def unusual(
    sentences: tuple[Sequence[str], ...], form_of: Callable[[str], int], /
) -> list[int]: ...
