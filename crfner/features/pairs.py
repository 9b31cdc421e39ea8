"""Numbering pairs of integers. Chained, this numbers conjunctions of any length, and tries."""

import numpy as np

from crfner import _engine

_FEWEST_AT_ONCE = 1 << 12


class PairTable:
    """Gives pairs of non-negative int32 the ids 0, 1, 2... in order of first sight.

    A pair with a negative half has the id -1.
    """

    def __init__(self, pairs: np.ndarray | None = None) -> None:
        """`pairs` is what `self.pairs()` gave."""
        self._fill(np.zeros((2, 0), np.int32) if pairs is None else pairs, 0)

    def _fill(self, pairs: np.ndarray, room: int) -> None:
        left, right = np.ascontiguousarray(pairs, np.int32)
        # At most 40% full: most look-ups in tagging are misses, which probe until a gap.
        capacity = 1 << int(2.5 * (len(left) + room) + 64).bit_length()
        self.slots = np.full((capacity, 3), -1, np.int32)
        self._count = _engine.pair_ids(self.slots, left, right, np.empty_like(left), 0)
        if self._count != len(left):
            raise ValueError("a table of pairs has a repeated or negative entry")

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return PairTable, (self.pairs(),)

    def pairs(self) -> np.ndarray:
        """Shape (2, len(self)): the left and right halves, by id."""
        used = np.flatnonzero(self.slots[:, 2] >= 0)
        places = np.empty_like(used)
        places[self.slots[:, 2].take(used)] = used
        return np.ascontiguousarray(self.slots.take(places, axis=0)[:, :2].T)

    def find(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The ids of known pairs, and -1 for others."""
        ids = np.empty(len(left), np.int32)
        _engine.pair_ids(self.slots, left, right, ids, -1)
        return ids

    def add(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Most pairs are repeats, so they go in by parts, and the table grows only as it fills."""
        ids, done = np.empty(len(left), np.int32), 0
        while done < len(ids):
            wanted = min(len(ids) - done, max(_FEWEST_AT_ONCE, self._count // 4))
            if 2 * (self._count + wanted) > len(self.slots):
                self._fill(self.pairs(), max(wanted, self._count))
            part = slice(done, done + len(self.slots) // 2 - self._count)
            self._count = _engine.pair_ids(
                self.slots, left[part], right[part], ids[part], self._count
            )
            done = part.stop
        return ids


def shifted(ids: np.ndarray, distance: int) -> np.ndarray:
    """At each place, the id `distance` places on; -1 past the end."""
    if not distance:
        return ids
    moved = np.empty_like(ids)
    moved[: max(0, len(ids) - distance)] = ids[distance:]
    moved[-distance:] = -1
    return moved
