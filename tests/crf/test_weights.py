"""Rows and pairs against the plain matrix that they stand for."""

import numpy as np
import pytest

from crfner.crf import _core
from crfner.crf import weights as weights_module
from crfner.crf.design import Design
from crfner.crf.online import starting_weights
from crfner.crf.rows import padded
from crfner.crf.usage import usage_of
from crfner.crf.weights import Cells, StateWeights


def matrix(attributes, labels):
    """Rows from empty to full."""
    random = np.random.default_rng(labels)
    exists = random.random((attributes, labels)) < 1.3 * random.random((attributes, 1)) ** 2
    return (random.normal(size=exists.shape) * exists).astype(np.float32)


@pytest.mark.parametrize("budget", [0, 2**20])
@pytest.mark.parametrize("labels", [1, 4, 5, 17, 64, 265])
def test_weights_are_the_matrix_that_they_were_made_from(labels, budget, monkeypatch):
    monkeypatch.setattr(weights_module, "ROW_BUDGET", budget)
    plain = matrix(50, labels)
    weights = StateWeights.for_tagging(Cells.of(plain != 0), plain[plain != 0])
    assert bool(len(weights.pairs)) == (budget == 0)
    assert np.array_equal(weights.rows(), padded(plain, labels))
    assert weights.counts().tolist() == np.count_nonzero(plain, axis=1).tolist()

    weights.values[weights.values < 0] = plain[plain < 0] = 0
    cells, values = weights.nonzero()
    assert np.array_equal(cells.mask(), plain != 0) and np.array_equal(values, plain[plain != 0])
    assert cells.counts().tolist() == weights.counts().tolist()

    chosen = np.array([7, -1, 49, 7, 0], np.int32)
    wanted = np.pad(plain, ((0, 1), (0, 9)))[chosen]
    assert np.array_equal(weights.taken(chosen, labels + 9).rows(), padded(wanted, labels + 9))


def test_too_few_or_too_many_values_are_refused():
    for size in (5, 7):
        with pytest.raises(ValueError, match="one weight for each cell"):
            StateWeights.for_tagging(Cells.of(np.ones((2, 3), bool)), np.ones(size, np.float32))


@pytest.mark.parametrize("copies", [1, 3])
def test_the_most_used_attributes_get_the_rows_and_the_rest_get_related_labels(copies, monkeypatch):
    """With one copy, even the most used has fewer uses than half the labels, and gets no row."""
    monkeypatch.setattr(weights_module, "ROW_BUDGET", 2 * 4 * 16)
    ids = np.array([3, 3, 3, 3, 0, 0, 0, 1, 1, 2] * copies, np.int32)
    gold = np.array([0, 0, 0, 0, 0, 0, 0, 2, 7, 0] * copies, np.int32)
    design = Design(7, np.array([0, len(ids)], np.int32), np.arange(len(ids) + 1), ids)
    type_of = (np.arange(13) - 1) // 4
    related = np.equal.outer(type_of, type_of) | (type_of < 0)
    earlier = np.zeros((7, 16), np.float32)
    earlier[2, 12] = earlier[3, 1] = 0.5

    start = starting_weights(design, gold, related, [slice(5, 7)], StateWeights.whole(earlier, 13))
    assert np.array_equal(start.rows(), earlier)
    exists = [np.flatnonzero(row).tolist() for row in start.layout.spread(np.ones(7)).rows()]
    every = list(range(13))
    first, fourth = (every, every) if copies == 3 else ([0], [0, 1])
    assert exists == [first, every[:9], [0, 12], fourth, [], every, every]
    cleared = np.isin(np.arange(7), (1, 3, 5))
    for layout in start.layout, start.layout.whole(7, 13):
        ones = layout.spread(np.ones(7))
        ones.clear(cleared)
        assert np.array_equal(ones.values, layout.spread(~cleared).values)


def test_a_set_gives_weights_to_few_labels(monkeypatch):
    monkeypatch.setattr(weights_module, "ROW_BUDGET", 0)
    labels = np.arange(81)
    sets = np.array([np.isin(labels, (5, 8)), labels < 5, labels % 2 == 1, labels >= 0])
    ids = np.arange(4, dtype=np.int32)
    design = Design(4, np.array([0, 4], np.int32), np.arange(5), ids)
    seen = usage_of(design, ~ids, 81, sets=sets).seen.mask()
    assert [labels[row].tolist() for row in seen] == [[5, 8], [0], [0], [0]]

    type_of = (labels - 1) // 4
    related = np.equal.outer(type_of, type_of) | (type_of < 0)
    layout = starting_weights(design, ~ids, related, sets=sets).layout
    assert layout.pair_labels.tolist() == [0, 5, 6, 7, 8, 0, 0, 0]


# Rows of (source, offset, slots, first): windows of several kinds, and what only looks like one.
READINGS = [
    *((0, offset, 7, 3 + offset) for offset in range(-3, 4)),
    *((1, offset, 1, 40) for offset in (-12, -11, -1, 2, 12)),
    *((1, 1, 2, 9), (1, 0, 2, 10), (1, 1, 2, 8), (1, 2, 3, 9), (2, 2, 3, 10)),
    *((source % 3, 0, 1, source) for source in range(14)),
]


@pytest.mark.parametrize("spacing", ["sentences", "scattered", "shuffled"])
@pytest.mark.parametrize("labels", [4, 5, 17, 25, 73])
def test_readings_add_the_rows_that_their_keys_name(labels, spacing):
    random, plain = np.random.default_rng(labels), matrix(30_000, labels)
    weights = StateWeights.for_tagging(Cells.of(plain != 0), plain[plain != 0])
    keys = random.integers(0, 4000, (3, 2000), np.int32)
    keys[random.random(keys.shape) < 0.3] = -1
    kept = random.random(2000 - 24) < (0.05 if spacing == "scattered" else 0.8)
    positions = (12 + np.flatnonzero(kept)).astype(np.int32)
    if spacing == "shuffled":
        random.shuffle(positions)
    scores = padded(np.ones((len(positions), labels)), labels)
    _core.add_readings(positions, keys, np.array(READINGS, np.int32), weights, scores)

    wanted = np.ones((len(positions), labels))
    for source, offset, slots, first in READINGS:
        own = keys[source, positions + offset]
        wanted[own >= 0] += plain[first + slots * own[own >= 0]]
    np.testing.assert_allclose(scores[:, :labels], wanted, atol=1e-4)
