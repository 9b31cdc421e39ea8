"""An encoder's weights, in the one form that every family is brought to."""

from typing import NamedTuple

import numpy as np

from crfner.archive import Tree


class Linear(NamedTuple):
    """y = x (codes * scales) + bias. With `gain`, x is first replaced by x * gain + shift."""

    codes: np.ndarray
    """(input, output): int8, or float32 before the network is quantised."""
    scales: np.ndarray
    bias: np.ndarray
    gain: np.ndarray | None = None
    shift: np.ndarray | None = None


class Norm(NamedTuple):
    gain: np.ndarray
    shift: np.ndarray


class Layer(NamedTuple):
    attention_in: Linear
    """Queries, keys and values, side by side."""
    attention_out: Linear
    attention_norm: Norm
    expand: Linear
    contract: Linear
    output_norm: Norm


class Network(NamedTuple):
    table: np.ndarray
    """A row of int8 codes for each piece."""
    table_scales: np.ndarray
    positions: np.ndarray
    """What is added to a piece's row at each place in the input."""
    input_norm: Norm
    layers: list[Layer]
    heads: int
    epsilon: float

    @property
    def dim(self) -> int:
        return self.table.shape[1]

    def embedded(self, pieces: np.ndarray, places: np.ndarray) -> np.ndarray:
        return self.table[pieces] * self.table_scales[pieces, None] + self.positions[places]

    def to_tree(self) -> Tree:
        """The parts of a layer are stored as lists, in the order of their fields."""
        return self._asdict()

    @classmethod
    def from_tree(cls, tree: Tree) -> "Network":
        kinds = Linear, Linear, Norm, Linear, Linear, Norm
        layers = [
            Layer(*(kind(*part) for kind, part in zip(kinds, layer, strict=True)))
            for layer in tree["layers"]
        ]
        network = cls(**tree)._replace(input_norm=Norm(*tree["input_norm"]), layers=layers)
        if network.table_scales.shape != network.table.shape[:1]:
            raise ValueError("the encoder's pieces and their scales differ in number")
        return network
