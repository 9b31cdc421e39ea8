"""From scores to labels and spans. Tagging and the scores of training both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crfner.crf import lattice
from crfner.crf.rows import starts_of
from crfner.features.repeats import Repeats
from crfner.model.tasks import Task
from crfner.model.votes import add_votes
from crfner.text.batch import Found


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
        """Make a first pass, and add its votes to the scores in place."""
        if not votes or not len(scores):
            return
        # Only the sentences that are in documents need that pass.
        wanted, lengths = np.diff(starts_of(repeats.words >= 0)[starts]) > 0, np.diff(starts)
        if wanted.all():
            marginals = self.marginals(scores, starts)
        else:
            marginals, tokens = np.zeros_like(scores[:, : len(self.task)]), wanted.repeat(lengths)
            marginals[tokens] = self.marginals(scores[tokens], starts_of(lengths[wanted]))
        add_votes(scores, marginals, repeats, votes)

    def find(self, scores: np.ndarray, starts: np.ndarray) -> Found:
        """The spans of `labels`. Without an outside label, each is as sure as its first label."""
        task = self.task
        if task.has_outside:
            spans = lattice.confident_spans(scores, starts, self.chain, self.threshold)
            return Found(spans, task.types)
        labels = self.labels(scores, starts)
        begins, ends = task.extents(labels)
        chances = self.marginals(scores, starts)[begins, labels[begins]].astype(float)
        sentences = np.searchsorted(starts, begins, "right") - 1
        columns = sentences, begins, ends, task.type_of[labels[begins]], chances.clip(0, 1).round(6)
        return Found(list(zip(*(column.tolist() for column in columns), strict=True)), task.types)


def joined(parts: Sequence[tuple[Found, np.ndarray]], types: Sequence[str]) -> Found:
    """From what was found in one run of sentences after another, each with its `starts`."""
    spans, sentences, tokens = [], 0, 0
    for found, starts in parts:
        spans += [(s + sentences, a + tokens, b + tokens, k, p) for s, a, b, k, p in found.spans]
        sentences, tokens = sentences + len(starts) - 1, tokens + int(starts[-1])
    return Found(spans, types)
