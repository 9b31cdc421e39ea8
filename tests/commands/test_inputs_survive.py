"""No command writes over a file that it reads, or over the results of another corpus."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crfner.datasets import SAMPLE_FOLDER

FILES = {
    "places.txt": "Katy\nAlvin\n",
    "vectors.txt": "".join(f"{word} {n}.5 1.0 0.{n}\n" for n, word in enumerate("水在山abcde")),
    "base.toml": 'extends = "default"\n[training]\nepochs = 1',
    "set.toml": 'extends = "base.toml"\n[resources.own]\nlexicon = "places.txt"\n'
    '[groups.own]\ntemplates = ["own.tag"]',
    "groups.py": "import crfner\nlong = crfner.Group('long', token=lambda word: len(word) > 5)",
    "labels.txt": "O\nB-X\nI-X\n",
    "text.txt": "Water is over Corliss Road\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, tagger_file):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content, "utf-8")
    for name in ("train.conll", "dev.conll", "chinese.conll", "segmented.txt"):
        shutil.copy(SAMPLE_FOLDER / name, name)
    shutil.copy(tagger_file, "model")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


JOINT = "joint chinese.conll --segmented segmented.txt --embedding vectors.txt -o"


@pytest.mark.parametrize(
    "command",
    [
        "train train.conll -o train.conll",
        "train train.conll --dev dev.conll -o ./dev.conll",
        "train train.conll --init model -o model",
        "train train.conll --lexicon places.txt -o places.txt",
        "train train.conll --embedding vectors.txt -o vectors.txt",
        "train train.conll --groups groups.py -o groups.py",
        "train train.conll --labels labels.txt -o labels.txt",
        "train train.conll --features set.toml -o set.toml",
        "train train.conll --features set.toml -o base.toml",
        "train train.conll --features set.toml -o places.txt",
        "tune train.conll --features set.toml --jobs 1 -o set.toml",
        "tune train.conll --lexicon places.txt --jobs 1 -o places.txt",
        f"{JOINT} segmented.txt",
        f"{JOINT} vectors.txt",
        f"{JOINT} base.toml --segment-features base.toml",
        "evaluate model dev.conll --report dev.conll",
        "evaluate model dev.conll --groups groups.py --report groups.py",
        "convert dev.conll -o dev.conll",
        "embed vectors.txt -o vectors.txt",
        "distil model text.txt --train train.conll --features set.toml -o places.txt",
    ],
)
def test_an_input_is_never_replaced(cli, command):
    before = contents()
    assert "is also an input" in cli(*command.split(), fails=True).stderr
    assert contents() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nor_through_a_link(cli, link):
    link("dev.conll", "link")
    for given, output in (("link", "dev.conll"), ("dev.conll", "link")):
        assert "is also an input" in cli("train", given, "-o", output, fails=True).stderr


def test_nor_the_file_behind_stdin():
    before = contents()
    with open("dev.conll", "rb") as stdin:
        command = [sys.executable, "-m", "crfner", "convert", "-", "-o", "dev.conll"]
        result = subprocess.run(command, stdin=stdin, capture_output=True)
    assert b"is also an input" in result.stderr and contents() == before


def test_an_earlier_result_that_is_named_is_replaced(cli):
    before = Path("model").read_bytes()
    cli("train", "dev.conll", "--set", "epochs=1", "-o", "model")
    assert Path("model").read_bytes() != before


QUICK = "--features", "base.toml", "--jobs", 1


def test_corpora_of_one_name_get_a_folder_each_and_keep_it(cli):
    for folder, source in (("a", "train.conll"), ("b", "dev.conll")):
        os.mkdir(folder)
        shutil.copy(source, f"{folder}/train.conll")
    cli("baseline", "a/train.conll", *QUICK)
    first = contents()
    assert "baseline-train-2" in cli("baseline", "b/train.conll", *QUICK).stdout
    assert first.items() <= contents().items()
    with open("a/train.conll", "a") as edited:
        edited.write("\nin O\nWaco B-AREA\n")
    cli("baseline", os.path.abspath("a/train.conll"), *QUICK)
    assert not first.items() <= contents().items() and not os.path.exists("baseline-train-3")


@pytest.mark.parametrize(
    "command",
    [
        "baseline {} --features base.toml --jobs 1 -o out",
        "tune {} --features base.toml --jobs 1 --trials 1 --folds 2 -o t.toml --results out",
        "compare {} model -o out",
    ],
)
def test_a_named_folder_is_not_taken_from_another_corpus(cli, command):
    cli(*command.format("dev.conll").split())
    before = contents()
    assert "of this corpus" in cli(*command.format("train.conll").split(), fails=True).stderr
    assert contents() == before


def test_a_model_that_lies_in_the_folder_is_not_replaced(cli):
    os.rename("model", "model.crfner")
    assert (
        "model.crfner: is not known" in cli("baseline", "dev.conll", "-o", ".", fails=True).stderr
    )
