"""A resumed study trains again when the user's own groups give other values, and only then."""

import json
import os
from pathlib import Path

from crfner.datasets import SAMPLE_FOLDER

GROUPS = """
import crfner
LIMIT = int(open("limit").read())
long = crfner.Group("long", token=lambda token: len(token) > LIMIT)
"""


def test_a_study_resumes_until_what_its_code_reads_is_edited(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set.toml").write_text('[training]\nepochs=2\n[groups.bias]\ntemplates = ["bias"]')

    def study(limit, comment=""):
        Path("groups.py").write_text(comment + GROUPS)
        Path("limit").write_text(str(limit))
        options = "--features set.toml --groups groups.py --folds 2 --jobs 1 -o out --json"
        result = cli("ablate", SAMPLE_FOLDER / "dev.conll", *options.split())
        return json.loads(result.stdout), len(os.listdir("out/runs"))

    first, runs = study(3)
    assert study(3, "# no change in meaning") == (first, runs)
    assert study(5)[1] == 2 * runs
