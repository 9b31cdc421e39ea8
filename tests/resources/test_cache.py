"""A cache that is damaged, full or unwritable costs only time."""

import random
import shutil
import sqlite3

import pytest

import crfner
from crfner import cache, datasets
from crfner.datasets import SAMPLE_FOLDER, Dataset, RemoteFile
from crfner.errors import CrfnerWarning
from crfner.resources.store import Store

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
def test_damaged_and_unwritable_caches_give_the_same_model(tmp_path, monkeypatch):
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
    monkeypatch.setattr(cache, "_temporary", [])
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "set.toml" / "below a file"))
    assert model_and_cache()[0] == model


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path))
    return Store("toys", "answers")


ENTRIES = {b"%d" % number: b"%d," % number * 40 for number in range(50)}


@pytest.mark.filterwarnings("ignore::crfner.errors.CrfnerWarning")
def test_a_store_with_damage_anywhere_gives_nothing_false(store):
    store.put(ENTRIES)
    whole, chance, lost = store.path.read_bytes(), random.Random(0), 0
    for _ in range(100):
        content = bytearray(whole)
        for _ in range(chance.choice([3, 100])):
            content[chance.randrange(len(content))] = chance.randrange(256)
        store.path.write_bytes(content)
        found = store.get(ENTRIES)
        assert found.items() <= ENTRIES.items()
        lost += found != ENTRIES
        store.put(ENTRIES)
    assert lost > 30


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = 1"])
def test_a_full_or_read_only_store_still_gives_what_it_has(store, monkeypatch, pragma):
    store.put(ENTRIES)
    connect = sqlite3.connect

    def limited(*arguments):
        database = connect(*arguments)
        database.execute(f"PRAGMA {pragma}")
        return database

    monkeypatch.setattr(sqlite3, "connect", limited)
    with pytest.warns(CrfnerWarning, match=r"cannot keep the toys' answers.*(full|readonly)"):
        store.put({b"new": bytes(100_000)})
    assert store.get([*ENTRIES, b"new"]) == ENTRIES
