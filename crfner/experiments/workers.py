"""Spreading jobs over local processes or a Dask cluster, through joblib."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from typing import Any

from crfner.errors import CrfnerError, option, warn
from crfner.version import VERSION

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKER_SECONDS = 60
_ATTEMPTS_WITHOUT_PROGRESS = 3

Work = Callable[[Any, Any], Any]


class _Shared:
    """Dask would take a list or a dict apart; an object of ours travels whole."""

    def __init__(self, data: Any) -> None:
        self.data = data


def _do(work: Work, shared: _Shared, key: str, job: Any) -> tuple[str, Any]:
    return key, work(shared.data, job)


def _dispatch(
    work: Work, shared: _Shared, jobs: Mapping[str, Any], processes: int
) -> Iterator[tuple[str, Any]]:
    from joblib import Parallel, delayed

    parallel = Parallel(processes, return_as="generator_unordered", batch_size=1)
    results = parallel(delayed(_do)(work, shared, key, job) for key, job in jobs.items())
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it before we could)
            yield result
    finally:
        with warnings.catch_warnings():
            # Stopping early means an error, to which joblib's count of lost jobs adds nothing.
            warnings.simplefilter("ignore")
            results.close()


def _installed_version() -> str:
    return VERSION


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise CrfnerError(
            "a Dask cluster needs crfner[cluster]; in a clone: pip install '.[cluster]'"
        ) from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise CrfnerError(
            f"no Dask scheduler answers at {address} ({error}); "
            "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from error


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
    except TimeoutError as error:
        raise CrfnerError(
            f"the scheduler at {address} has no workers; start some with `dask worker {address}`"
        ) from error
    # A signature names this version, so no other may produce the result.
    for worker, version in client.run(_installed_version, on_error="return").items():
        if isinstance(version, ImportError | str) and version != VERSION:
            found = f"crfner {version}" if isinstance(version, str) else "no crfner"
            raise CrfnerError(f"the worker {worker} has {found}; install crfner {VERSION} on it")


def _on_cluster(
    work: Work, load_data: Callable[[], Any], jobs: Mapping[str, Any], address: str
) -> Iterator[tuple[str, Any]]:
    """Dask reschedules a dead worker's jobs, but cancels those whose data died with it."""
    from joblib import parallel_config

    with _connect(address) as client:
        from distributed import KilledWorker

        _check_workers(client, address)
        shared, remaining, failures = _Shared(load_data()), dict(jobs), 0
        while remaining:
            try:
                with parallel_config("dask", client=client, scatter=[shared]):
                    for key, result in _dispatch(work, shared, dict(remaining), -1):
                        del remaining[key]
                        failures = 0
                        yield key, result
            except (CancelledError, KilledWorker, OSError) as error:
                failures += 1
                if failures == _ATTEMPTS_WITHOUT_PROGRESS or client.status != "running":
                    raise CrfnerError(
                        f"the cluster at {address} failed with {len(remaining)} runs to go "
                        f"({error}); see its logs, then repeat the command"
                    ) from error
                warn(f"the cluster lost work; sending {len(remaining)} runs again")
                _check_workers(client, address)


def run_all(
    work: Work,
    load_data: Callable[[], Any],
    jobs: Mapping[str, Any],
    processes: int,
    scheduler: str | None,
) -> Iterator[tuple[str, Any]]:
    """Yield (key, `work(load_data(), job)`) for each job as it finishes, preparing at most once."""
    if not jobs:
        return
    if scheduler is not None:
        yield from _on_cluster(work, load_data, jobs, scheduler)
        return
    try:
        yield from _dispatch(work, _Shared(load_data()), jobs, min(processes, len(jobs)))
    except BrokenExecutor as error:
        raise CrfnerError(
            f"a training process was killed, probably for want of memory; lower {option('jobs')}"
        ) from error
