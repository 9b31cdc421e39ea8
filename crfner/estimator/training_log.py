"""The estimator's `training_log_`, with the fields and keys of python-crfsuite's log parser."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from crfner.scoring.counts import Score


class LabelScore(NamedTuple):
    match: int
    model: int
    ref: int
    precision: float
    recall: float
    f1: float


@dataclass
class TrainingLog:
    featgen_num_features: int = 0
    featgen_seconds: float = 0.0
    training_seconds: float = 0.0
    iterations: list[dict[str, Any]] = field(default_factory=list)
    log: list[str] = field(default_factory=list)

    @property
    def last_iteration(self) -> dict[str, Any] | None:
        return self.iterations[-1] if self.iterations else None

    def add(self, iteration: dict[str, Any]) -> str:
        """Record an iteration, and give its line in sklearn-crfsuite's layout."""
        line = "Iter {num:<3} time={time:<5.2f} loss={loss:<8.2f} active={active_features:<5} "
        if "avg_f1" in iteration:
            line += "precision={avg_precision:0.3f}  recall={avg_recall:0.3f}  F1={avg_f1:0.3f}  "
            line += "Acc(item/seq)={item_accuracy_float:0.3f} {instance_accuracy_float:0.3f}  "
        self.iterations.append(iteration)
        self.log.append((line + "feature_norm={feature_norm:.2f}\n").format(**iteration))
        return self.log[-1]


def holdout_scores(
    gold: np.ndarray, predicted: np.ndarray, starts: np.ndarray, labels: Sequence[str]
) -> dict[str, Any]:
    """Token-level scores for each label, their means, and token and sentence accuracy."""
    right = gold == predicted
    tallies = (np.bincount(ids, minlength=len(labels)) for ids in (gold, predicted, gold[right]))
    scores = {}
    for label, counts in zip(labels, np.column_stack(list(tallies)).tolist(), strict=True):
        score = Score(*counts)
        scores[label] = LabelScore(*score[::-1], score.precision, score.recall, score.f1)
    wrong_before = np.concatenate([[0], np.cumsum(~right)])[starts]
    tokens = Fraction(int(right.sum()), len(gold))
    sentences = Fraction(int(np.sum(np.diff(wrong_before) == 0)), len(starts) - 1)
    return {
        "scores": scores,
        "avg_precision": fmean(score.precision for score in scores.values()),
        "avg_recall": fmean(score.recall for score in scores.values()),
        "avg_f1": fmean(score.f1 for score in scores.values()),
        "item_accuracy": tokens,
        "item_accuracy_float": float(tokens),
        "instance_accuracy": sentences,
        "instance_accuracy_float": float(sentences),
    }
