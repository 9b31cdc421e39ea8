"""From scores to labels and spans. Tagging and the scores of training both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crfner import _engine
from crfner.crf import lattice
from crfner.crf.rows import padded
from crfner.features.repeats import Repeats
from crfner.model.tasks import Task
from crfner.text.batch import Found

USUAL_VOTES = 1.5
"""The score that a unanimous vote for a type, in a word's document, adds to its labels."""
MOST_VOTES = 100


@dataclass(frozen=True, eq=False)
class Decoder:
    """Scores have a row for each token, in which -infinity rules a label out."""

    task: Task
    chain: np.ndarray
    threshold: float
    """Entities likelier than this are found; 0 takes the single best path."""

    @classmethod
    def of(cls, task: Task, transitions: np.ndarray, threshold: float) -> "Decoder":
        return cls(task, lattice.make_chain(transitions, task.legal), threshold * task.has_outside)

    def labels(self, scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return lattice.decode(scores, starts, self.chain, self.threshold)

    def labels_at(
        self, scores: np.ndarray, starts: np.ndarray, thresholds: Sequence[float]
    ) -> np.ndarray:
        """A row of labels for each of these thresholds."""
        return lattice.decode_at_thresholds(scores, starts, self.chain, thresholds)

    def marginals(self, scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return lattice.marginals(scores, starts, self.chain)[0]

    def revise(
        self, scores: np.ndarray, starts: np.ndarray, repeats: Repeats, votes: float
    ) -> None:
        """Make a first pass, and add its votes to the scores in place (csrc/engine/votes.c)."""
        _engine.revise(self, scores, starts, repeats, votes)

    def find(self, scores: np.ndarray, starts: np.ndarray) -> Found:
        """The spans of `labels`. Without an outside label, each is as sure as its first label."""
        spans = _engine.spans(self, padded(scores, len(self.task)), starts, self.threshold)
        return Found(spans, self.task.types)


def joined(parts: Sequence[tuple[Found, np.ndarray]], types: Sequence[str]) -> Found:
    """From what was found in one run of sentences after another, each with its `starts`."""
    spans, sentences, tokens = [], 0, 0
    for found, starts in parts:
        spans += [(s + sentences, a + tokens, b + tokens, k, p) for s, a, b, k, p in found.spans]
        sentences, tokens = sentences + len(starts) - 1, tokens + int(starts[-1])
    return Found(spans, types)
