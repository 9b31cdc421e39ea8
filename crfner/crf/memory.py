"""Asking whether a trainer's arrays will fit, before they are made.

Systems lend memory that they do not have, so running out is seldom an error that can be caught:
the process is killed, hours into training and without a word.
"""

import sys
from contextlib import suppress
from pathlib import Path

_NOT_WORTH_ASKING = 2**27  # bytes
# A container's limit, under the second and the first version of Linux's control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_left() -> int:
    """The most bytes that this process could add, if other programs gave way."""
    import psutil

    held = psutil.Process().memory_info()
    room = [psutil.virtual_memory().total + psutil.swap_memory().total - held.rss]
    if sys.platform == "linux":
        for path in _CONTAINER_LIMITS:
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                room.append(int(Path(path).read_text("ascii")) - held.rss)
        if (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - held.vms)
    return max(0, min(room))


def require_memory(size: int, attributes: int, labels: int) -> None:
    """Raise MemoryError unless `size` more bytes will fit."""
    if size > _NOT_WORTH_ASKING and size > (left := memory_left()):
        raise MemoryError(
            f"the weights of {attributes:,} attributes for {labels:,} labels need at least "
            f"{size / 1e9:.3g} GB, and {left / 1e9:.3g} GB is left"
        )
