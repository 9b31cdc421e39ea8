"""A model file opens as what was saved, or not at all."""

import copy
import json
import random
import zipfile

import numpy as np
import pytest

import crfner
from crfner import archive

TOKENS = [["Water", "over", "Corliss", "Road", "near", "Sable", "Creek"]]


@pytest.fixture(scope="module")
def small(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    (folder / "vectors.txt").write_text("water 1 0 2\nroad 0 1 1\ncreek 3 1 0\nover 1 1 5\n")
    (folder / "chinese.txt").write_text("北京 1 0 2\n上海 0 1 1\n我们 3 1 0\n", "utf-8")
    (folder / "set.toml").write_text(
        'resources = { m.lexicon = "training", v.variety = "training", '
        'e.embedding = "vectors.txt", l.lists = "bundled", c.chinese_words = "chinese.txt" }\n'
        'groups.all.templates = ["lower @ -1..0", "shape lower shape", "m.tag", "v.av2", '
        '"e.vector", "e.clusters", "l.name", "c.end"]'
    )
    model = crfner.train(sample["dev"][:25], features=folder / "set.toml", settings={"epochs": 3})
    model.save(folder / "model")
    return model, (folder / "model").read_bytes()


def test_a_loaded_model_saves_as_the_same_bytes(small, tmp_path):
    (tmp_path / "a").write_bytes(small[1])
    crfner.load(tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == small[1]


def test_damaged_bytes_never_load_as_another_model(small, tmp_path):
    model, whole = small
    chance, path, refusals = random.Random(0), tmp_path / "model", 0
    for trial in range(300):
        damaged = bytearray(whole)
        place = chance.randrange(len(whole)) if trial % 2 else -chance.randrange(1, 1500)
        if trial % 5:
            damaged[place] ^= 1 << chance.randrange(8)
        else:
            del damaged[place:]
        path.write_bytes(damaged)
        try:
            loaded = crfner.load(path)
        except crfner.CrfnerError as error:
            assert str(path) in str(error)
            refusals += 1
        else:  # the damage was to something that carries no meaning, such as a date
            assert np.array_equal(loaded.weights.values, model.weights.values)
            assert loaded.predict_nbest(TOKENS[0]) == model.predict_nbest(TOKENS[0])
    assert refusals > 150


def places_in(node):
    keys = node if isinstance(node, dict) else range(min(len(node), 8))
    for key in keys:
        yield node, key
        if isinstance(node[key], tuple):
            node[key] = list(node[key])
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


def test_a_malformed_document_with_a_good_checksum_is_refused_or_harmless(small, tmp_path):
    chance, original, refusals = random.Random(0), small[0].to_tree(), 0
    for _ in range(300):
        document = copy.deepcopy(original)
        holder, key = chance.choice(list(places_in(document)))
        value = holder[key]
        if isinstance(value, np.ndarray):
            options = [value[..., :-1], value.T, value.ravel(), value.astype(np.int32) * 99_991 - 5]
        else:
            options = [None, -1, 2**40, "x", [], {}, [[]], 0.5]
        holder[key] = chance.choice(options)
        archive.write_archive(tmp_path / "model", "ner", document)
        try:
            assert len(crfner.load(tmp_path / "model").predict(TOKENS)[0]) == len(TOKENS[0])
        except crfner.CrfnerError:
            refusals += 1
    assert refusals > 100


def test_foreign_newer_and_oversized_files_say_what_they_are(small, tmp_path, monkeypatch):
    def refusal():
        with pytest.raises(crfner.CrfnerError) as caught:
            crfner.load(path)
        return str(caught.value)

    path = tmp_path / "model"
    assert "No such file" in refusal()
    path.write_text("Port B-LOC\n")
    assert "is not a crfner model" in refusal()
    path.write_bytes(small[1][:2000])
    assert "truncated or damaged" in refusal()
    with zipfile.ZipFile(path, "w") as newer:
        newer.writestr("manifest.json", json.dumps({"format": "crfner", "format_version": 99}))
    assert "newer crfner" in refusal()
    archive.write_archive(path, "embedding", {})
    assert "embedding file, not a model" in refusal()
    path.write_bytes(small[1])
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    assert "more than the limit" in refusal()


def test_a_full_disk_leaves_the_old_file_and_no_litter(small, tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.fsync", no_space)
    with pytest.raises(crfner.CrfnerError, match="No space left"):
        small[0].save(tmp_path / "model")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "old"}
