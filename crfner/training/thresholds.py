"""Judging weights on sentences that training has not seen, and choosing the threshold there."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from crfner.corpus.incomplete import judged
from crfner.corpus.sentence import UNKNOWN, Span
from crfner.model.decoder import Decoder
from crfner.model.tasks import Task
from crfner.scoring.counts import Score
from crfner.training.data import EncodedCorpus, Weights

THRESHOLDS = (0.03, 0.05, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5)


def better_threshold(f1_at: Callable[[float], float], threshold: float, entities: int) -> float:
    """Another threshold if it and its neighbours are clearly better on a set of so many entities.

    Small sets are noisy, so a lone peak or a gain within about its standard error is ignored.
    """
    scores = np.pad([f1_at(each) for each in THRESHOLDS], 1, "edge")
    smoothed = np.convolve(scores, [0.25, 0.5, 0.25], "valid")
    gain = smoothed.max() - np.interp(threshold, THRESHOLDS, smoothed)
    clear = max(0.01, 0.3 / math.sqrt(entities + 1))
    return THRESHOLDS[int(smoothed.argmax())] if gain > clear else threshold


class HeldOut:
    """F1 without leaving arrays, since it is wanted after every stage."""

    def __init__(self, corpus: EncodedCorpus, task: Task, votes: float = 0.0) -> None:
        self._corpus, self._task, self._votes = corpus, task, votes
        type_of = {name: index for index, name in enumerate(task.types)}
        spans = [
            (first + start, first + end, type_of.get(name, -1))
            for first, sentence in zip(
                corpus.design.starts.tolist(), corpus.sentences, strict=False
            )
            for start, end, name in sentence.spans
        ]
        begins, ends, types = np.array(spans, np.int64).reshape(-1, 3).T
        # The chain is right, too, where it finds an inner entity in place of the one around it.
        self._inner = {
            (first + start, first + end, type_of.get(name, -1))
            for first, s in zip(corpus.design.starts.tolist(), corpus.sentences, strict=False)
            for start, end, name in s.inner + s.crossing
        }
        self._count = sum(len(s.all_spans) + len(s.discontinuous) for s in corpus.split.given)
        self._incomplete = any(sentence.is_incomplete for sentence in corpus.sentences)
        self._end_and_type = np.full((2, corpus.design.tokens), -1)
        self._end_and_type[:, begins] = ends, types

    def f1(self, weights: Weights, threshold: float) -> float:
        decoder = Decoder.of(self._task, weights.transitions, threshold)
        parts = self._corpus.scored_parts(weights, decoder, self._votes)
        return self._f1_of(np.hstack([decoder.labels(*part) for part in parts]))

    def _f1_of(self, labels: np.ndarray) -> float:
        begins, ends = self._task.extents(labels)
        found = np.stack([ends, self._task.type_of[labels[begins]]])
        right = (self._end_and_type[:, begins] == found).all(axis=0)
        if self._inner:
            spans = zip(begins.tolist(), *found.tolist(), strict=True)
            right |= np.fromiter(map(self._inner.__contains__, spans), bool, len(right))
        left_out = self._left_out(begins[~right], *found[:, ~right]) if self._incomplete else 0
        return Score(self._count, len(begins) - left_out, int(right.sum())).f1

    def _left_out(self, begins: np.ndarray, ends: np.ndarray, types: np.ndarray) -> int:
        """How many of these predictions lie where the labels are unknown."""
        starts, by_sentence = self._corpus.design.starts, defaultdict(list)
        owners = starts.searchsorted(begins, "right") - 1
        spans = owners, begins - starts[owners], ends - starts[owners], types
        for owner, start, end, kind in zip(*(column.tolist() for column in spans), strict=True):
            by_sentence[owner].append(Span(start, end, self._task.types[kind]))
        sentences = self._corpus.sentences
        return len(begins) - sum(len(judged(sentences[s], own)) for s, own in by_sentence.items())

    def better_threshold(self, weights: Weights, threshold: float) -> float:
        # Where unknown tokens cut many entities, those that stay whole are the short ones, and a
        # right guess at a cut one looks like a false alarm. The best threshold would be far off.
        known_parts = (what for s in self._corpus.sentences for *_, what in s.unknown)
        if sum(what != UNKNOWN for what in known_parts) > self._count:
            return threshold
        decoder = Decoder.of(self._task, weights.transitions, threshold)
        parts = self._corpus.scored_parts(weights, decoder, self._votes)
        labels = np.hstack([decoder.labels_at(*part, THRESHOLDS) for part in parts])
        f1_at = dict(zip(THRESHOLDS, map(self._f1_of, labels), strict=True))
        return better_threshold(f1_at.__getitem__, threshold, self._count)
