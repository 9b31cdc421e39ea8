"""The table of a whole baseline, from the command line to the scores."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Figures, in_rounds, median_of, times_as_fast, whole_command
from plan import CRFNER, Plan

from crfner.datasets import dataset_files
from crfner.reporting.tables import Table, number, percent

_PEER = "the tutorial recipe"
_SETS = {name: f"crfner baseline harvey --features {name}" for name in ("default", "vectors")}


def _scored(command: list[object], output: Path) -> Figures:
    figures = whole_command(command, output)
    scores = json.loads(output.read_text("utf-8"))
    return figures | {"f1": scores["micro"]["f1"] if isinstance(scores, dict) else scores}


def baseline(plan: Plan) -> Iterator[Table]:
    tutorial = [sys.executable, Path(__file__).with_name("tutorial.py")]
    ours = [*CRFNER, "baseline", "harvey", "--jobs", 1, "--json", "-o", plan.scratch / "job"]
    plan.model("harvey"), plan.model("harvey", "vectors")  # so that their resources are built
    commands = {
        _PEER: [*tutorial, *dataset_files("harvey").values()],
        **{title: [*ours, "--features", name] for name, title in _SETS.items()},
        "crfner baseline harvey": ours,
    }
    sides = {name: partial(_scored, own, plan.scratch / "out") for name, own in commands.items()}
    runs = in_rounds(plan.repeats or 3, sides)
    rows = [
        [
            name,
            number(median_of(own), ".1f"),
            number(times_as_fast(own, runs[_PEER]), ".1f"),
            number(median_of(own, "megabytes"), ".0f"),
            percent(own[0]["f1"], ".1f"),
        ]
        for name, own in runs.items()
    ]
    for name, title in _SETS.items():
        plan.headlines[f"job-{name}"] = f"{times_as_fast(runs[title], runs[_PEER]):.1f}"
    note = (
        "Whole commands on one thread, with embeddings already built. crfner also writes its model "
        "and report. F1 is of one seed."
    )
    header = ["command", "seconds", "times as fast", "peak MB", "test F1"]
    yield Table("A whole baseline", header, rows, note)
