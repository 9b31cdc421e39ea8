"""The kernels' unit of memory: a float32 for each label, padded to whole vectors."""

import math

import numpy as np

_WORTH_ALIGNING = 4096  # floats; with fewer, finding the address takes longer than it saves


def stride_for(labels: int) -> int:
    return 4 if labels <= 4 else -(-labels // 8) * 8


def aligned_zeros(*shape: int, at: int = 0) -> np.ndarray:
    """Float32 zeros. Of many, number `at` starts a cache line, so that no load straddles two."""
    size = math.prod(shape)
    if size < _WORTH_ALIGNING:
        return np.zeros(shape, np.float32)
    memory = np.zeros(size + 16, np.float32)
    skip = -(memory.__array_interface__["data"][0] + 4 * at) % 64 // 4
    return memory[skip : skip + size].reshape(shape)


def padded(rows: np.ndarray, labels: int) -> np.ndarray:
    """Rows as the kernels take them, copied only if they are not so already."""
    stride = stride_for(labels)
    if rows.shape[1] == stride:
        return np.ascontiguousarray(rows, np.float32)
    wide = aligned_zeros(len(rows), stride)
    wide[:, :labels] = rows
    return wide


def starts_of(lengths: np.ndarray | list[int]) -> np.ndarray:
    """Where each sentence starts among all the tokens, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of arange(start, start + length) for each pair."""
    ends = np.cumsum(lengths, dtype=np.int64)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1] if len(ends) else 0)
