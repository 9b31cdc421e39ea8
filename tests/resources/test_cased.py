"""Cased clusters and case tables, ready-made and from a user's own text."""

import gzip
import hashlib
import json
import random
from dataclasses import replace

import pytest

import crfner
from crfner import datasets
from crfner.features.kinds.embedding import EmbeddingViews
from crfner.features.sources import source_path
from crfner.features.stream import NewGuess
from crfner.resources.cased import CasedWords
from crfner.resources.embedding import Embedding, load_embedding

NAME, NOUN, VERB = 0b1010100110, 0b1111100100101, 0b11
FORMS = {
    "Bush": (NAME, -8.0),
    "bush": (NOUN, -10.5),
    "BUSH": (0, -14.0),
    "Ansel": (NAME, -12.0),
    "ansel": (0, -19.0),
    "McKay": (NAME, -13.0),
    "Mckay": (VERB, -17.0),
    "NATO": (NOUN, -9.0),
    "Straße": (NOUN, -9.0),
    "met": (VERB, -7.0),
    "tree": (NOUN, -9.0),
    "12": (0, -6.0),
}
AS_NAME = ["p4=6", "p6=38", "p10=678", "p20=678"]
AS_NOUN = ["p4=5", "p6=37", "p10=805", "p20=7973"]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """FORMS in the place of the English tables."""
    dataset, files = datasets.DATASETS["english-clusters"], {}
    (tmp_path / "clusters").mkdir()
    for index, (part, file) in enumerate(dataset.files.items()):
        content = json.dumps({word: facts[index] for word, facts in FORMS.items()}).encode()
        (tmp_path / file.path).write_bytes(gzip.compress(content))
        files[part] = replace(file, checksum=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(datasets.DATASETS, "english-clusters", replace(dataset, files=files))
    monkeypatch.setenv("CRFNER_DATA", str(tmp_path))
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    return load_embedding(source_path("data:english-clusters", print))


def described(embedding, view, *words):
    return EmbeddingViews(embedding).views({})[f"cased_{view}"].describe(list(words))


def test_each_form_has_its_own_cluster_or_else_the_usual_one(published):
    names = "Bush", "#Bush", "BUSH", NewGuess("bush"), "ansel", "Mckay"
    assert described(published, "clusters", *names) == [AS_NAME] * len(names)
    assert described(published, "clusters", "bush", "STRASSE") == [AS_NOUN] * 2
    assert described(published, "clusters", "zebra", "12", "\ud83d", "#") == [["?"]] * 4
    assert described(published, "title", "bush", "tree") == [AS_NAME, ["?"]]
    assert described(published, "lower", "Bush", "Ansel") == [AS_NOUN, ["?"]]
    joined = [*AS_NAME, "-p6=37", "-p20=7973"]
    assert described(published, "parts", "tree", "Ansel-tree", "--") == [None, joined, None]


def test_the_case_table_answers_alike_in_any_case(published):
    odds = {"Bush": "+2", "Ansel": "+5", "McKay": "title", "NATO": "upper", "tree": "lower"}
    odds |= {"12": "none", "zebra": "?"}
    for recase in str, str.lower, str.upper:
        assert described(published, "odds", *map(recase, odds)) == list(odds.values())
    assert described(published, "rarity", "12", "bush", "ansel", "zebra") == ["5", "6", "9", "0"]


def test_a_model_carries_the_table_and_finds_a_name_by_it(published, cli, tmp_path):
    (tmp_path / "train").write_text("met O\nBush B-PER\n\nmet O\nTree O\n\n" * 10)
    source = "--embedding", "data:english-clusters"
    run = cli("train", tmp_path / "train", *source, "-o", tmp_path / "model")
    assert "Using data:english-clusters" in run.stderr
    for path in [*tmp_path.glob("clusters/*"), *tmp_path.glob("cache/built/*")]:
        path.unlink()
    tags = crfner.load(tmp_path / "model").predict([["met", "Ansel"], ["met", "Straße"]])
    assert tags == [["O", "B-PER"], ["O", "O"]]


def test_embed_tells_a_name_from_the_word_that_is_spelt_like_it(cli, tmp_path):
    choice = random.Random(0).choice
    names, nouns = ["Bush", "Rose", "Ansel", "Fernwick"], ["bush", "rose", "tree", "fern"]
    lines = (f"we met {choice(names)} today\nplant a {choice(nouns)} here\n" for _ in range(300))
    (tmp_path / "text").write_text("".join(lines))
    cli("embed", tmp_path / "text", "-o", tmp_path / "e", "--dimensions", 8, "--clusters", 7)
    embedding = load_embedding(tmp_path / "e")
    of_names, of_nouns = (described(embedding, "clusters", *own) for own in (names, nouns))
    assert not any(cluster in of_nouns for cluster in of_names)
    assert described(embedding, "odds", "ansel", "Tree") == ["title", "lower"]


@pytest.mark.parametrize("part", ["hashes", "columns", "clusters"])
def test_parts_that_do_not_fit_are_refused(published, part):
    tree = published.cased.to_tree()
    with pytest.raises(ValueError, match="cased word"):
        CasedWords.from_tree({**tree, part: tree[part][:-1]})


def test_a_model_leaves_out_a_table_that_it_does_not_read(published):
    stored = EmbeddingViews(published).to_tree({"clusters"})["embedding"]
    assert Embedding.from_tree(stored).cased is None
