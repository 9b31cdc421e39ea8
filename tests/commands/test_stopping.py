"""SIGTERM leaves no processes and no scratch files."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from crfner.datasets import SAMPLE_FOLDER

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM to catch")
TRAIN, DEV = SAMPLE_FOLDER / "train.conll", SAMPLE_FOLDER / "dev.conll"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop(arguments, scratch, when):
    """Send SIGTERM to the command alone, and wait for all its children to end. Gives how many."""
    scratch.mkdir()
    folders = dict.fromkeys(("TMPDIR", "JOBLIB_TEMP_FOLDER"), str(scratch))
    command = [sys.executable, "-m", "crfner", *map(str, arguments)]
    process = psutil.Popen(command, env=os.environ | folders, stderr=subprocess.PIPE)
    children = []
    try:
        wait_until(lambda: process.poll() is not None or when())
        children = process.children(recursive=True)
        process.terminate()
        assert process.wait(120) == 128 + signal.SIGTERM
        wait_until(lambda: not any(map(running, children)))
        assert process.stderr.read() == b""
        assert list(scratch.iterdir()) == []
        return len(children)
    finally:
        for each in filter(running, [process, *children]):
            each.kill()
        process.stderr.close()


def test_a_study_takes_its_workers_with_it(tmp_path):
    arguments = ["ablate", TRAIN, "--dev", DEV, "--seeds", 500, "--jobs", 2, "-o", tmp_path / "out"]
    runs = tmp_path / "out" / "runs"
    assert stop(arguments, tmp_path / "scratch", lambda: any(runs.glob("*.run"))) >= 2
    assert {path.suffix for path in runs.iterdir()} == {".run"}


def test_a_scratch_folder_is_removed(tmp_path):
    text, scratch = tmp_path / "text.txt", tmp_path / "scratch"
    text.write_text("".join(f"water is over road {n} near the creek\n" for n in range(200_000)))
    stop(["embed", text, "-o", tmp_path / "e"], scratch, lambda: any(scratch.glob("crfner-*/*")))
    assert {path.name for path in tmp_path.iterdir()} == {"text.txt", "scratch"}
