"""The chain that finds entities within entities.

The outer chain labels a sentence. Each entity that it finds is then a short sequence for this
chain, which labels the entities directly within it, or else the entity itself. What is new is read
again in the same way. So all that is found nests, and only the tokens of entities cost more.

A token keeps the features that it has in its sentence. Its scores are a share of the outer chain's,
plus this chain's own, plus those of its place in the entity around it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.corpus.nesting import in_order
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
        threshold = max(decoder.threshold, _LEAST_THRESHOLD)
        decoder = Decoder.of(decoder.task, self.transitions, threshold)
        begins, ends = np.array([span[1:3] for span in outer.spans]).T
        covered = ranges(begins, ends - begins)
        of_covered = own_scores(covered) + np.float32(self.share) * outer_scores[covered]
        context = padded(self.context, len(decoder.task))
        found, around = {span[1:4]: span for span in outer.spans}, outer.spans
        for _ in range(self.depth):
            begins, ends, kinds = np.array([span[1:4] for span in around]).T
            tokens, rows = ranges(begins, ends - begins), contexts(ends - begins, kinds)
            scores = of_covered[covered.searchsorted(tokens)] + context[rows].sum(axis=1)
            at, within = tokens.tolist(), []
            for index, a, b, kind, chance in decoder.find(scores, starts_of(ends - begins)).spans:
                sentence, begin, end, outer_kind, _ = around[index]
                key = at[a], at[b - 1] + 1, kind
                if key not in found and (b - a < end - begin or (outer_kind, kind) in self.doubles):
                    found[key] = sentence, *key, chance
                    within.append(found[key])
            if not (around := within):
                break
        return Found([found[key] for key in in_order(found)], outer.types)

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
