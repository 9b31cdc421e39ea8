"""Running kernels, which release the GIL, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from numbers import Integral
from threading import Thread
from typing import Any, TypeVar

from crfner.errors import CrfnerError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(jobs: int | None) -> int:
    """None is one thread; -1 is one for each core, -2 all but one, as in scikit-learn."""
    if jobs == 0 or not isinstance(jobs, Integral | None):
        raise CrfnerError(
            f"the number of jobs cannot be {jobs!r}; give a count, or -1 for all cores"
        )
    if jobs is None or jobs > 0:
        return jobs or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + jobs)


class Threads:
    """An ordered map over the calling thread and `jobs - 1` others."""

    def __init__(self, jobs: int | None) -> None:
        self._helpers = thread_count(jobs) - 1

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if not self._helpers or len(items) < 2:
            return [function(item) for item in items]
        results: dict[int, Result] = {}
        errors: list[BaseException] = []
        waiting = iter(range(len(items)))

        def work() -> None:
            try:
                # After an error or Ctrl-C, no thread takes anything more.
                while not errors and (index := next(waiting, None)) is not None:
                    results[index] = function(items[index])
            except BaseException as error:
                errors.append(error)

        # Not a pool, since importing concurrent.futures takes as long as tagging 1,000 tweets.
        helpers = [Thread(target=work) for _ in range(min(self._helpers, len(items) - 1))]
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            helper.join()
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(items))]


def streamed(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int,
    may_wait: Callable[[], bool],
) -> Iterator[Result]:
    """An ordered map that reads only a few items ahead, for `jobs` other threads to work on.

    All results so far come out before a read that `may_wait`, and before a read's error.
    """
    source = iter(items)
    # A job of one item is over sooner than the threads could be imported.
    yield from map(function, islice(source, None if jobs == 1 else 1))
    if not (second := list(islice(source, 1))):
        return
    from concurrent.futures import ThreadPoolExecutor

    pool, source = ThreadPoolExecutor(jobs), chain(second, source)
    running: deque[Any] = deque()
    try:
        while True:
            try:
                running.append(pool.submit(function, next(source)))
            except Exception as ending:
                yield from (each.result() for each in running)
                if isinstance(ending, StopIteration):
                    return
                raise
            ahead = 0 if may_wait() else 2 * jobs - 1
            while len(running) > ahead:
                yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
