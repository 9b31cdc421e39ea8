"""Inference over ready-made scores, for any model that can produce them.

`scores` has a row for each token of a batch and a column for each label (padded or not); sentence
s is rows `starts[s]` to `starts[s + 1]`. `chain` comes from `make_chain`. A score of -infinity
rules a label out. `gold` and `sets` are as in `crfner.crf.gold`.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from crfner.crf import _core
from crfner.crf.gold import NoPathError
from crfner.crf.rows import padded, stride_for

_SCORES_AT_ONCE = 2**18


def make_chain(transitions: np.ndarray, legal: np.ndarray | None = None) -> np.ndarray:
    """Transition scores as the kernels take them: a row for each label, a start and an end row.

    `legal` has shape (labels + 2, labels), in that same order; what it rules out scores -infinity.
    """
    labels = len(transitions)
    chain = np.full((labels + 2, stride_for(labels)), -np.inf, np.float32)
    chain[:labels, :labels] = transitions[:, :labels]
    chain[labels:, :labels] = 0
    if legal is not None:
        chain[:, :labels][~legal] = -np.inf
    return chain


def transitions_of(chain: np.ndarray) -> np.ndarray:
    """The (labels, labels) weights of a chain, with 0 for what it rules out."""
    labels = len(chain) - 2
    return np.nan_to_num(chain[:labels, :labels], neginf=0.0)


def viterbi(scores: np.ndarray, starts: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """The label of each token on its sentence's best path."""
    return decode(scores, starts, chain, 0.0)


def decode(
    scores: np.ndarray, starts: np.ndarray, chain: np.ndarray, threshold: float
) -> np.ndarray:
    """The non-overlapping spans with the largest sum of (probability - threshold), as labels.

    Label 0 must be outside, followed by begin, inside, end and single for each type. A threshold
    of 0 asks for the best path instead, which suits any labels.
    """
    labels = np.empty(len(scores), np.int32)
    _core.decode(chain, starts, padded(scores, len(chain) - 2), threshold, labels)
    return labels


def decode_at_thresholds(
    scores: np.ndarray, starts: np.ndarray, chain: np.ndarray, thresholds: Sequence[float]
) -> np.ndarray:
    """A row of what `decode` gives for each threshold above 0, from one pass over the lattice."""
    labels, rows = (
        np.empty((len(thresholds), len(scores)), np.int32),
        padded(scores, len(chain) - 2),
    )
    _core.decode_at_thresholds(chain, starts, rows, np.array(thresholds, np.float32), labels)
    return labels


def _forward_backward(
    scores: np.ndarray,
    starts: np.ndarray,
    chain: np.ndarray,
    gold: np.ndarray | None = None,
    sets: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = len(chain) - 2
    scores = padded(scores, labels)
    rows = np.empty_like(scores)
    transitions = np.zeros((labels, scores.shape[1]))
    losses = np.empty(len(starts) - 1)
    _core.marginals(chain, starts, scores, (gold, sets), rows, transitions, losses)
    return losses, rows[:, :labels], transitions[:, :labels]


def marginals(
    scores: np.ndarray, starts: np.ndarray, chain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(label) for each token, and log Z for each sentence."""
    log_z, rows, _ = _forward_backward(scores, starts, chain)
    return rows, log_z


def lattice_gradient(
    scores: np.ndarray,
    starts: np.ndarray,
    gold: np.ndarray,
    chain: np.ndarray,
    sets: np.ndarray | None = None,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The summed loss, and its gradients by the scores and by the transitions."""
    losses, by_scores, by_transitions = _forward_backward(scores, starts, chain, gold, sets)
    if sets is not None and np.isposinf(losses).any():
        raise NoPathError(int(np.isposinf(losses).argmax()))
    return float(losses.sum()), by_scores, by_transitions


def require_paths(
    starts: np.ndarray, gold: np.ndarray, chain: np.ndarray, sets: np.ndarray | None
) -> None:
    """With `sets`, raise NoPathError for the first sentence that allows no legal path."""
    if sets is None:
        return
    stride = chain.shape[1]
    cuts = starts.searchsorted(np.arange(0, starts[-1], _SCORES_AT_ONCE // stride)).tolist()
    for first, last in pairwise([*cuts, len(starts) - 1]):
        own = gold[starts[first] : starts[last]]
        scores = np.zeros((len(own), stride), np.float32)
        try:
            lattice_gradient(scores, starts[first : last + 1] - starts[first], own, chain, sets)
        except NoPathError as error:
            raise NoPathError(first + error.sentence) from None


def best_paths(scores: np.ndarray, chain: np.ndarray, count: int) -> list[tuple[np.ndarray, float]]:
    """Up to `count` paths through one sentence with their probabilities, best first.

    Viterbi, with each label keeping its `count` best ways in.
    """
    labels = len(chain) - 2
    if not len(scores):
        return [(np.zeros(0, np.int32), 1.0)]
    rows, moves = scores[:, :labels].astype(np.float64), chain[:, :labels].astype(np.float64)
    totals = (moves[labels] + rows[0])[None, :]  # (rank, label)
    origins = []
    for row in rows[1:]:
        candidates = (totals[:, :, None] + moves[:labels]).reshape(-1, labels)
        origins.append(np.argsort(-candidates, axis=0, kind="stable")[:count])
        totals = np.take_along_axis(candidates, origins[-1], axis=0) + row
    finals = (totals + moves[labels + 1]).ravel()
    cells = np.argsort(-finals, kind="stable")[:count]
    cells = cells[finals[cells] > -np.inf]
    if not len(cells):
        return []
    _, log_z = marginals(scores, np.array([0, len(scores)], np.int32), chain)
    probabilities = np.minimum(np.exp(finals[cells] - log_z[0]), 1.0)
    steps = [cells]
    for origin in reversed(origins):
        steps.append(origin.ravel()[steps[-1]])
    paths = (np.stack(steps[::-1], axis=1) % labels).astype(np.int32)
    return list(zip(paths, probabilities.tolist(), strict=True))
