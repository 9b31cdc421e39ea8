"""A corpus's labels as the trainers take them: where they are unknown, as sets of labels."""

from collections.abc import Sequence

import numpy as np

from crfner.corpus.incomplete import places_and_types
from crfner.corpus.sentence import UNKNOWN, Sentence
from crfner.errors import CrfnerError, option
from crfner.model.tasks import Task


def gold_and_sets(
    task: Task, sentences: Sequence[Sentence]
) -> tuple[np.ndarray, np.ndarray | None]:
    """As `crfner.crf.gold` describes them. There are no sets if every label is known."""
    gold, first = task.encode(sentences), 0
    rows: dict[str | tuple[str, ...], int] = {}
    for sentence in sentences:
        own = gold[first : (first := first + len(sentence.tokens))]
        if not sentence.is_incomplete:
            continue
        known = own.copy()
        if sentence.unlabelled_types:
            own[:] = ~rows.setdefault(sentence.unlabelled_types, len(rows))
        for start, end, what in sentence.gaps:
            own[start:end] = ~rows.setdefault(what, len(rows))
        for start, end, _ in sentence.spans:
            own[start:end] = known[start:end]
    if not (gold < 0).any():
        return gold, None
    return gold, np.array([_allowed(task, what) for what in rows])


def _allowed(task: Task, what: str | tuple[str, ...]) -> np.ndarray:
    """Given a sentence's unlabelled types, or the type of one of its gaps."""
    if isinstance(what, tuple):
        return np.array([kind < 0 or task.types[kind] in what for kind in task.type_of])
    if what == UNKNOWN:
        return np.ones(len(task), bool)
    places, types = places_and_types(what)
    allowed = np.isin(task.names, [f"{place}-{name}" for place in places for name in types])
    if not allowed.any():
        raise CrfnerError(f'the type of an unknown stretch is "?" or like "BS-ROAD", not {what!r}')
    return allowed


def refuse_incomplete(sentences: Sequence[Sentence], trainer: str) -> None:
    """For a trainer that would take every unknown label for O."""
    for sentence in sentences:
        if sentence.is_incomplete:
            types = ", ".join(sentence.unlabelled_types or ())
            cause = (
                f"never labels {types}" if types else f"has unknown labels at line {sentence.line}"
            )
            remedy = f"; if it has none, give {option('complete', True)}" if types else ""
            raise CrfnerError(
                f"{trainer} cannot learn from incomplete labels, as crfner's own trainer can, and "
                f"{sentence.source or 'the corpus'} {cause}{remedy}"
            )
