"""The small install tags, and the source distribution holds every file of the project."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
STORED = ROOT / "tests" / "compatibility"
TEXT = "Water is over Corliss Road"
SMALL_INSTALL = """
import sys

KEPT = {"crfner", "numpy", "regex", "charset_normalizer", "click", *sys.stdlib_module_names}

class Absent:
    def find_spec(self, name, path=None, target=None):
        # Compiled packages keep a helper of their own beside them.
        if name.partition(".")[0] not in KEPT and not name.endswith("__mypyc"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Absent())
sys.stderr.isatty = lambda: True  # where progress is shown
"""


def run_small(program, *arguments, fails=False):
    command = [sys.executable, "-c", SMALL_INSTALL + program, *map(str, arguments)]
    done = subprocess.run(command, input=TEXT, capture_output=True, encoding="utf-8")
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else done.stdout


def small_command(*arguments, fails=False):
    return run_small("from crfner.commands import main; main()", *arguments, fails=fails)


def test_the_small_install_extracts(tagger, tagger_file):
    program = "import crfner; print(crfner.load(sys.argv[1]).extract(input()))"
    assert tagger.extract(TEXT)
    assert run_small(program, tagger_file) == f"{tagger.extract(TEXT)}\n"


@pytest.mark.parametrize("options", [(), ("--to", "csv", "--jobs", 2)])
def test_the_small_install_tags(cli, tagger_file, tmp_path, options):
    (tmp_path / "text.txt").write_text(f"{TEXT}, près du café\n" * 3000, "utf-8")
    arguments = "tag", tagger_file, tmp_path / "text.txt", *options
    assert small_command(*arguments).splitlines() == cli(*arguments).stdout.splitlines()


def test_what_needs_more_says_so():
    assert "suggest" in small_command("--help")
    assert small_command("data", fails=True).startswith("Error: this needs the package")
    stored = next(STORED.rglob("*wordpiece*.emb"))
    program = "from crfner.resources.embedding import read_embedding; read_embedding(sys.argv[1])"
    assert "CrfnerError: " in (said := run_small(program, stored, fails=True).splitlines()[-1])
    assert "needs the package tokenizers" in said


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_source_distribution_holds_every_file(tmp_path):
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    names = {name for name in listed.split("\0") if (ROOT / name).is_file()}
    for name in names:  # a copy, since a checkout's egg-info remembers what earlier builds held
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    program = "from setuptools.build_meta import build_sdist; build_sdist('dist')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(next((tmp_path / "dist").iterdir())) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert names - held <= {".ci/run", ".ci/format-c", ".gitattributes", ".gitignore"}
