"""The tables of tagging, start-up and segmenting speed."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import taggers
from harness import isolated, median_seconds
from plan import CRFNER, Plan

from crfner.reporting.tables import Table, number, percent

_WAYS = {"warm": "batch, warm cache", "cold": "batch, cold cache", "single": "a sentence a call"}


def tagging(plan: Plan) -> Iterator[Table]:
    default = plan.scratch / "default.crfner"
    isolated(taggers.train_default, default, plan.limit)
    rows = []
    for name, model, peer_features in (
        ("the default features on both sides", default, default),
        ("baseline harvey, against the tutorial recipe", plan.model("harvey"), None),
    ):
        ours = isolated(taggers.crfner_tagging, model, plan.limit, plan.repeats)
        peer = isolated(taggers.crfsuite_tagging, peer_features, plan.limit, plan.repeats)
        ours["ready"] = ours["warm"]
        for way, label in (_WAYS | {"ready": "warm, the peer's features made in advance"}).items():
            ratio = ours[way] / peer[way]
            rates = [number(side[way], ",.0f") for side in (peer, ours)]
            rows.append([name, label, *rates, number(ratio, ".1f")])
        header = ["models", "input", "python-crfsuite", "crfner", "speed-up"]
        note = "Tokens a second on one thread."
        yield Table("Tokens to tags, HarveyNER test", header, rows, note, text_columns=2)


def startup(plan: Plan) -> Iterator[Table]:
    commands = {
        'python -c "import sklearn_crfsuite"': [sys.executable, "-c", "import sklearn_crfsuite"],
        "crfner tag, one line, baseline harvey": [*CRFNER, "tag", str(plan.model("harvey")), "-"],
    }
    line = b"Water on I-10 at Gessner\n"
    run = partial(subprocess.run, input=line, stdout=subprocess.DEVNULL, check=True)
    rows = [
        [name, number(median_seconds(partial(run, command), plan.repeats))]
        for name, command in commands.items()
    ]
    yield Table("Start-up", ["command", "seconds"], rows)


def segmenting(plan: Plan) -> Iterator[Table]:
    sides = {
        name: isolated(taggers.segmenting, name, plan.model("pku"), plan.limit, plan.repeats)
        for name in ("jieba", "rjieba", "crfner")
    }
    rows = []
    for name, side in sides.items():
        ratio = side["rate"] / sides["jieba"]["rate"]
        speed = number(side["rate"], ",.0f"), number(ratio, ".1f")
        rows.append([name, *speed, percent(side["f1"], ".1f")])
    header = ["segmenter", "characters a second", "times jieba", "word F1"]
    note = (
        "Raw lines to lists of words, one thread. crfner was trained on text in PKU's standard; "
        "jieba and rjieba use their own dictionary, which follows another."
    )
    yield Table("Segmenting the PKU test text", header, rows, note)
