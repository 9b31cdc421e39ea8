"""From float32 weights to 8-bit ones."""

from collections.abc import Sequence

import numpy as np

from crfner.resources.encoder.network import Linear, Network
from crfner.resources.encoder.runtime import Runtime

_SMALLEST_SCALE = 1e-12
_ROWS_AT_ONCE = 4096


def _in_8_bits(linear: Linear) -> Linear:
    """Processors without VNNI add the products of two neighbouring inputs in 16 bits, and clip what
    overflows. Inputs reach 255, so each pair of weights is kept to a sum of at most 128 in size.
    That costs less than the whole bit that is usually given up."""
    matrix = linear.codes
    pairs = np.add.reduceat(matrix, np.arange(0, len(matrix), 2))
    peaks = np.maximum(np.abs(matrix).max(axis=0), np.abs(pairs).max(axis=0))
    scales = np.maximum(peaks / 127, _SMALLEST_SCALE)  # rounding may add 1 to a pair
    return linear._replace(codes=np.rint(matrix / scales).astype(np.int8, order="C"), scales=scales)


def _smoothed(linear: Linear, inputs: np.ndarray) -> Linear:
    """The same function, with the range of its inputs evened out (Xiao et al., 2023).

    A few components of a normalised vector are many times larger than the rest, in any text, and
    would leave the rest only a few of the 256 codes. So each component is centred, and divided by
    a factor by which its weights are multiplied: x W = ((x - mean) / factor) (factor W) + mean W.
    """
    matrix, mean = linear.codes, inputs.mean(axis=0)
    weight_sizes = np.maximum(np.sqrt((matrix**2).mean(axis=1)), _SMALLEST_SCALE)
    factors = np.sqrt((inputs.std(axis=0) + 0.01) / weight_sizes)
    bias = linear.bias + mean @ matrix
    return Linear(matrix * factors[:, None], linear.scales, bias, 1 / factors, -mean / factors)


def quantised(network: Network, examples: Sequence[Sequence[int]]) -> Network:
    """`examples` are inputs on which to measure the range of each component."""
    normalised = Runtime(network, every_norm=True).run_batch(examples)
    layers = [
        layer._replace(
            attention_in=_in_8_bits(_smoothed(layer.attention_in, normalised[2 * number])),
            attention_out=_in_8_bits(layer.attention_out),
            expand=_in_8_bits(_smoothed(layer.expand, normalised[2 * number + 1])),
            contract=_in_8_bits(layer.contract),
        )
        for number, layer in enumerate(network.layers)
    ]
    table = network.table
    scales = np.maximum(np.maximum(table.max(axis=1), -table.min(axis=1)) / 127, _SMALLEST_SCALE)
    codes = np.empty(table.shape, np.int8)
    for first in range(0, len(table), _ROWS_AT_ONCE):  # a multilingual table is most of a gigabyte
        rows = slice(first, first + _ROWS_AT_ONCE)
        codes[rows] = np.rint(table[rows] / scales[rows, None])
    return network._replace(table=codes, table_scales=scales, layers=layers)
