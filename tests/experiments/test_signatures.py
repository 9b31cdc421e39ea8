"""A resumed study trains again after an edit to the user's own groups, and only then."""

import json
import os
import runpy
import subprocess
import sys

import pytest

from crfner.datasets import SAMPLE_FOLDER
from crfner.errors import CrfnerWarning
from crfner.experiments.signatures import as_json

CLASS = """
class Longer:
    def __init__(self, limit=3): self.limit = limit
    def __call__(self, token): return len(token) > self.limit
    def test(self, token): return self(token)
"""
# In each, NUMBER is what gets edited. The file `limit` holds it too.
CODE = {
    "an object's state": CLASS + "code = Longer(int(open('limit').read()))",
    "a bound method": CLASS + "code = Longer(int(open('limit').read())).test",
    "a dataclass's method": """
import dataclasses
@dataclasses.dataclass
class Longer:
    def __call__(self, token): return len(token) > NUMBER
code = Longer()""",
    "an inherited method": CLASS.replace("self.limit\n", "NUMBER\n")
    + "class Child(Longer): pass\ncode = Child()",
    "an object with a fixed repr": CLASS
    + "    def __repr__(self): return 'Longer'\ncode = Longer(NUMBER)",
    "a partial": "import functools, operator\ncode = functools.partial(operator.eq, 'a' * NUMBER)",
    "a cached function": "import functools\ncode = functools.cache(lambda token: NUMBER)",
    "a set's method": "code = {'road', 'creek', 'lane', open('limit').read()}.__contains__",
    "a pattern's method": "import re\ncode = re.compile('a{NUMBER}').match",
}


def write(source, number):
    with open("groups.py", "w") as groups, open("limit", "w") as limit:
        groups.write(source.replace("NUMBER", str(number)))
        limit.write(str(number))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("source", CODE.values(), ids=CODE)
def test_code_is_known_by_what_it_is_made_of(source):
    def identity(number):
        write(source, number)
        return as_json(runpy.run_path("groups.py")["code"])

    assert identity(3) == identity(3) != identity(4)


def test_other_processes_agree():
    write(
        "\n".join(f"{source}\nall.append(code)" for source in ["all = code = []", *CODE.values()]),
        3,
    )
    program = "import runpy, crfner.experiments.signatures as s;"
    program += "print(s.as_json(runpy.run_path('groups.py')['all'][1:]))"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second and first.count(b"@") == len(CODE)


def test_code_that_cannot_be_read_never_matches():
    write(CLASS + "import threading\ncode = Longer(threading.Lock())", 0)
    code = runpy.run_path("groups.py")["code"]
    with pytest.warns(CrfnerWarning, match="edits to Longer cannot be noticed"):
        assert as_json(code) != as_json(code)


def test_a_study_resumes_until_its_callable_object_is_edited(cli, tmp_path):
    source = """
import crfner
class Longer:
    def __init__(self): self.met = []
    def __call__(self, token): return self.met.append(token) or len(token) > NUMBER
long = crfner.Group("long", token=Longer())"""
    (tmp_path / "set.toml").write_text('[training]\nepochs=2\n[groups.bias]\ntemplates = ["bias"]')

    def study(number):
        write(source, number)
        options = "--features set.toml --groups groups.py --folds 2 --jobs 1 -o out --json"
        result = cli("ablate", SAMPLE_FOLDER / "dev.conll", *options.split())
        return json.loads(result.stdout), len(os.listdir("out/runs"))

    first, runs = study(3)
    assert study(3) == (first, runs)
    assert study(30)[1] == 2 * runs
