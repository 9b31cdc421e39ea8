"""Vocabularies of word pieces in format 1 are migrated, and give the vectors that they gave."""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from crfner.resources.embedding import Embedding, read_embedding

FOLDER = Path(__file__).parent / "format-1" / "pieces"


@pytest.mark.parametrize("scheme", ["wordpiece", "byte-bpe", "bpe", "unigram"])
def test_files_and_pickles_answer_as_they_did(scheme, tmp_path):
    expected = json.loads((FOLDER / "expected.json").read_text())[scheme]
    stored = read_embedding(FOLDER / f"{scheme}.emb").vectors
    pickled = pickle.loads((FOLDER / "vectors.pickle").read_bytes())[scheme]
    Embedding(stored).save(tmp_path / "again")
    saved_again = read_embedding(tmp_path / "again").vectors
    for vectors in stored, pickled, saved_again, pickle.loads(pickle.dumps(pickled)):
        assert_allclose(vectors.lookup(list(expected)), list(expected.values()), atol=1e-6)
