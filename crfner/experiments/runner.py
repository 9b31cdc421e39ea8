"""Configurations x seeds, for any model: in parallel, resumable, here or on a Dask cluster."""

import dataclasses
import hashlib
import json
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crfner.archive import opening_archive, write_archive
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.experiments.workers import run_all
from crfner.files import StrPath, make_folder
from crfner.scoring.counts import Counts
from crfner.version import VERSION


@dataclass(frozen=True)
class Run:
    """What one training gave. The runner fills in `seconds` and `signature`."""

    counts: Mapping[str, Counts]
    """For each set that was scored, such as "dev" and "test"."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Any JSON values: a history, a model's size."""
    seconds: float = 0.0
    signature: Mapping[str, Any] = field(default_factory=dict)


Train = Callable[[Any, Any, int], Run]


def _function_identity(function: Any) -> str:
    """Its name, and a hash of its source where there is any, so that an edit is noticed."""
    import inspect

    name = getattr(function, "__qualname__", type(function).__qualname__)
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):
        return name
    return f"{name}@{hashlib.sha256(source.encode()).hexdigest()[:8]}"


def _describe(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    if callable(value):
        return _function_identity(value)
    raise TypeError(f"a {type(value).__name__} cannot be part of a signature")


def fingerprint(description: Any) -> str:
    text = json.dumps(description, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sign(context: Mapping[str, Any], configuration: Any, seed: int) -> dict[str, Any]:
    """Everything that decides a run's result, as JSON values, with a hash of it all as "id"."""
    facts = {**context, "configuration": configuration, "seed": seed, "version": VERSION}
    signature = json.loads(json.dumps(facts, default=_describe))
    return {"id": fingerprint(signature), **signature}


def _timed(train: Train, data: Any, job: tuple[Any, int]) -> Run:
    start = time.perf_counter()
    run = train(data, *job)
    return dataclasses.replace(run, seconds=time.perf_counter() - start)


def _store(path: Path, run: Run) -> None:
    counts = {name: {"types": c.types, "table": c.table} for name, c in run.counts.items()}
    write_archive(path, "run", {**vars(run), "counts": counts})


def _recall(path: Path, signature: Mapping[str, Any]) -> Run | None:
    if not path.exists():
        return None
    try:
        with opening_archive(path, "run") as (kind, document):
            if kind != "run" or document["signature"] != signature:
                raise ValueError("it holds another run")
            counts = {
                name: Counts(tuple(stored["types"]), stored["table"])
                for name, stored in document["counts"].items()
            }
            return Run(counts, document["details"], document["seconds"], signature)
    except CrfnerError:
        warnings.warn(f"{path} is damaged, so that run is done again", CrfnerWarning, stacklevel=2)
        return None


@dataclass(frozen=True)
class Runner:
    """Where runs are done and where finished ones are kept.

    `folder` keeps each run as it finishes, under its signature, so a repeated or widened study
    trains only what is new. `jobs` runs go at once, each in a process of its own, unless
    `scheduler` gives the address of a Dask cluster. Only this process touches `folder`.
    """

    folder: StrPath | None = None
    jobs: int = 1
    scheduler: str | None = None
    progress: Callable[[int, int, str], None] | None = None

    def run(
        self,
        train: Train,
        prepare: Callable[[], Any],
        configurations: Mapping[str, Any],
        seeds: Iterable[int],
        context: Mapping[str, Any],
    ) -> dict[str, list[Run]]:
        """Each configuration's runs, in the order of `seeds`.

        `train(data, configuration, seed)` does one run. `prepare()` gives the `data` that all
        share; it is called once, and not at all if every run is already kept. A configuration is
        made of JSON values, dataclasses and functions. `context` describes `data` in the same
        terms: corpus checksums, features, and whatever else would change a result.
        """
        seeds = list(seeds)
        signatures = {
            name: [sign(context, configuration, seed) for seed in seeds]
            for name, configuration in configurations.items()
        }
        # Configurations that differ only in name are trained once.
        wanted = {each["id"]: (name, each) for name, row in signatures.items() for each in row}
        folder = None if self.folder is None else make_folder(self.folder)
        finished: dict[str, Run] = {}
        for key, (_, signature) in wanted.items():
            if folder and (kept := _recall(folder / f"{key}.run", signature)):
                finished[key] = kept
        pending = {
            key: (configurations[name], signature["seed"])
            for key, (name, signature) in wanted.items()
            if key not in finished
        }
        self._report(len(finished), len(wanted), "preparing" if pending else "")
        work = partial(_timed, train)
        for key, run in run_all(work, prepare, pending, self.jobs, self.scheduler):
            name, signature = wanted[key]
            finished[key] = dataclasses.replace(run, signature=signature)
            if folder:
                _store(folder / f"{key}.run", finished[key])
            self._report(len(finished), len(wanted), name)
        return {name: [finished[each["id"]] for each in row] for name, row in signatures.items()}

    def _report(self, done: int, total: int, status: str) -> None:
        if self.progress:
            self.progress(done, total, status)


def counts_of(runs: Sequence[Run], split: str) -> list[Counts]:
    return [run.counts[split] for run in runs]
