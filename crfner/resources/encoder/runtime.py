"""Running a network. The graph is built here from its weights, so no file supplies any code.

An input gets the same result, to the bit, in any batch. Each piece is quantised with a scale of its
own, and integer products are exact. Attention, which sums floats, sees the input padded to a length
that depends on that input alone.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from crfner.errors import CrfnerError
from crfner.resources.encoder.network import Layer, Linear, Network, Norm

_PAD_TO_MULTIPLE = 16
_PIECES_AT_ONCE = 256  # more no longer fit the processor's cache between steps
_RUNTIME_OPERATORS = ("MatMulIntegerToFloat", "MultiHeadAttention")
# The code, from 0 to 255, that stands for zero. GELU is never far below zero.
_CENTRED, _MOSTLY_POSITIVE = 128, 16


def require_runtime() -> None:
    try:
        import onnx  # noqa: F401
        import onnxruntime
    except ImportError as error:
        raise CrfnerError(
            "an encoder needs crfner[contextual]; in a clone: pip install '.[contextual]'"
        ) from error
    # The variable does not reach a runtime that the program imported first, nor Windows' own trace.
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()


class _Graph:
    """Each method adds steps, and returns the name of their result: a row for each piece."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.normalised: list[str] = []
        """The result of each normalisation, of which the last is the network's."""
        x = self.norm("embedded", network.input_norm)
        for layer in network.layers:
            x = self.layer(x, layer)

    def name_of(self, operand: str | np.ndarray | np.generic) -> str:
        from onnx.numpy_helper import from_array

        if isinstance(operand, str):
            return operand
        self.constants.append(from_array(np.asarray(operand), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def step(self, operator: str, *operands: str | np.ndarray | np.generic, **options: Any) -> str:
        from onnx.helper import make_node

        name, inputs = f"step{len(self.nodes)}", list(map(self.name_of, operands))
        domain = "com.microsoft" if operator in _RUNTIME_OPERATORS else ""
        self.nodes.append(make_node(operator, inputs, [name], domain=domain, **options))
        return name

    def norm(self, x: str, norm: Norm) -> str:
        epsilon = float(self.network.epsilon)
        self.normalised.append(self.step("LayerNormalization", x, *norm, epsilon=epsilon))
        return self.normalised[-1]

    def linear(self, x: str, linear: Linear, zero: int = _CENTRED) -> str:
        step = self.step
        if linear.codes.dtype != np.int8:
            return step("Add", step("MatMul", x, linear.codes), linear.bias)
        if linear.gain is not None and linear.shift is not None:
            x = step("Add", step("Mul", x, linear.gain), linear.shift)
        across = np.array([1], np.int64)
        above = step("Div", step("ReduceMax", x, across), np.float32(255 - zero))
        below = step("Div", step("ReduceMin", x, across), np.float32(-zero))
        scales = step("Max", above, below, np.float32(1e-12))
        listed = step("Squeeze", scales, across)
        zeros = step("Expand", np.uint8(zero), step("Shape", listed))
        codes = step("QuantizeLinear", x, listed, zeros, axis=0)
        product = step(
            "MatMulIntegerToFloat",
            codes,
            linear.codes,
            np.float32(1),
            linear.scales,
            np.uint8(zero),
        )
        return step("Add", step("Mul", product, scales), linear.bias)

    def attention(self, side_by_side: str) -> str:
        step, dim = self.step, self.network.dim
        thirds = step("Reshape", side_by_side, np.array([-1, dim], np.int64))
        parts = [step("Gather", thirds, step("Add", "queries", np.int64(n))) for n in range(3)]
        padded = step("MultiHeadAttention", *parts, "", "mask", num_heads=self.network.heads)
        return step("Gather", step("Reshape", padded, np.array([-1, dim], np.int64)), "unpadded")

    def layer(self, x: str, layer: Layer) -> str:
        attended = self.attention(self.linear(x, layer.attention_in))
        change = self.linear(attended, layer.attention_out)
        x = self.norm(self.step("Add", change, x), layer.attention_norm)
        wide = self.step("Gelu", self.linear(x, layer.expand))
        change = self.linear(wide, layer.contract, _MOSTLY_POSITIVE)
        return self.norm(self.step("Add", change, x), layer.output_norm)

    def serialised(self, outputs: Sequence[str]) -> bytes:
        from onnx import TensorProto, helper

        inputs = {
            "embedded": TensorProto.FLOAT,
            "queries": TensorProto.INT64,
            "mask": TensorProto.INT32,
            "unpadded": TensorProto.INT64,
        }
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()


def _padded_length(pieces: int) -> int:
    return pieces + -pieces % _PAD_TO_MULTIPLE


class Runtime:
    """Works on the calling thread. Any number of threads may share one."""

    def __init__(self, network: Network, every_norm: bool = False) -> None:
        require_runtime()
        import onnxruntime

        if network.dim % network.heads:  # which the runtime may let pass
            raise ValueError("its weights and its number of heads do not fit together")
        self._network, graph = network, _Graph(network)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would plan afresh for each size of batch
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        model = graph.serialised(graph.normalised if every_norm else graph.normalised[-1:])
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run_batch(self, inputs: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Each of the graph's outputs, with the inputs' pieces end to end."""
        lengths = np.array([len(pieces) for pieces in inputs])
        mask = np.arange(_padded_length(lengths.max())) < lengths[:, None]
        rows = mask.cumsum(dtype=np.int64).reshape(mask.shape) - 1
        feed = {
            "embedded": self._network.embedded(np.concatenate(inputs), mask.nonzero()[1]),
            "queries": 3 * rows,  # a piece's key and value follow its query
            "mask": mask.astype(np.int32),
            "unpadded": np.flatnonzero(mask).astype(np.int64),
        }
        return self._session.run(None, feed)

    def run(self, inputs: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """For each input, the last layer's vector at each of its pieces."""
        by_length: dict[int, list[int]] = {}
        for index, pieces in enumerate(inputs):
            by_length.setdefault(_padded_length(len(pieces)), []).append(index)
        results: dict[int, np.ndarray] = {}
        for length, alike in by_length.items():
            batches = min(len(alike), -(-len(alike) * length // _PIECES_AT_ONCE))
            for batch in (alike[first::batches] for first in range(batches)):
                vectors = self.run_batch([inputs[index] for index in batch])[-1]
                ends = np.cumsum([len(inputs[index]) for index in batch])
                results.update(zip(batch, np.split(vectors, ends[:-1]), strict=True))
        return [results[index] for index in range(len(inputs))]
