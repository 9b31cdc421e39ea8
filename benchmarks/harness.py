"""Taking a measurement in a process of its own."""

import importlib
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Figures = dict[str, Any]
Key = TypeVar("Key")
_REPEATS = 3
_WORTH_REPEATING = 2.5  # seconds
_sharing = False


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


def _environment(checkout: Path | None) -> dict[str, str]:
    if checkout is None:
        return dict(os.environ)
    paths = filter(None, [str(checkout.resolve()), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def share_one_process() -> None:
    """For a quick check, whose figures mean nothing: most of its time would go to imports."""
    global _sharing
    _sharing = True


def _answer(request: bytes) -> bytes:
    module, name, arguments = pickle.loads(request)
    with redirect_stdout(sys.stderr):
        return pickle.dumps(getattr(importlib.import_module(module), name)(*arguments))


def isolated(function: Callable[..., Any], *arguments: Any, checkout: Path | None = None) -> Any:
    """Call a function in a new interpreter, which imports only that function's module.

    With `checkout`, it imports the crfner that is in that folder.
    """
    request = pickle.dumps((function.__module__, function.__name__, arguments))
    if _sharing and checkout is None:
        return pickle.loads(_answer(request))
    command, environment = [sys.executable, __file__], _environment(checkout)
    done = subprocess.run(
        command, input=request, stdout=subprocess.PIPE, env=environment, check=True
    )
    return pickle.loads(done.stdout)


def _run_command(command: list[str], output: Path) -> Figures:
    import resource

    figures: Figures = {}
    with output.open("wb") as stream, timing(figures, "seconds"):
        subprocess.run(command, stdout=stream, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return figures | {"megabytes": peak / (2**20 if sys.platform == "darwin" else 1024)}


def whole_command(command: Sequence[object], output: Path, checkout: Path | None = None) -> Figures:
    """Seconds and peak memory. A small process starts it, as a child inherits its parent's peak."""
    return isolated(_run_command, list(map(str, command)), output, checkout=checkout)


def in_rounds(
    rounds: int, sides: Mapping[Key, Callable[[], Figures]], fewer: Mapping[Key, int] | None = None
) -> dict[Key, list[Figures]]:
    """The sides take turns, so that a slow spell of the machine falls on all of them.

    Those in `fewer` take part in only so many of the first rounds.
    """
    runs: dict[Key, list[Figures]] = {name: [] for name in sides}
    for done in range(rounds):
        for name, measure in sides.items():
            if done < (fewer or {}).get(name, rounds):
                runs[name].append(measure())
    return runs


def median_of(runs: Sequence[Figures], name: str = "seconds") -> float:
    return statistics.median(run[name] for run in runs)


def times_as_fast(runs: Sequence[Figures], peer: Sequence[Figures], name: str = "seconds") -> float:
    """The median over the rounds in which both took part."""
    pairs = zip(runs, peer, strict=False)
    return statistics.median(theirs[name] / ours[name] for ours, theirs in pairs)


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
    sys.stdout.buffer.write(_answer(sys.stdin.buffer.read()))
