"""The batch objective: summed -log P(allowed) + l1 |w|_1 + l2 |w|^2, over one flat vector.

The vector holds whole rows for the attributes that repay one, single (attribute, label) weights
for the rest, and then the transitions.
"""

import numpy as np

from crfner.crf import _core
from crfner.crf.design import Design
from crfner.crf.gold import first_allowed
from crfner.crf.lattice import make_chain, require_paths
from crfner.crf.lbfgs import MEMORY
from crfner.crf.memory import require_memory
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.crf.threads import Threads
from crfner.crf.usage import Usage
from crfner.crf.weights import Cells, Layout, StateWeights

# Sentences are cut into at most this many chunks, whatever the number of threads. Each has its own
# gradient, and they are added in order, so the result never depends on the threads.
MAX_CHUNKS = 8
_TOKENS_PER_CHUNK = 4096
_LONGEST_MOVE = 2.0
_SENTENCE_SLICE_TOKENS = 1_000_000  # the most that one call takes, so that Ctrl-C is heard
# As long as the parameters: the optimiser's history, its working vectors and the chunks' gradients.
_VECTORS = 2 * MEMORY + 8 + MAX_CHUNKS


def seen_transitions(starts: np.ndarray, gold: np.ndarray, labels: int) -> np.ndarray:
    """How often each label follows each other within a sentence."""
    follows = np.ones(len(gold) + 1, bool)
    follows[starts] = False
    moves = (gold[:-1] * labels + gold[1:])[follows[1:-1]]
    return np.bincount(moves, minlength=labels * labels).reshape(labels, labels)


