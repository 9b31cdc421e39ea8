"""How a slow resource, such as an encoder, may go about its work. None of it changes a result.

Views are called from deep inside training and tagging, so this is set around a block of code, as
joblib's and scikit-learn's settings are, and not passed down through every call.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Workload(NamedTuple):
    jobs: int | None = 1
    progress: Callable[[int, int, str], None] | None = None
    """Called with the tokens done, their total, and a status."""
    cached: bool = False
    """For labelled corpora, which come back. Text that is only being tagged leaves no trace."""


_CURRENT: ContextVar[Workload] = ContextVar("workload")


def current_workload() -> Workload:
    return _CURRENT.get(Workload())


@contextmanager
def workload(**changes: Any) -> Iterator[None]:
    token = _CURRENT.set(current_workload()._replace(**changes))
    try:
        yield
    finally:
        _CURRENT.reset(token)
