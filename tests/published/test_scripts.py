"""Every results script and every part of the benchmarks runs, on the toy data of conftest.py."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "results"
REGION = re.compile(r"<!-- (\S+) -->(.*?)<!-- /\1 -->", re.DOTALL)


def run(environment, *arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-3000:]


def regions(folder):
    return dict(REGION.findall((folder / "README.md").read_text("utf-8")))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in RESULTS.glob("*/remake.py")))
def test_a_script_remakes_every_table_and_file_of_its_folder(name, toy_environment, tmp_path):
    options = "--seeds", 2, "--epochs", 2, "-o", tmp_path
    run(toy_environment, "-m", f"results.{name}.remake", *options)
    published, remade = regions(RESULTS / name), regions(tmp_path)
    tables = [region for region, text in published.items() if "|" in text]
    assert tables and [region for region in tables if remade[region] == published[region]] == []
    made = [path.name for path in (RESULTS / name).iterdir() if path.suffix in (".png", ".csv")]
    assert [file for file in made if not (tmp_path / file).exists()] == []


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need Linux or macOS")
def test_the_benchmarks_remake_every_table(toy_environment, tmp_path):
    pytest.importorskip("jieba")
    pytest.importorskip("rjieba")
    if not find_spec("spacy"):  # importing it would take seconds
        pytest.skip("spaCy is not installed")
    options = "--repeats", 1, "--corpora", "weibo", "--limit", 40, "-o", tmp_path
    run(toy_environment, "benchmarks/run.py", *options, "--released", ROOT)
    remade = regions(tmp_path)
    assert regions(RESULTS / "speed").keys() <= remade.keys()
    assert all(text.count("\n|") > 2 for text in remade.values())
    published, remade = (
        {name: text for name, text in REGION.findall(page.read_text("utf-8")) if "speed-" in name}
        for page in (ROOT / "README.md", tmp_path / "front-page.md")
    )
    assert published and all(float(text) >= 0 for text in remade.values()) and remade != published
