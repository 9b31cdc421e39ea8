import random

import numpy as np
import pytest

from crfner.archive import write_archive
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.resources import embedding as embedding_module
from crfner.resources.capitalisation import CapitalisationCounter
from crfner.resources.clusters import Clusters, cluster_vectors
from crfner.resources.embedding import load_embedding
from crfner.resources.unlabelled import train_embedding
from crfner.resources.vectors import Vectors

TOWNS = ["Ansel", "Fernwick", "Eastmoor", "Calder"]
GOODS = ["towels", "bleach", "bread", "socks"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_kmeans_recovers_planted_groups():
    group = np.arange(60) % 2
    matrix = np.eye(8)[group] + np.random.default_rng(0).normal(0, 0.05, (60, 8))
    words = [f"w{row}" for row in range(60)]
    clusters = cluster_vectors(Vectors(words, matrix), (1000, 2))
    assert clusters.granularities == ["k2", "k30"]
    coarse = [names[0] for names in clusters.lookup(words)]
    assert len(set(coarse)) == len(set(zip(coarse, group, strict=True))) == 2
    assert clusters.lookup(["unknown"]) == [[]]


@pytest.mark.parametrize(
    ("words", "asked", "expected"), [(50, None, 40), (100, None, 16), (100, 32, 32)]
)
def test_a_large_table_gets_shorter_vectors(tmp_path, monkeypatch, words, asked, expected):
    monkeypatch.setattr(embedding_module, "_MAX_TABLE_BYTES", 2400)
    rows = np.random.default_rng(0).normal(size=(words, 40)).round(2)
    lines = [f"w{index} {' '.join(map(str, row))}\n" for index, row in enumerate(rows)]
    (path := tmp_path / "vectors").write_text("".join(lines))
    built = embedding_module.build_embedding(str(path), dimensions=asked, clusters=[2])
    assert built.vectors.matrix.shape == (words, expected)


def test_brown_paths(tmp_path):
    path = tmp_path / "paths"
    path.write_text("0110101\tbayou\t7\n0110101\tcreek\t9\n10\t<@MENTION>\t5\n11\t2020\t1\n")
    clusters = Clusters.from_tree(load_embedding(path).clusters.to_tree())
    assert clusters.lookup(["Bayou", "@jo", "2020"]) == [
        ["p4=0110", "p6=011010", "p10=0110101", "p20=0110101"],
        ["p4=10", "p6=10", "p10=10", "p20=10"],
        ["p4=11", "p6=11", "p10=11", "p20=11"],
    ]
    assert clusters.neighbours("bayou") == ["creek"]
    with pytest.raises(ValueError, match="no name"):
        Clusters.from_tree(clusters.to_tree() | {"names": ["p4=0"]})


@pytest.mark.parametrize("line", ["012\tcreek\t3", "01", "01 creek many", "11\tbayou\t2"])
def test_a_malformed_brown_line_is_named(tmp_path, line):
    (tmp_path / "paths").write_text(f"00\tbayou\t7\n{line}\n10\train\t5\n")
    with pytest.raises(CrfnerError, match="paths:2: "):
        load_embedding(tmp_path / "paths")


def test_capitalisation_ignores_sentence_starts_and_headlines():
    counter = CapitalisationCounter()
    for line in ["Rain hit Ansel and more rain is due . Rain again", "Heavy Rain Is Due"] * 3:
        counter.add(line.split())
    assert counter.result().lookup(["ansel", "RAIN", "heavy"]) == ["always", "never", None]


@pytest.mark.parametrize("method", ["word2vec", "fasttext"])
def test_training_groups_words_by_use_and_is_reproducible(tmp_path, method):
    choose = random.Random(0).choice
    lines = [f"we drove into {choose(TOWNS)} at mile {1000 + n}" for n in range(500)]
    lines += [f"please bring some {choose(GOODS)} for them" for _ in range(500)]
    (tmp_path / "text").write_text("\n".join(random.Random(0).sample(lines, len(lines))))
    for name in "ab":
        train_embedding(
            [tmp_path / "text"], str.split, method=method, dimensions=10, window=2, epochs=15
        ).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    embedding = load_embedding(tmp_path / "a")
    assert embedding.vectors.neighbours("Ansel")[0][0].capitalize() in TOWNS
    assert embedding.vectors.neighbours("bread")[0][0] in GOODS
    assert embedding.vectors.lookup(["7777"]).any()
    assert embedding.capitalisation.lookup(["calder", "socks"]) == ["always", "never"]


def test_raw_vectors_are_built_once_for_each_content(tmp_path, cache, monkeypatch):
    reads, read = [], embedding_module.read_vectors
    monkeypatch.setattr(embedding_module, "read_vectors", lambda *a: reads.append(a) or read(*a))
    path = tmp_path / "vectors"
    path.write_text("a 0.1 0.2\nb 0.3 0.1\n")
    assert load_embedding(path).vectors.words == load_embedding(path).vectors.words == ["a", "b"]
    assert len(reads) == 1
    next(cache.rglob("*.emb")).write_text("damaged")
    assert load_embedding(path).vectors.words == ["a", "b"]
    path.write_text("c 0.1 0.2\nd 0.3 0.1\n")
    assert load_embedding(path).vectors.words == ["c", "d"]
    monkeypatch.setenv("CRFNER_CACHE", str(path))
    with pytest.warns(CrfnerWarning, match="cannot keep"):
        assert load_embedding(path).vectors.words == ["c", "d"]


def test_other_files_are_refused(tmp_path):
    write_archive(tmp_path / "model", "tagger", {})
    (tmp_path / "text").write_text("Rain is due at 10\n")
    causes = {
        "model": "is a crfner tagger file",
        "text": "crfner embed",
        "none": "cannot be read",
        "": "hf:",
    }
    for name, cause in causes.items():
        with pytest.raises(CrfnerError, match=cause):
            load_embedding(tmp_path / name)
