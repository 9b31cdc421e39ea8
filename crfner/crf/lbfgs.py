"""L-BFGS, and its orthant-wise form for an L1 penalty (Andrew and Gao, 2007).

The optimiser sees a loss, a gradient and a guess at the inverse Hessian's diagonal, and nothing of
CRFs. Attribute counts span five orders of magnitude, which that guess partly evens out.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from crfner.crf import _core
from crfner.crf.rows import aligned_zeros

# Twice CRFsuite's: a pair costs a few passes over the weights, and saves passes over the corpus.
MEMORY = 12
_SUFFICIENT_DECREASE = 1e-4


class Function(Protocol):
    l1: float
    scale: np.ndarray

    def __call__(self, x: np.ndarray, gradient: np.ndarray) -> float: ...

    def longest_step(self, direction: np.ndarray) -> float: ...


class Iterate(NamedTuple):
    """The arrays are reused by the next iteration."""

    x: np.ndarray
    loss: float
    descent: np.ndarray
    """Minus the (sub)gradient; ignore it where the function's scale is 0."""
    evaluations: int


class _Pair(NamedTuple):
    move: np.ndarray
    change: np.ndarray
    product: float


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    # Ours rather than BLAS's, whose sums depend on its number of threads.
    return _core.add_then_dot(a, 0.0, None, b)


def norm(x: np.ndarray) -> float:
    return math.sqrt(_dot(x, x))


def _two_loops(direction: np.ndarray, pairs: deque[_Pair], scale: np.ndarray, size: float) -> None:
    """Multiply by the inverse Hessian that the pairs imply, starting from size * diag(scale).

    Each update of the recursion shares its pass over memory with the next one's dot product.
    """
    alphas = []
    factor, pending = 0.0, None
    for pair in reversed(pairs):
        alphas.append(_core.add_then_dot(direction, factor, pending, pair.move) / pair.product)
        factor, pending = -alphas[-1], pair.change
    _core.add_then_dot(direction, factor, pending, direction)
    direction *= scale
    direction *= size
    factor, pending = 0.0, None
    for pair, alpha in zip(pairs, reversed(alphas), strict=True):
        beta = _core.add_then_dot(direction, factor, pending, pair.change) / pair.product
        factor, pending = alpha - beta, pair.move
    _core.add_then_dot(direction, factor, pending, direction)


def minimise(
    function: Function, start: np.ndarray, memory: int = MEMORY, max_trials: int = 20
) -> Iterator[Iterate]:
    """Yield the start and then each iterate, until no step lowers the loss.

    When to stop sooner is the caller's business.
    """
    x, gradient, moved, new_gradient, descent, direction = (
        aligned_zeros(len(start)) for _ in range(6)
    )
    x[:] = start
    pairs: deque[_Pair] = deque()
    loss, evaluations, size = function(x, gradient), 1, 1.0
    while True:
        _core.steepest_descent(descent, x, gradient, function.l1)
        yield Iterate(x, loss, descent, evaluations)
        while True:
            direction[:] = descent
            _two_loops(direction, pairs, function.scale, size if pairs else 1.0)
            slope = _dot(direction, descent)
            step = min(1.0, function.longest_step(direction))
            found = False
            for _ in range(max_trials if slope > 0 else 0):
                if function.l1:
                    gain = _core.orthant_step(moved, x, direction, step, descent)
                else:
                    moved[:] = x
                    _core.add_then_dot(moved, step, direction, moved)
                    gain = step * slope
                new_loss = function(moved, new_gradient)
                evaluations += 1
                found = new_loss < loss - _SUFFICIENT_DECREASE * max(gain, 0.0)
                if found or abs(gain) < 1e-9 * abs(loss):
                    break
                # The minimum of the parabola through both losses and the slope, within reason.
                excess = new_loss - loss + gain
                step *= min(0.5, max(0.1, gain / (2 * excess))) if excess > 0 else 0.1
            if found:
                break
            if not pairs:
                return
            pairs.clear()  # the history may mislead; try once more straight downhill

        if len(pairs) == memory:
            move, change, _product = pairs.popleft()
        else:
            move, change = aligned_zeros(len(x)), aligned_zeros(len(x))
        np.subtract(moved, x, out=move)
        np.subtract(new_gradient, gradient, out=change)
        if function.l1:
            # Weights held at zero are outside the subspace being searched; their gradients would
            # only blur its curvature.
            change *= move != 0
        product = _dot(move, change)
        # A loss that is not convex may curve down along the move. Such a pair would turn later
        # directions uphill, so it is left out.
        if product > 0:
            pairs.append(_Pair(move, change, product))
            size = product / _dot(np.multiply(change, function.scale, out=direction), change)
        x, moved, gradient, new_gradient, loss = moved, x, new_gradient, gradient, new_loss
