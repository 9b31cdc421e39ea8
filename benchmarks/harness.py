"""Taking a measurement in a process of its own."""

import importlib
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

Figures = dict[str, Any]
_REPEATS = 3
_WORTH_REPEATING = 2.5  # seconds


def peak_megabytes() -> float:
    """The most that this process has held. Linux's getrusage would count its parent's too."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@contextmanager
def timing(figures: Figures, name: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    figures[name] = time.perf_counter() - began


def median_seconds(work: Callable[[], object], repeats: int | None) -> float:
    seconds = []
    for _ in range(repeats or _REPEATS):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new interpreter, which imports only that function's module."""
    request = pickle.dumps((function.__module__, function.__name__, arguments))
    done = subprocess.run(
        [sys.executable, __file__], input=request, stdout=subprocess.PIPE, check=True
    )
    return pickle.loads(done.stdout)


@cache
def measured(repeats: int | None, function: Callable[..., Figures], *arguments: Any) -> Figures:
    """The median of each number over isolated runs: `repeats`, or else three if they are short."""
    runs = [isolated(function, *arguments)]
    wanted = repeats or (_REPEATS if runs[0]["seconds"] < _WORTH_REPEATING else 1)
    runs += [isolated(function, *arguments) for _ in range(wanted - 1)]
    numbers = [name for name, value in runs[0].items() if isinstance(value, float)]
    medians = {name: statistics.median(run[name] for run in runs) for name in numbers}
    return runs[0] | medians | {"runs": wanted}


if __name__ == "__main__":
    module, name, given = pickle.load(sys.stdin.buffer)
    reply, sys.stdout = sys.stdout.buffer, sys.stderr
    pickle.dump(getattr(importlib.import_module(module), name)(*given), reply)
