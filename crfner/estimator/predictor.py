"""Prediction from feature dicts. Nothing here changes once built, so threads can share it."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from crfner.crf.lattice import best_paths, make_chain, marginals, viterbi
from crfner.crf.weights import StateWeights
from crfner.crfsuite.weights import NamedWeights
from crfner.errors import CrfnerError
from crfner.estimator.feature_dicts import AttributeIndex, aligned_rows

FixedLabels = Mapping[int, str] | Iterable[str | None] | None
Fixed = Iterable[FixedLabels] | None


class Predictor:
    def __init__(self, model: NamedWeights) -> None:
        self.model = model
        self._vocabulary = AttributeIndex(model.attributes)
        rows, transitions = model.matrices()
        self._states = StateWeights.whole(rows, len(model.labels))
        self._chain = make_chain(transitions)
        self._names = np.array(model.labels, object)

    def _scores(self, sentences: Iterable[Any], fixed: Fixed) -> tuple[np.ndarray, np.ndarray]:
        design = self._vocabulary.encode(sentences)
        scores = design.scores(self._states)
        if fixed is not None:
            self._fix(scores, design.starts, list(fixed))
        return scores, design.starts

    def _fix(self, scores: np.ndarray, starts: np.ndarray, fixed: list[FixedLabels]) -> None:
        """Rule out every label but the one given, wherever one is."""
        lengths = np.diff(starts).tolist()
        for sentence, (own, length) in enumerate(zip(fixed, lengths, strict=False)):
            if own is None or isinstance(own, Mapping):
                given = dict(own or {})
                fixed[sentence] = [given.pop(token, None) for token in range(length)]
                if given:
                    raise CrfnerError(
                        f"fixed[{sentence}] names token {next(iter(given))!r} of only {length}"
                    )
        ids = {label: number for number, label in enumerate(self.model.labels)}
        for sentence, row in enumerate(aligned_rows(fixed, lengths, "fixed")):
            for token, label in enumerate(row):
                if label is None:
                    continue
                if not isinstance(label, str) or label not in ids:
                    raise CrfnerError(
                        f"fixed[{sentence}][{token}] is {label!r:.60}; give None or one of the "
                        f"model's labels: {', '.join(ids):.300}"
                    )
                scores[starts[sentence] + token] = -np.inf
                scores[starts[sentence] + token, ids[label]] = 0

    def best(self, sentences: Iterable[Any], fixed: Fixed) -> list[list[str]]:
        scores, starts = self._scores(sentences, fixed)
        labels = self._names[viterbi(scores, starts, self._chain)].tolist()
        return [labels[first:last] for first, last in pairwise(starts.tolist())]

    def marginals(self, sentences: Iterable[Any], fixed: Fixed) -> list[list[dict[str, float]]]:
        scores, starts = self._scores(sentences, fixed)
        rows = np.minimum(marginals(scores, starts, self._chain)[0], 1)
        return [
            [dict(zip(self.model.labels, row, strict=True)) for row in rows[first:last].tolist()]
            for first, last in pairwise(starts.tolist())
        ]

    def nbest(
        self, sentences: Iterable[Any], count: int, fixed: Fixed
    ) -> list[list[tuple[list[str], float]]]:
        if not isinstance(count, int | np.integer) or count < 1:
            raise CrfnerError(f"the number of paths is {count!r}; ask for 1 or more")
        scores, starts = self._scores(sentences, fixed)
        return [
            [
                (self._names[path].tolist(), probability)
                for path, probability in best_paths(scores[first:last], self._chain, count)
            ]
            for first, last in pairwise(starts.tolist())
        ]
