"""Stopping cleanly when `kill`, `timeout` or a job scheduler asks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def _exit(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second signal does not wait for the cleaning up
    raise SystemExit(128 + number)


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python on the spot, which strands workers and scratch files."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield  # the program that runs this command decides what a signal does
        return
    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
