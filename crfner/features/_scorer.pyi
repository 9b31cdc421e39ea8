from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from crfner.crf.weights import StateWeights
from crfner.features._views import _Rule

def open_words(
    views: tuple[tuple[_Rule | None, dict[str, int]], ...],
    lower: Callable[[str], str],
    readings: ndarray,
    rows: int,
    weights: StateWeights,
    /,
) -> object: ...
def fill_words(
    scorer: object,
    words: tuple[str, ...],
    values: list[Sequence[Any] | None],
    blocks: tuple[tuple[int, ndarray, ndarray, ndarray], ...],
    rows: ndarray,
    keys: ndarray,
    /,
) -> None: ...
def open_places(
    views: int,
    joins: tuple[tuple[ndarray, int, int, int], ...],
    by_word: ndarray,
    by_key: ndarray,
    weights: StateWeights,
    /,
) -> object: ...
def add_scores(
    scorer: object,
    stream: ndarray,
    positions: ndarray,
    word_rows: ndarray,
    word_keys: ndarray | None,
    keys: ndarray,
    further: tuple[tuple[ndarray, ndarray], ...],
    scores: ndarray,
    /,
) -> None: ...
