import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.experiments import workers
from crfner.experiments.outcomes import Run
from crfner.experiments.runner import Runner
from crfner.scoring.counts import Counts
from crfner.training.curriculum import Curriculum

GRID = {"low": {"skill": 0.3}, "high": {"skill": 0.8}}


def make_trainer(pause=0.0):
    """A closure, which travels to other processes by value: they cannot import this file."""

    def train(data, configuration, seed):
        time.sleep(pause)
        right = np.random.default_rng(seed).random(len(data)) * data < configuration["skill"]
        table = np.stack([np.ones_like(right), np.ones_like(right), right], axis=1)[:, None]
        return Run({"dev": Counts(("X",), table.astype(np.int32))}, {"process": os.getpid()})

    return train


def study(runner, train=None, grid=GRID, seeds=(0, 1, 2), data="a", load_data=lambda: np.ones(500)):
    return runner.run(train or make_trainer(), load_data, grid, seeds, {"data": data})


def numbers(runs):
    return {
        name: [(run.signature, run.counts["dev"].table.tolist()) for run in row]
        for name, row in runs.items()
    }


def recording(calls, stop_after=None):
    def train(data, configuration, seed):
        if len(calls) == stop_after:
            raise KeyboardInterrupt
        calls.append((configuration["skill"], seed))
        return make_trainer()(data, configuration, seed)

    return train


def test_an_interrupted_study_resumes(tmp_path):
    first, second = [], []
    with pytest.raises(KeyboardInterrupt):
        study(Runner(tmp_path), recording(first, stop_after=4))
    resumed = study(Runner(tmp_path), recording(second))
    assert (len(first), second) == (4, [(0.8, 1), (0.8, 2)])
    assert numbers(resumed) == numbers(study(Runner()))
    assert numbers(study(Runner(tmp_path), load_data=pytest.fail)) == numbers(resumed)


def test_only_an_equal_signature_reuses_a_run(tmp_path):
    study(Runner(tmp_path))
    calls = []
    study(Runner(tmp_path), recording(calls), {"renamed": GRID["low"], "new": {"skill": 0.5}}, [0])
    study(Runner(tmp_path), recording(calls), {"low": GRID["low"]}, [1], data="changed")
    assert calls == [(0.5, 0), (0.3, 1)]


def test_signatures_tell_curricula_apart():
    grid = {
        "one": {"skill": 1, "curriculum": Curriculum("max")},
        "two": {"skill": 1, "curriculum": Curriculum("max", anti=True)},
    }
    one, two = (runs[0].signature for runs in study(Runner(), grid=grid, seeds=[7]).values())
    assert one["id"] != two["id"]
    assert (one["data"], one["seed"], one["configuration"]["skill"]) == ("a", 7, 1)


def test_a_damaged_run_is_done_again(tmp_path):
    expected = numbers(study(Runner(tmp_path)))
    victim = next(tmp_path.iterdir())
    victim.write_bytes(victim.read_bytes()[:200])
    with pytest.warns(CrfnerWarning, match="done again"):
        assert numbers(study(Runner(tmp_path))) == expected


def test_processes_give_the_same_numbers():
    runs = study(Runner(jobs=2))
    assert numbers(runs) == numbers(study(Runner()))
    assert runs["low"][0].details["process"] != os.getpid()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback, and a function that starts a worker process with its own folder."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        processes = {}

        def start_workers(count):
            for _ in range(count):
                folder = tmp_path / f"worker{len(processes)}"
                folder.mkdir()
                options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
                command = ["-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
                process = subprocess.Popen([sys.executable, *command, *options], cwd=folder)
                stack.callback(process.wait)
                stack.callback(process.kill)
                processes[process.pid] = process
            scheduler.wait_for_workers(count, timeout=120)
            return processes

        yield scheduler.scheduler_address, start_workers


def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(cluster, tmp_path):
    address, start_workers = cluster
    processes = start_workers(2)
    victim, survivor = processes

    def kill_midway(done, total, status):
        if done == 3:
            processes[victim].kill()

    runner = Runner(tmp_path / "runs", scheduler=address, progress=kill_midway)
    runs = study(runner, make_trainer(pause=0.2), seeds=range(6))
    assert numbers(runs) == numbers(study(Runner(), seeds=range(6)))
    assert processes[victim].poll() is not None
    assert survivor in {run.details["process"] for row in runs.values() for run in row}


@pytest.mark.filterwarnings("ignore::crfner.errors.CrfnerWarning")
def test_data_that_died_with_the_only_worker_is_sent_again(cluster):
    address, start_workers = cluster
    (victim,) = start_workers(1).values()

    def replace_worker(done, total, status):
        if done == 2:
            victim.kill()
            victim.wait()
            start_workers(1)

    runs = study(Runner(scheduler=address, progress=replace_worker), make_trainer(pause=0.2))
    assert numbers(runs) == numbers(study(Runner()))


def test_a_cluster_without_workers_is_reported(cluster, monkeypatch):
    monkeypatch.setattr(workers, "_WAIT_FOR_WORKER_SECONDS", 0.2)
    with pytest.raises(CrfnerError, match="has no workers"):
        study(Runner(scheduler=cluster[0]))


def test_an_absent_scheduler_is_reported(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(CrfnerError, match="no Dask scheduler answers"):
            study(Runner(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}"))
