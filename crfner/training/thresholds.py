"""Judging weights during training."""

import math

import numpy as np

from crfner.crf import lattice
from crfner.model.labels import Labels
from crfner.scoring.counts import Score
from crfner.training.data import EncodedCorpus, Weights

_THRESHOLDS = (0.03, 0.05, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5)


class HeldOut:
    """F1 on sentences that training has not seen, without leaving arrays."""

    def __init__(self, dev: EncodedCorpus, labels: Labels) -> None:
        self._design, self._labels = dev.design, labels
        type_of = {name: index for index, name in enumerate(labels.types)}
        spans = [
            (first + start, first + end, type_of.get(name, -1))
            for first, sentence in zip(dev.design.starts.tolist(), dev.sentences, strict=False)
            for start, end, name in sentence.spans
        ]
        begins, ends, types = np.array(spans, np.int64).reshape(-1, 3).T
        self._count = len(spans)
        self._end_and_type = np.full((2, dev.design.tokens), -1)
        self._end_and_type[:, begins] = ends, types

    def f1(self, weights: Weights, threshold: float) -> float:
        chain = lattice.make_chain(weights.transitions, self._labels.legal)
        scores = self._design.scores(weights.states)
        path = lattice.decode(scores, self._design.starts, chain, threshold)
        begins, ends = self._labels.extents(path)
        found = np.stack([ends, self._labels.type_of[path[begins]]])
        correct = int((self._end_and_type[:, begins] == found).all(axis=0).sum())
        return Score(self._count, len(begins), correct).f1

    def better_threshold(self, weights: Weights, threshold: float) -> float:
        """Another threshold if it and its neighbours are clearly better: small sets are noisy."""
        scores = np.pad([self.f1(weights, each) for each in _THRESHOLDS], 1, "edge")
        smoothed = np.convolve(scores, [0.25, 0.5, 0.25], "valid")
        gain = smoothed.max() - np.interp(threshold, _THRESHOLDS, smoothed)
        clear = max(0.01, 0.3 / math.sqrt(self._count + 1))  # about its standard error
        return _THRESHOLDS[int(smoothed.argmax())] if gain > clear else threshold