class Objective:
    """`states` and `transitions`, a (labels, labels) mask, give the weights that exist; the others
    stay 0. `legal` rules moves out, as in `make_chain`. With `sets` (see `crfner.crf.gold`) the
    loss is not convex, so the minimum that is found depends on the start.
    """

    def __init__(
        self,
        design: Design,
        gold: np.ndarray,
        usage: Usage,
        states: Cells,
        transitions: np.ndarray,
        *,
        l1: float,
        l2: float,
        threads: Threads,
        legal: np.ndarray | None = None,
        sentence_weights: np.ndarray | None = None,
        sets: np.ndarray | None = None,
    ) -> None:
        require_paths(design.starts, gold, make_chain(np.zeros(transitions.shape), legal), sets)
        self.l1, self.l2 = l1, l2
        self.origin: np.ndarray | None = None
        """If set, x is the change from these weights."""
        self._spring: tuple[np.ndarray | float, np.ndarray | float] | None = None
        """The x that an anchor pulls towards, and how stiffly."""
        self._starts, self._gold, self._legal = design.starts, (gold, sets), legal
        self._sentence_weights, self._threads = sentence_weights, threads
        self._labels, self._stride = states.labels, stride_for(states.labels)
        counts = states.counts()
        self.layout = self._layout(usage, states, counts)
        self.size = -(-(self.layout.size + self._labels**2) // 16) * 16
        self._pack(design, usage)
        self.scale = self._inverse_curvature(usage)
        exists = self.layout.holding(states, np.ones(counts.sum(), np.float32))
        self.scale *= self.flatten(exists, transitions)
        self._typical_values = None
        if design.values is not None:
            typical = self.layout.spread(np.sqrt(usage.squares / np.maximum(usage.uses, 1)))
            self._typical_values = self.flatten(typical, np.ones(transitions.shape))
        self._parts = aligned_zeros(0, self.size)
        self.select(np.arange(design.sentences))

    def _layout(self, usage: Usage, states: Cells, counts: np.ndarray) -> Layout:
        # In units of one pair's use: a row costs a little more than that at each use, and each of
        # its places costs the optimiser several, used or not.
        row_cost = usage.uses * (0.45 + self._stride / 32) + 4 * self._stride
        owners = np.flatnonzero(row_cost < (usage.uses + 4) * counts)
        return Layout.of(states, counts, owners[np.argsort(-usage.uses[owners], kind="stable")])

    def _pack(self, design: Design, usage: Usage) -> None:
        def values(count: int) -> np.ndarray | None:
            return None if design.values is None else np.empty(count, np.float32)

        assert self.layout.row_of is not None
        dense = int(usage.uses[self.layout.row_of >= 0].sum())
        pairs = int(usage.uses @ np.diff(self.layout.pair_offsets))
        numbers = _VECTORS * self.size + dense + 2 * pairs
        require_memory(4 * numbers, design.attributes, self._labels)
        self._dense = np.empty_like(design.offsets), np.empty(dense, np.int32), values(dense)
        self._pairs = (
            np.empty(len(design.starts), np.int64),
            np.empty(pairs, np.int32),
            np.empty(pairs, np.int32),
            values(pairs),
        )
        _core.pack(design.starts, design.sparse, self.layout, self._dense, self._pairs)

    def _inverse_curvature(self, usage: Usage) -> np.ndarray:
        """The optimiser's first guess at the inverse Hessian's diagonal; 0 freezes a weight.

        A weight's curvature is 2 l2 + the sum of value^2 p (1 - p) over its uses. Common
        attributes are mostly used where the model is sure, so it grows more slowly than the uses.
        The square root also does better than the exact diagonal, which ignores that a common
        attribute can trade weight with the rare ones beside it at almost no cost.
        """
        uses = np.maximum(usage.uses, 1)
        floor = 2 * self.l2 + 0.01

        def inverse(uses: np.ndarray, mean_square: np.ndarray | float) -> np.ndarray:
            return (1 / (floor + 0.3 * mean_square * np.sqrt(uses))).astype(np.float32)

        by_attribute = self.layout.spread(inverse(uses, usage.squares / uses))
        moves = seen_transitions(self._starts, first_allowed(*self._gold), self._labels)
        return self.flatten(by_attribute, inverse(moves + 1.0, 4.0))

    def anchor(
        self, earlier: np.ndarray, stiffness: np.ndarray | float = 0.0, *, l1_on_change: bool
    ) -> np.ndarray:
        """Put (l2 + stiffness) |w - earlier|^2 in place of the L2 penalty. Gives the x to start at.

        A convex objective forgets where it started, so without this a continued model would
        converge to one that knows the new data alone. `stiffness` stands for the earlier data.
        The L1 penalty is always on x, so for `l1_on_change` x becomes w - earlier.
        """
        self.origin = earlier if l1_on_change else None
        self._spring = 0.0 if l1_on_change else earlier, self.l2 + stiffness
        self.scale /= 1 + 2 * stiffness * self.scale
        return np.zeros_like(earlier) if l1_on_change else earlier

    def freeze(self, labels: np.ndarray) -> None:
        """Keep the weights of the labels in this mask, and the transitions among them, fixed."""
        states, transitions = self.unflatten(self.scale)
        states.whole_rows[:, np.flatnonzero(labels)] = 0
        states.pairs[labels[self.layout.pair_labels]] = 0
        transitions[np.outer(labels, labels)] = 0

    def longest_step(self, direction: np.ndarray) -> float:
        """The loss is nearly linear wherever the model is sure, so curvature measured there can
        propose steps a thousand times too long. No weight may move a score by more than a little.
        """
        if self._typical_values is not None:
            direction = direction * self._typical_values
        return _LONGEST_MOVE / max(float(direction.max()), -float(direction.min()), 1e-30)

    def select(self, sentences: np.ndarray) -> None:
        """Make the objective that of these sentences alone."""
        chosen = np.sort(sentences).astype(np.int32)
        ends = np.cumsum(np.diff(self._starts)[chosen])
        tokens = int(ends[-1]) if len(ends) else 0
        count = min(MAX_CHUNKS, 1 << max(1, tokens // _TOKENS_PER_CHUNK).bit_length() - 1)
        chunks = np.split(chosen, np.searchsorted(ends, tokens * np.arange(1, count) / count))
        slices = 1 + tokens // (count * _SENTENCE_SLICE_TOKENS)
        self._chunks = [np.array_split(chunk, slices) for chunk in chunks]
        if len(self._parts) != count:
            self._parts = aligned_zeros(count, self.size)

    def flatten(self, states: StateWeights, transitions: np.ndarray) -> np.ndarray:
        """The parameter vector for these weights."""
        if states.layout is not self.layout:
            states = self.layout.holding(*states.nonzero())
        x = aligned_zeros(self.size)
        x[: self.layout.size] = states.values
        self._transitions_in(x)[:] = transitions
        return x

    def unflatten(self, x: np.ndarray) -> tuple[StateWeights, np.ndarray]:
        """The attributes' weights and the transitions, as views of x."""
        return StateWeights(self.layout, x[: self.layout.size]), self._transitions_in(x)

    def _transitions_in(self, x: np.ndarray) -> np.ndarray:
        labels = self._labels
        return x[self.layout.size :][: labels * labels].reshape(labels, labels)

    def __call__(self, x: np.ndarray, gradient: np.ndarray) -> float:
        """The loss at x, penalties included. `gradient` gets that of all but the L1 term."""
        weights = x if self.origin is None else np.add(x, self.origin, out=gradient)
        chain = make_chain(self._transitions_in(weights), self._legal)
        by_transitions = np.zeros((len(self._chunks), self._labels, self._stride))

        def chunk_loss(index: int) -> float:
            return sum(
                _core.packed_gradient(
                    chain,
                    self._starts,
                    sentences,
                    self._dense,
                    self._pairs,
                    self._gold,
                    self._sentence_weights,
                    weights,
                    self.layout.row_count,
                    self._parts[index],
                    by_transitions[index],
                )
                for sentences in self._chunks[index]
            )

        loss = sum(self._threads.map(chunk_loss, range(len(self._chunks))))
        self._transitions_in(self._parts[0])[:] = by_transitions.sum(axis=0)[:, : self._labels]
        if self._spring is None:
            return loss + _core.gather_gradient(gradient, self._parts, x, self.l1, self.l2)
        loss += _core.gather_gradient(gradient, self._parts, x, self.l1, 0.0)
        rest, stiffness = self._spring
        stretch = x - rest
        pull = stiffness * stretch
        _core.add_then_dot(gradient, 2.0, pull, pull)
        return loss + _core.add_then_dot(pull, 0.0, None, stretch)
