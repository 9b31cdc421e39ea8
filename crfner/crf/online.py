"""The online trainer: AdaGrad with feature dropout and a softmax margin, an epoch at a time."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crfner.crf import _core
from crfner.crf.design import Design
from crfner.crf.gold import least_costs
from crfner.crf.lattice import require_paths
from crfner.crf.memory import require_memory
from crfner.crf.rows import padded, stride_for
from crfner.crf.usage import usage_of
from crfner.crf.weights import Layout, StateWeights, rows_in_budget

MAX_KINDS = 256
_TOKENS_PER_CALL = 100_000  # so that Ctrl-C is heard
_CORRECTING_SHARE = 0.5  # of an epoch's sentences; more gains nothing
_LABELS_PER_USE = 2
_COPIES = 3  # of the weights: the latest, their mean, and the best mean or the finished model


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
    frozen: np.ndarray | None = None
    """A mask of the labels whose weights, and the transitions among which, stay as they are."""
    optional: np.ndarray | None = None
    """A mask of the kinds that a sentence may lack in tagging. The other kinds are learnt as if
    these did not exist. These then learn to correct them, in a pass that changes nothing else."""


def starting_weights(
    design: Design,
    gold: np.ndarray,
    related: np.ndarray,
    vectors: Iterable[slice] = (),
    earlier: StateWeights | None = None,
    sets: np.ndarray | None = None,
) -> StateWeights:
    """Zeros, or a copy of `earlier`, with room for what the trainer is to learn.

    The attributes in `vectors` have whole rows, and so have as many others, most used first, as the
    budget allows. The rest have pairs: for each label that `related` (labels, labels) marks for a
    label that they are seen with, and for any that they had a weight for.
    """
    labels, budget = len(related), rows_in_budget(len(related))
    carried = earlier.nonzero() if earlier else None
    if design.attributes <= budget:
        layout = Layout.whole(design.attributes, labels)
    else:
        cells, uses = usage_of(design, gold, labels, related, sets)[:2]
        cells = cells.union(carried[0]) if carried else cells
        counts = cells.counts()
        # With fewer uses than this, a row's weights for unrelated labels come out nearly equal.
        too_few = max(labels // _LABELS_PER_USE, np.partition(uses, -budget - 1)[-budget - 1])
        has_row = uses > too_few
        has_row |= 6 * counts >= 4 * stride_for(labels)  # the pairs would take more bytes
        for components in vectors:
            has_row[components] = True
        layout = Layout.of(cells, counts, np.flatnonzero(has_row))
    require_memory(_COPIES * 4 * layout.size, design.attributes, labels)
    return layout.holding(*carried) if carried else layout.zeros()


def update_mean(mean: np.ndarray, latest: np.ndarray, epoch: int, temperature: float = 1.0) -> None:
    """Update a running mean of latest / temperature in place. Epoch k counts in proportion to k."""
    share = 2 / (epoch + 1)
    _core.blend(mean, (1 - share) / share * temperature, latest, share / temperature)


class OnlineTrainer:
    """Changes `weights` and `chain` in place, and keeps them as attributes of those names."""

    def __init__(
        self,
        design: Design,
        gold: np.ndarray,
        weights: StateWeights,
        chain: np.ndarray,
        rules: Rules,
        seed: int,
        sets: np.ndarray | None = None,
    ) -> None:
        require_paths(design.starts, gold, chain, sets)
        labels = len(chain) - 2
        self.weights, self.chain, self.rules = weights, chain, rules
        self.costs = least_costs(rules.costs, sets)
        """`costs[gold]` has the margin that is added to each token's scores."""
        self._design, self._gold = design, (gold, sets)
        self._blocks = tuple((*block, weights.view(block.attributes)) for block in design.blocks)
        self._random = np.random.default_rng(seed)
        self._squares = (
            np.full(design.attributes, rules.damping, np.float32),
            np.full((labels, chain.shape[1]), rules.damping, np.float32),
        )
        # Repeated to fill the table, so that the kernel can see whether all dropouts are equal.
        paces = np.column_stack([1 - rules.dropouts, rules.rates]).astype(np.float32)
        paces = np.resize(paces, (MAX_KINDS, 2))
        costs, tying = padded(self.costs, labels), rules.tying
        if rules.frozen is not None:
            tying = tying * np.outer(~rules.frozen, ~rules.frozen)
            self._squares[1][:, :labels][np.outer(rules.frozen, rules.frozen)] = np.inf
        tying = padded(tying, labels)
        self._rules = rules.kinds, paces, costs, tying, rules.transition_rate
        self._correcting = None
        if rules.optional is not None and rules.optional.any():
            optional, own = np.resize(rules.optional, MAX_KINDS), paces.copy()
            paces[optional, 0] = own[~optional, 1] = 0  # never kept; never moved
            squares = tuple(each.copy() for each in self._squares)
            self._correcting = squares, (rules.kinds, own, costs, tying, 0.0)

    def epoch(self, sentences: np.ndarray) -> float:
        """One shuffled pass. Returns the loss summed as it went, under dropout and margin."""
        order = self._random.permutation(sentences).astype(np.int32)
        loss = self._pass(order, self._squares, self._rules)
        if self._correcting:
            # The trainer has just been through the last sentences, and errs less on them.
            self._pass(order[: math.ceil(_CORRECTING_SHARE * len(order))], *self._correcting)
        return loss

    def _pass(self, order: np.ndarray, squares: tuple[Any, ...], rules: tuple[Any, ...]) -> float:
        design = self._design
        calls = 1 + int(np.diff(design.starts)[order].sum()) // _TOKENS_PER_CALL
        return sum(
            _core.online_pass(
                self.chain,
                design.starts,
                chosen,
                (*design.sparse, self._blocks),
                self._gold,
                self.weights,
                squares,
                rules,
                int(self._random.integers(2**63)),
            )
            for chosen in np.array_split(order, calls)
        )
