"""A CRF over named attributes, held as CRFsuite holds one: a list of weights at full precision."""

from dataclasses import dataclass

import numpy as np

from crfner.crf.rows import aligned_zeros, stride_for

STATE, TRANSITION = 0, 1
FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("target", "<u4"), ("weight", "<f8")])


@dataclass(frozen=True, eq=False)
class NamedWeights:
    """A feature joins an attribute (STATE) or a label (TRANSITION) to its target label."""

    labels: tuple[str, ...]
    attributes: tuple[str, ...]
    features: np.ndarray
    evidence: tuple[np.ndarray, np.ndarray] | None = None
    """How much training data lies behind each attribute and each transition, where known."""

    def of_kind(self, kind: int) -> np.ndarray:
        return self.features[self.features["kind"] == kind]

    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """A padded row for each attribute, and the (labels, labels) transitions."""
        labels = len(self.labels)
        states = aligned_zeros(len(self.attributes), stride_for(labels))
        transitions = np.zeros((labels, labels), np.float32)
        for kind, matrix in (STATE, states), (TRANSITION, transitions):
            own = self.of_kind(kind)
            matrix[own["source"], own["target"]] = own["weight"]
        return states, transitions

    def by_name(self, kind: int) -> dict[tuple[str, str], float]:
        sources = self.attributes if kind == STATE else self.labels
        return {
            (sources[source], self.labels[target]): weight
            for _, source, target, weight in self.of_kind(kind).tolist()
        }


def nonzero_features(states: np.ndarray, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The attributes that have any weight, and the features, with those attributes renumbered."""
    blocks = []
    for kind, matrix in (STATE, states), (TRANSITION, transitions):
        places = np.nonzero(matrix)
        block = np.empty(len(places[0]), FEATURE)
        block["kind"], block["weight"] = kind, matrix[places]
        block["source"], block["target"] = places
        blocks.append(block)
    active, blocks[0]["source"] = np.unique(blocks[0]["source"], return_inverse=True)
    return active, np.concatenate(blocks)
