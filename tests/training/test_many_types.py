"""Training and models where only the frequent attributes have whole rows."""

import random
import sys

import numpy as np
import psutil
import pytest

import crfner
from crfner.crf import memory, weights
from crfner.model import inspection

TYPES = 20
QUICK = {"epochs": 8, "rate": 0.6, "threshold": 0.1}
SIZE = crfner.Group("size", token=lambda word: [len(word) / 9, 1.0])


def corpus(sentences, seed, types=TYPES):
    """A cue word gives the type of the one or two names after it."""
    chance, made = random.Random(seed), []
    for _ in range(sentences):
        kind, length = chance.randrange(types), chance.choice([1, 2])
        names = [f"Name{chance.randrange(900)}" for _ in range(length)]
        words = [f"word{chance.randrange(300)}" for _ in range(3)]
        span = crfner.Span(2, 2 + length, f"T{kind}")
        made.append(crfner.Sentence([words[0], f"cue{kind}", *names, *words[1:]], (span,)))
    return made


def share_right(model, sentences):
    found = model.find_spans(sentences)
    return np.mean([spans == s.spans for spans, s in zip(found, sentences, strict=True)])


@pytest.fixture(scope="module", autouse=True)
def small_budget():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "ROW_BUDGET", 300 * 4 * 88)
        yield


@pytest.fixture(scope="module")
def tagger(small_budget):
    return crfner.train(corpus(400, 0), corpus(50, 1), groups=[SIZE], settings=QUICK)


def test_it_learns_in_a_fraction_of_the_memory(tagger):
    layout = tagger.weights.layout
    assert layout.row_count and layout.size < layout.attributes * layout.stride / 5
    assert share_right(tagger, corpus(200, 2)) > 0.95


def test_a_stored_model_is_the_same_with_or_without_whole_rows(tagger, tmp_path, monkeypatch):
    tagger.save(tmp_path / "pairs")
    monkeypatch.setattr(weights, "ROW_BUDGET", 2**30)
    whole, test = crfner.load(tmp_path / "pairs", groups=[SIZE]), corpus(50, 2)
    assert not len(whole.weights.pairs) and len(tagger.weights.pairs)
    whole.save(tmp_path / "rows")
    assert (tmp_path / "rows").read_bytes() == (tmp_path / "pairs").read_bytes()
    assert whole.find_entities(test) == tagger.find_entities(test)
    assert inspection.summary(whole) == inspection.summary(tagger)
    tokens = test[0].tokens
    assert inspection.explain(whole, tokens, 5) == inspection.explain(tagger, tokens, 5)


def test_the_top_features_are_the_largest_of_each_column(tagger, monkeypatch):
    monkeypatch.setattr(inspection, "_CELLS_AT_ONCE", 20_000)
    rows = tagger.weights.rows()
    for block in tagger.space.blocks():
        rows[block.rows] *= not block.is_vector
    for column, top in zip(rows.T, inspection.top_features(tagger, 4).values(), strict=False):
        best = [k for k in np.argsort(-column, kind="stable")[:4] if column[k] > 0]
        assert top == list(zip(tagger.space.names(best), column[best].tolist(), strict=True))


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_a_continued_model_gains_types_and_keeps_the_old(tagger, algorithm):
    new = [s for s in corpus(900, 3, TYPES + 1) if s.spans[0].type == f"T{TYPES}"]
    settings = {"algorithm": algorithm, "epochs": 2}
    continued = crfner.train(new[10:] + corpus(40, 4), init=tagger, settings=settings)
    afresh = crfner.train(new[10:] + corpus(40, 4), groups=[SIZE], settings=settings)
    assert share_right(continued, new[:10]) > 0.8
    assert share_right(continued, corpus(200, 2)) > share_right(afresh, corpus(200, 2)) + 0.4


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_a_lack_of_memory_is_foreseen_and_put_down_to_the_types(algorithm, monkeypatch):
    monkeypatch.setattr(memory, "_NOT_WORTH_ASKING", 0)
    monkeypatch.setattr(memory, "memory_left", lambda: 1_000_000)
    settings, stages = {"algorithm": algorithm, "epochs": 1}, []
    crfner.train(corpus(60, 0, types=2), settings=settings)
    with pytest.raises(crfner.CrfnerError, match=r"with 20 types.* 81 labels.*0\.001 GB is left"):
        crfner.train(corpus(1200, 0), settings=settings, progress=lambda *step: stages.append(step))
    assert not stages


def test_the_memory_left_heeds_a_container_and_a_limit_on_addresses(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("these limits are Linux's")
    limit, process = tmp_path / "memory.max", psutil.Process()
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "absent", limit])
    limit.write_text("max\n")
    assert memory.memory_left() > 4e8
    limit.write_text(f"{process.memory_info().rss + 3 * 10**8}\n")
    assert memory.memory_left() == pytest.approx(3e8, rel=0.05)
    addresses = process.memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (addresses, addresses))
    assert memory.memory_left() == pytest.approx(1e8, rel=0.05)
