"""python-crfsuite's input, feature dicts and lists of labels, as integer arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crfner.crf.design import Design
from crfner.errors import CrfnerError
from crfner.estimator import _dicts
from crfner.limits import MAX_LABELS, MAX_SENTENCE_TOKENS


def _plain(sentence: Any) -> Any:
    """A pycrfsuite.ItemSequence cannot be iterated, but lists its tokens' dicts."""
    return sentence.items() if type(sentence).__name__ == "ItemSequence" else sentence


def _check_iterable(sentences: object, argument: str) -> None:
    if not isinstance(sentences, Iterable) and not hasattr(sentences, "__getitem__"):
        raise CrfnerError(f"{argument} is {sentences!r:.60}; give a list of sentences")


class AttributeIndex:
    """Attribute names, numbered in the order first seen. Only `grow` changes it."""

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self._table = _dicts.new_table(names)

    def encode(self, sentences: Iterable[Any], argument: str = "X", grow: bool = False) -> Design:
        """Without `grow`, unknown attributes and values of 0 are left out."""
        _check_iterable(sentences, argument)
        parts = _dicts.convert(self._table, map(_plain, sentences), grow, CrfnerError, argument)
        types = np.int32, np.int64, np.int32, np.float32
        starts, offsets, ids, values = (
            np.frombuffer(part, kind) for part, kind in zip(parts, types, strict=True)
        )
        if starts[-1] > MAX_SENTENCE_TOKENS and np.diff(starts).max() > MAX_SENTENCE_TOKENS:
            place = f"{argument}[{np.diff(starts).argmax()}]"
            raise CrfnerError(f"{place} has over {MAX_SENTENCE_TOKENS:,} tokens; split it")
        return Design(_dicts.table_size(self._table), starts, offsets, ids, values)

    def names(self, ids: np.ndarray) -> tuple[str, ...]:
        return _dicts.names_of(self._table, ids.astype(np.int32))

    def in_vectors(self) -> np.ndarray:
        """A mask of the attributes that are components of NumPy vectors."""
        return np.frombuffer(_dicts.vector_marks(self._table), bool)


def without_zeros(design: Design) -> Design:
    """The same scores from fewer entries, and with no values at all if the rest are 1."""
    if design.values is None:
        return design
    kept = design.values != 0
    if not kept.all():
        offsets = design.offsets - np.searchsorted(np.flatnonzero(~kept), design.offsets)
        design = replace(design, offsets=offsets, ids=design.ids[kept], values=design.values[kept])
    return replace(design, values=None) if np.all(design.values == 1) else design


def aligned_rows(rows: Iterable[Any], lengths: Sequence[int], argument: str) -> list[list[Any]]:
    """`rows` as lists, having checked that there is an entry for each token of each sentence."""
    _check_iterable(rows, argument)
    rows = list(rows)
    if len(rows) != len(lengths):
        raise CrfnerError(
            f"{argument} has {len(rows):,} sentences but the features have {len(lengths):,}; "
            "they must pair up"
        )
    lists = []
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if not isinstance(row, Iterable):
            raise CrfnerError(f"{argument}[{index}] is {row!r:.60}; give a list of labels")
        lists.append(row if type(row) is list else list(row))
        if len(lists[-1]) != length:
            raise CrfnerError(
                f"{argument}[{index}] has {len(lists[-1])} labels for {length} tokens; "
                "give one label for each token"
            )
    return lists


def encode_labels(
    y: Iterable[Any], design: Design, known: tuple[str, ...] = (), argument: str = "y"
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each token's label id, and all the labels: `known`, then the others as first seen."""
    rows = aligned_rows(y, np.diff(design.starts).tolist(), argument)
    ids = {label: number for number, label in enumerate(known)}
    gold: list[int] = []
    for sentence, row in enumerate(rows):
        try:
            gold += [ids[label] for label in row]
            continue
        except (KeyError, TypeError):
            pass
        for token, label in enumerate(row):
            place = f"{argument}[{sentence}][{token}]"
            text = label.decode("utf-8", "surrogateescape") if isinstance(label, bytes) else label
            if not isinstance(text, str):
                raise CrfnerError(f"{place} is {label!r:.60}; labels must be strings")
            gold.append(ids.setdefault(str(text), len(ids)))
            if len(ids) > MAX_LABELS:
                raise CrfnerError(
                    f"{place} makes more than {MAX_LABELS} labels, which is the limit; "
                    f"does {argument} hold the tokens by mistake?"
                )
    return np.array(gold, np.int32), tuple(ids)
