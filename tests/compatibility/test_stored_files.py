"""Files that earlier releases wrote still open, and answer as they did."""

import json
import lzma
import pickle
from pathlib import Path

import pytest

import crfner
from crfner.datasets import SAMPLE_FOLDER

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def expected(folder, name):
    return json.loads((folder / "expected.json").read_text("utf-8"))[name]


def nearly(value):
    """Processors round differently."""
    if isinstance(value, dict):
        return {key: nearly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [nearly(item) for item in value]
    return pytest.approx(value, rel=1e-3, abs=1e-6) if isinstance(value, float) else value


def test_taggers(folder):
    names = {path.name for path in folder.glob("*.crfner")} - {"segmenter.crfner"}
    assert names >= {"tagger.crfner", "pipeline.crfner", "joint.crfner"}
    for name in sorted(names):
        check_tagger(crfner.load(folder / name), expected(folder, name))


def check_tagger(tagger, wanted):
    assert any(wanted["entities"].values())
    for text, entities in wanted["entities"].items():
        assert list(map(list, tagger.extract(text))) == nearly(entities)
        paths = tagger.predict_nbest(tagger.tokenizer.split(text), 2)
        assert list(map(list, paths)) == nearly(wanted["paths"][text])


def test_a_stored_tagger_can_be_continued(folder):
    corpus = crfner.read(SAMPLE_FOLDER / "test.conll")
    continued = crfner.train(corpus, init=folder / "tagger.crfner", settings={"epochs": 3})
    assert continued.predict([["along", "Sable", "Creek"]]) == [["O", "B-RIVER", "I-RIVER"]]


def test_segmenter(folder):
    wanted = expected(folder, "segmenter.crfner")["words"]
    assert crfner.load(folder / "segmenter.crfner").segment_many(wanted) == list(wanted.values())


def test_embedding(folder, cli):
    shown = json.loads(cli("embed", folder / "words.emb", "--show", "creek", "--json").stdout)
    wanted = expected(folder, "words.emb")
    assert {key: shown[key] for key in wanted} == nearly(wanted)


def test_pickled_estimator(folder):
    features, marginals = expected(folder, "estimator.pickle")
    estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    assert estimator.predict_marginals(features).tolist() == nearly(marginals)


def unpickled(folder):
    return pickle.loads(lzma.decompress((folder / "objects.pickle.xz").read_bytes()))


@pytest.mark.parametrize("name", ["tagger.crfner", "pipeline.crfner"])
def test_pickled_taggers_open_whole(folder, name, tmp_path):
    tagger = unpickled(folder)[name]
    check_tagger(tagger, expected(folder, name))
    check_tagger(pickle.loads(pickle.dumps(tagger)), expected(folder, name))
    tagger.save(tmp_path / "from-pickle")
    crfner.load(folder / name).save(tmp_path / "from-file")
    assert (tmp_path / "from-pickle").read_bytes() == (tmp_path / "from-file").read_bytes()


def test_a_pickled_segmenter_keeps_its_dictionary(folder):
    text, segmenter = "林晓舟在云溪镇开了一家书店", unpickled(folder)["segmenter"]
    assert "家书" not in crfner.load(folder / "segmenter.crfner").segment(text)
    assert "家书" in segmenter.segment(text)
    assert "家书" in pickle.loads(pickle.dumps(segmenter)).segment(text)


def test_other_pickled_objects(folder):
    objects = unpickled(folder)
    (sentence,) = corpus = objects["corpus"]
    assert (sentence.mention(sentence.spans[0]), sentence.line) == (("Sable", "Creek"), 1)
    assert sentence.with_spans(()).text == "at Sable Creek"
    assert (corpus.format, len(corpus.repairs)) == ("doccano", 1)
    assert objects["curriculum"] == crfner.Curriculum("max", anti=True, start=0.25)
    assert {type(entity) for entity in objects["entities"]} == {crfner.Entity}
    tagger = crfner.train(corpus, init=objects["tagger.crfner"], settings={"epochs": 1})
    assert "RIVER" in tagger.types
