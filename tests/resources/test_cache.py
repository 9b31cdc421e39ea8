"""Whatever is built and kept is built again if its file is damaged."""

import shutil

import pytest

import crfner
from crfner import datasets
from crfner.datasets import SAMPLE_FOLDER, Dataset, RemoteFile

FEATURES = """
[training]
epochs = 1
[resources]
ready = { embedding = "vectors.txt" }
trained = { embedding = "text.txt" }
words = { segmenter = "data:toy" }
[groups.all]
templates = ["ready.vector", "trained.vector", "words.tag"]
"""


def flipped(content):
    middle = len(content) // 2
    return (
        content[:middle]
        + bytes(~byte & 255 for byte in content[middle:][:40])
        + content[middle + 40 :]
    )


DAMAGES = [lambda content: b"", lambda content: content[: len(content) // 2], flipped]


@pytest.mark.filterwarnings("ignore::crfner.errors.CrfnerWarning")
def test_damaged_entries_are_rebuilt_and_give_the_same_model(tmp_path, monkeypatch):
    corpus = crfner.read(SAMPLE_FOLDER / "chinese.conll")[:20]
    (tmp_path / "vectors.txt").write_text("在 0.1 0.2\n的 0.3 0.1\n", "utf-8")
    (tmp_path / "text.txt").write_text(
        "".join("".join(s.tokens) + "\n" for s in corpus) * 5, "utf-8"
    )
    (tmp_path / "set.toml").write_text(FEATURES)
    shutil.copy(SAMPLE_FOLDER / "segmented.txt", tmp_path / "words.txt")
    toy = Dataset("", "", "", "", {"train": RemoteFile("absent", "", substitute="words.txt")})
    monkeypatch.setitem(datasets.DATASETS, "toy", toy)
    monkeypatch.setenv("CRFNER_DATA", str(tmp_path))
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))

    def model_and_cache():
        crfner.train(corpus, features=tmp_path / "set.toml").save(tmp_path / "model")
        entries = {path: path.read_bytes() for path in (tmp_path / "cache").rglob("*.*")}
        return (tmp_path / "model").read_bytes(), entries

    model, entries = model_and_cache()
    assert sorted(path.suffix for path in entries) == [".crfner", ".emb", ".emb"]
    for damage in DAMAGES:
        for path, content in entries.items():
            path.write_bytes(damage(content))
        assert model_and_cache() == (model, entries)
