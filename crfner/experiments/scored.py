"""One model's predictions on labelled sets, with every measure of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crfner.corpus.sentence import Sentence, Span


class ScoredSet(NamedTuple):
    gold: Sequence[Sentence]
    predicted: Sequence[Sequence[Span]]
    scores: Mapping[str, Any]
    """What the model's task made of them, as `--json` prints it."""
    files: Sequence[str] = ()
    """The file of each sentence, where there are several."""


class Suggestion(NamedTuple):
    reason: str
    command: str = ""


@dataclass(frozen=True)
class Assessment:
    """All that the report on one model says."""

    title: str
    description: Sequence[str]
    """Paragraphs."""
    sets: Mapping[str, ScoredSet]
    stages: Sequence[Mapping[str, Any]] = ()
    """The "dev_f1" and the "loss" after each stage of training; either may be missing or None."""
    top_features: Mapping[str, Sequence[tuple[str, float]]] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    suggestions: Sequence[Suggestion] = ()
