"""The table of a whole baseline, from the command line to the scores."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from plan import CRFNER, Plan

from crfner.corpus.datasets import dataset_files
from crfner.reporting.tables import Table, number, percent

_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss


def _run(command: list[str]) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss * _BYTES_PER_UNIT / 1e6, output


def baseline(plan: Plan) -> Iterator[Table]:
    files = map(str, dataset_files("harvey").values())
    ours = [*CRFNER, "baseline", "harvey", "--jobs", "1", "--json", "-o", str(plan.scratch / "job")]
    plan.model("harvey")  # so that its resources are built
    commands = {
        "the tutorial recipe": [
            sys.executable,
            str(Path(__file__).with_name("tutorial.py")),
            *files,
        ],
        "crfner baseline harvey --features default": [*ours, "--features", "default"],
        "crfner baseline harvey, its resources already built": ours,
    }
    rows = []
    for name, command in commands.items():
        runs = [_run(command) for _ in range(plan.repeats or 3)]
        seconds, megabytes, outputs = zip(*runs, strict=True)
        scores = json.loads(outputs[0])
        f1 = scores["micro"]["f1"] if isinstance(scores, dict) else scores
        costs = number(median(seconds), ".1f"), number(median(megabytes), ".0f")
        rows.append([name, *costs, percent(f1, ".1f")])
    note = (
        "Whole commands on one thread. crfner also writes its model and report. F1 is of one seed."
    )
    yield Table("A whole baseline", ["command", "seconds", "peak MB", "test F1"], rows, note)
