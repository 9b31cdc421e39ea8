"""CRFsuite's binary models, and python-crfsuite as a trainer for encoded corpora."""

import random
from itertools import islice

import numpy as np
import pycrfsuite
import pytest

from crfner.crf.design import DenseBlock, Design
from crfner.crf.lbfgs import minimise
from crfner.crf.objective import Objective
from crfner.crf.rows import starts_of
from crfner.crf.threads import Threads
from crfner.crf.usage import usage_of
from crfner.crfsuite.backend import train_with_crfsuite
from crfner.crfsuite.model_file import crfsuite_bytes, read_crfsuite
from crfner.errors import CrfnerError
from crfner.estimator.crf import CRF


def peer_model(path, c1=0.0, names=1500):
    chance = random.Random(0)
    pool = ["é" * chance.randrange(20) + str(number) for number in range(names)]
    trainer = pycrfsuite.Trainer("lbfgs", {"c1": c1, "max_iterations": 10}, verbose=False)
    for _ in range(200):
        trainer.append([chance.choices(pool, k=3) for _ in range(5)], chance.choices("abc", k=5))
    trainer.train(str(path))
    return path.read_bytes()


@pytest.mark.parametrize("c1", [0.0, 1.0, 1e6])
def test_reading_then_writing_gives_the_same_bytes(c1, tmp_path):
    original = peer_model(tmp_path / "model", c1)
    CRF.load_crfsuite(tmp_path / "model").save_crfsuite(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == original


def test_damaged_files_are_refused_or_still_work(tmp_path):
    path, chance = tmp_path / "model", random.Random(0)
    original = peer_model(path, names=20)
    for length in range(0, len(original), 97):
        path.write_bytes(original[:length])
        with pytest.raises(CrfnerError, match=r"model: is (not a|a damaged or truncated) CRFsuite"):
            CRF(model_filename=path).predict([[["0"]]])
    refused = 0
    for _ in range(600):
        damaged = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(chance.choice([60, len(damaged)]))
            damaged[place] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        try:
            model = CRF.load_crfsuite(path)
        except CrfnerError:
            refused += 1
            continue
        (row,) = model.predict_marginals_single([model.attributes_])
        assert sum(row.values()) == pytest.approx(1, abs=1e-4)
        assert len(crfsuite_bytes(read_crfsuite(path))) == model.size_
    assert 100 < refused < 600
    with pytest.raises(CrfnerError, match="missing: cannot be read"):
        CRF(model_filename=tmp_path / "missing").predict([])


def test_crfsuite_trains_an_encoded_corpus_to_our_optimum():
    chance = np.random.default_rng(0)
    starts = starts_of(chance.integers(0, 9, 60))
    tokens = int(starts[-1])
    offsets = starts_of(chance.integers(0, 6, tokens)).astype(np.int64)
    ids = chance.integers(0, 30, offsets[-1]).astype(np.int32)
    values = chance.normal(size=len(ids)).astype(np.float32)
    table = chance.normal(size=(4, 3)).astype(np.float32)
    block = DenseBlock(30, table, chance.integers(-1, 4, tokens).astype(np.int32))
    design = Design(33, starts, offsets, ids, values, (block,))
    gold = chance.integers(0, 5, tokens).astype(np.int32)

    theirs = train_with_crfsuite(design, gold, 5, l1=0.1, l2=0.5, iterations=200)
    plain = design.without_blocks()
    usage, moves = usage_of(plain, gold, 5), np.ones((5, 5), bool)
    objective = Objective(plain, gold, usage, usage.seen, moves, l1=0.1, l2=0.5, threads=Threads(1))
    *_, last = islice(minimise(objective, np.zeros(objective.size, np.float32)), 200)
    states, transitions = objective.unflatten(last.x)
    for ours, peer in zip((states.rows(), transitions), theirs, strict=True):
        np.testing.assert_allclose(ours, peer, atol=0.02)
