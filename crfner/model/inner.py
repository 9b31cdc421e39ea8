"""The chain that finds entities within entities.

The outer chain labels a sentence. Each entity that it finds is then a short sequence for this
chain, which labels the entities directly within it, or else the entity itself. What is new is read
again in the same way. So all that is found nests, and only the tokens of entities cost more.

A token keeps the features that it has in its sentence. Its scores are a share of the outer chain's,
plus this chain's own, plus those of its place in the entity around it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.crf.rows import padded, ranges, starts_of
from crfner.crf.weights import StateWeights
from crfner.model.allowed import BEGIN, END, INSIDE, SINGLE
from crfner.model.decoder import Decoder
from crfner.model.tasks import Task
from crfner.text.batch import Found

_LENGTHS = 8  # longer entities are taken as equally long
_LEAST_THRESHOLD = 0.3  # its probabilities take the outer entity for granted, and so run high


def context_rows(task: Task) -> int:
    return 4 * (_LENGTHS + len(task.types))


def contexts(lengths: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Two rows of `InnerChain.context` for each token of some entities: its place together with
    its entity's length, and together with its entity's type."""
    starts = starts_of(lengths)
    places = np.full(starts[-1], INSIDE)
    places[starts[:-1]] = BEGIN
    places[starts[1:] - 1] = np.where(lengths == 1, SINGLE, END)
    of_entities = np.column_stack([np.minimum(lengths, _LENGTHS) - 1, _LENGTHS + kinds])
    return 4 * of_entities.repeat(lengths, axis=0) + places[:, None]


class InnerPlan(NamedTuple):
    """An inner chain as csrc/engine/decoder.c takes it."""

    decoder: Decoder
    share: float
    context: np.ndarray
    lengths: int
    depth: int
    doubles: np.ndarray


@dataclass(frozen=True, eq=False)
class InnerChain:
    """It has the outer chain's attributes and labels."""

    share: float
    """Of the outer chain's scores. Its own weights are corrections to those, so most are 0."""
    weights: StateWeights
    context: np.ndarray
    transitions: np.ndarray
    depth: int
    """How many entities lay around the deepest one in training. It looks no deeper."""
    doubles: frozenset[tuple[int, int]]
    """The (outer, inner) types that had one extent in training. No other two are given one."""

    def find(
        self,
        decoder: Decoder,
        outer: Found,
        outer_scores: np.ndarray,
        own_scores: Callable[[np.ndarray], np.ndarray],
    ) -> Found:
        """`outer` and all that is within it. `own_scores` applies `weights` to some tokens.

        An inner entity's probability is that given the one around it.
        """
        if not outer.spans:
            return outer
        begins, ends = np.array([span[1:3] for span in outer.spans]).T
        covered = ranges(begins, ends - begins)
        scores = own_scores(covered) + np.float32(self.share) * outer_scores[covered]
        plan = self.plan(decoder.task)
        spans = _engine.inner_spans(plan, tuple(outer.spans), scores, decoder.threshold)
        return Found(spans, outer.types)

    def plan(self, task: Task) -> InnerPlan:
        doubles = np.zeros((len(task.types),) * 2, bool)
        for pair in self.doubles:
            doubles[pair] = True
        decoder = Decoder.of(task, self.transitions, _LEAST_THRESHOLD)
        context = padded(self.context, len(task))
        return InnerPlan(decoder, self.share, context, _LENGTHS, self.depth, doubles)

    def to_tree(self) -> Tree:
        present, weights = self.weights.nonzero()
        return {
            "share": self.share,
            "present": present.bits,
            "weights": weights,
            "context": self.context,
            "transitions": self.transitions,
            "depth": self.depth,
            "doubles": sorted(self.doubles),
        }

    @classmethod
    def from_tree(cls, tree: Tree, weights: StateWeights, task: Task) -> Self:
        context, transitions, labels = tree["context"], tree["transitions"], len(task)
        shapes = (context_rows(task), labels), (labels, labels)
        if not task.has_outside or (context.shape, transitions.shape) != shapes:
            raise ValueError("its inner chain does not fit its labels")
        doubles = frozenset((int(outer), int(inner)) for outer, inner in tree["doubles"])
        return cls(float(tree["share"]), weights, context, transitions, int(tree["depth"]), doubles)
