"""A stored model with an encoder still gives the vectors and tags that it gave."""

import json
from pathlib import Path

import pytest

import crfner

FOLDER = Path(__file__).parent / "encoder"


def test_it_answers_as_it_did():
    pytest.importorskip("onnxruntime")
    tagger = crfner.load(FOLDER / "tagger.crfner")
    expected = json.loads((FOLDER / "expected.json").read_text())
    # Processors round differently, which can move a number to the next of its 256 codes.
    wanted = [pytest.approx(token, abs=0.1) for token in expected["attributes"]]
    assert tagger.attributes(expected["tokens"]) == wanted
    ((tags, chance),) = expected["paths"]
    assert tagger.predict_nbest(expected["tokens"], 1) == [(tags, pytest.approx(chance, rel=0.1))]
