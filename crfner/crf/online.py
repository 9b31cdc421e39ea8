"""The online trainer: AdaGrad with feature dropout and a softmax margin, an epoch at a time."""

from typing import NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.design import Design
from crfner.crf.rows import aligned_zeros, padded

MAX_KINDS = 256
_TOKENS_PER_CALL = 100_000  # so that Ctrl-C is heard


class Rules(NamedTuple):
    kinds: np.ndarray
    """For each attribute, its place (uint8) in `dropouts` and `rates`."""
    dropouts: np.ndarray
    rates: np.ndarray
    transition_rate: float
    costs: np.ndarray
    """(gold, label): the margin by which the gold label should beat that label."""
    tying: np.ndarray
    """(label, label): how much of a gradient on one label is also applied to another."""
    damping: float
    """Where AdaGrad's sums start. Without it, a first gradient takes a full step however small."""


class OnlineTrainer:
    """Trains copies of `weights` and `chain`, which it keeps as attributes of those names."""

    def __init__(
        self,
        design: Design,
        gold: np.ndarray,
        weights: np.ndarray,
        chain: np.ndarray,
        rules: Rules,
        seed: int,
    ) -> None:
        labels = len(chain) - 2
        self.weights, self.chain = aligned_zeros(*weights.shape), chain.copy()
        self.weights[:] = weights
        self.rules = rules
        self._design, self._gold = design, gold
        self._random = np.random.default_rng(seed)
        self._state = (
            self.weights,
            np.full(len(weights), rules.damping, np.float32),
            np.full((labels, chain.shape[1]), rules.damping, np.float32),
        )
        paces = np.zeros((MAX_KINDS, 2), np.float32)
        paces[: len(rules.rates)] = np.column_stack([1 - rules.dropouts, rules.rates])
        costs, tying = padded(rules.costs, labels), padded(rules.tying, labels)
        self._rules = rules.kinds, paces, costs, tying, rules.transition_rate

    def epoch(self, sentences: np.ndarray) -> float:
        """One shuffled pass. Returns the loss summed as it went, under dropout and margin."""
        design = self._design
        order = self._random.permutation(sentences).astype(np.int32)
        calls = 1 + int(np.diff(design.starts)[order].sum()) // _TOKENS_PER_CALL
        return sum(
            _core.online_pass(
                self.chain,
                design.starts,
                chosen,
                (*design.sparse, design.blocks),
                self._gold,
                self._state,
                self._rules,
                int(self._random.integers(2**63)),
            )
            for chosen in np.array_split(order, calls)
        )
