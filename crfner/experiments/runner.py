"""Configurations x seeds, for any model: in parallel, resumable, here or on a Dask cluster."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crfner.archive import opening_archive, write_archive
from crfner.errors import CrfnerError, warn
from crfner.experiments.outcomes import Run
from crfner.experiments.signatures import sign
from crfner.experiments.workers import run_all
from crfner.files import StrPath, make_folder
from crfner.scoring.counts import Counts

Train = Callable[[Any, Any, int], Run]


def _timed(train: Train, data: Any, job: tuple[Any, int]) -> Run:
    start = time.perf_counter()
    run = train(data, *job)
    return dataclasses.replace(run, seconds=time.perf_counter() - start)


def _store(path: Path, run: Run) -> None:
    counts = {name: vars(each) for name, each in run.counts.items()}
    write_archive(path, "run", {**vars(run), "counts": counts})


def _recall(path: Path, signature: Mapping[str, Any]) -> Run | None:
    if not path.exists():
        return None
    try:
        with opening_archive(path, "run") as (kind, tree):
            if kind != "run" or tree["signature"] != signature:
                raise ValueError("it holds another run")
            counts = {
                name: Counts(tuple(stored["types"]), stored["table"], stored.get("documents"))
                for name, stored in tree["counts"].items()
            }
            return Run(counts, tree["details"], tree["seconds"], signature)
    except CrfnerError:
        warn(f"{path} is damaged, so that run is done again")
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
        load_data: Callable[[], Any],
        configurations: Mapping[str, Any],
        seeds: Iterable[int],
        context: Mapping[str, Any],
    ) -> dict[str, list[Run]]:
        """Each configuration's runs, in the order of `seeds`.

        `train(data, configuration, seed)` does one run. `load_data()` gives the `data` that all
        share; it is called once, and not at all if every run is already kept. A configuration is
        made of JSON values and dataclasses. `context` describes `data` in the same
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
        for key, run in run_all(work, load_data, pending, self.jobs, self.scheduler):
            name, signature = wanted[key]
            finished[key] = dataclasses.replace(run, signature=signature)
            if folder:
                _store(folder / f"{key}.run", finished[key])
            self._report(len(finished), len(wanted), name)
        return {name: [finished[each["id"]] for each in row] for name, row in signatures.items()}

    def _report(self, done: int, total: int, status: str) -> None:
        if self.progress:
            self.progress(done, total, status)
