"""The lattice against an enumeration of every path, in double precision."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.special import logsumexp

from crfner.crf import lattice
from crfner.crf.gold import NoPathError
from crfner.crf.rows import starts_of
from crfner.model.decoder import Decoder
from crfner.model.tasks import EntityTask

# One for each compiled stride, and two for the general loop.
SHAPES = [(1, 3), (2, 6), (4, 5), (5, 1), (7, 4), (9, 4), (17, 3), (29, 3), (41, 2), (73, 2)]


def all_paths(scores, chain):
    length, labels = scores.shape
    moves = chain.astype(float)
    paths = np.flatnonzero(moves[labels] > -np.inf)[:, None]
    for _ in range(length - 1):
        extended, following = np.nonzero(moves[paths[:, -1]] > -np.inf)
        paths = np.column_stack([paths[extended], following])
    paths = paths[moves[labels + 1, paths[:, -1]] > -np.inf]
    totals = scores.astype(float)[np.arange(length), paths].sum(axis=1)
    totals += moves[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    totals += moves[labels, paths[:, 0]] + moves[labels + 1, paths[:, -1]]
    return paths, np.exp(totals - logsumexp(totals)), logsumexp(totals), totals


def problem(labels, length, spread, seed=0, legal=None):
    random = np.random.default_rng([labels, length, seed])
    scores = (spread * random.normal(size=(length, labels))).astype(np.float32)
    chain = lattice.make_chain(spread * random.normal(size=(labels, labels)), legal)
    return scores, np.array([0, length], np.int32), chain


def uneven_moves(labels):
    """A third of the labels lead to most of another third, and the rest to one or two labels."""
    random = np.random.default_rng(labels)
    legal = np.eye(labels + 2, labels, dtype=bool)
    legal[np.arange(labels), random.integers(0, labels, labels)] = True
    legal[:labels:3] = False
    legal[:labels:3, 1::3] = random.random(legal[:labels:3, 1::3].shape) < 0.9
    legal[labels:] = True
    return legal


# The kernels pack these as a block and a list.
SPARSE_CHAINS = [
    (EntityTask(tuple("ABCDEFGH")).legal, 4),
    (EntityTask(tuple(map(str, range(18)))).legal, 3),
    (EntityTask(tuple(map(str, range(66)))).legal, 2),
    (uneven_moves(50), 4),
]
CHAINS = [(np.ones((labels + 2, labels), bool), length) for labels, length in SHAPES]


# A spread of 60 is beyond float32's range, and takes the log-space route.
@pytest.mark.parametrize("spread", [1, 8, 60])
@pytest.mark.parametrize(("legal", "length"), CHAINS + SPARSE_CHAINS)
def test_inference_matches_enumeration(legal, length, spread):
    labels = legal.shape[1]
    scores, starts, chain = problem(labels, length, spread, legal=legal)
    paths, chances, log_z, totals = all_paths(scores, chain)
    expected = np.stack([np.bincount(column, chances, labels) for column in paths.T])
    found, found_log_z = lattice.marginals(scores, starts, chain)
    np.testing.assert_allclose(found, expected, atol=2e-5)
    assert found_log_z[0] == pytest.approx(log_z, rel=1e-6, abs=1e-5)
    assert lattice.viterbi(scores, starts, chain).tolist() == paths[totals.argmax()].tolist()

    gold = paths[len(paths) // 3].astype(np.int32)
    moves = np.zeros((labels, labels))
    for t in range(1, length):
        np.add.at(moves, (paths[:, t - 1], paths[:, t]), chances)
        moves[gold[t - 1], gold[t]] -= 1
    loss, by_scores, by_moves = lattice.lattice_gradient(scores, starts, gold, chain)
    assert loss == pytest.approx(log_z - totals[len(paths) // 3], rel=1e-5, abs=1e-4)
    np.testing.assert_allclose(by_scores, expected - np.eye(labels)[gold], atol=2e-5)
    np.testing.assert_allclose(by_moves, moves, atol=5e-5)

    ranked = np.argsort(-totals)[:7]
    best = lattice.best_paths(scores, chain, 7)
    assert [path.tolist() for path, _ in best] == paths[ranked].tolist()
    np.testing.assert_allclose([chance for _, chance in best], chances[ranked], atol=1e-4)


def expected_counts(paths, totals, labels):
    """log Z, and the expected uses of each token's labels and of each move, among these paths."""
    chances, moves = np.exp(totals - logsumexp(totals)), np.zeros((labels, labels))
    np.add.at(moves, (paths[:, :-1], paths[:, 1:]), chances[:, None])
    by_token = np.stack([np.bincount(column, chances, labels) for column in paths.T])
    return logsumexp(totals), by_token, moves


@pytest.mark.parametrize("spread", [1, 8, 60])
@pytest.mark.parametrize(("legal", "length"), CHAINS + SPARSE_CHAINS)
def test_the_loss_over_allowed_labels_matches_enumeration(legal, length, spread):
    labels, random = legal.shape[1], np.random.default_rng(spread)
    scores, starts, chain = problem(labels, length, spread, legal=legal)
    paths, _, _, totals = all_paths(scores, chain)
    everywhere, tokens = expected_counts(paths, totals, labels), np.arange(length)
    for share in (0.1, 0.5, 0.9, 1.0):
        path, known = random.choice(paths), random.permutation(length) < length // 2
        sets = random.random((length, labels)) < share
        sets[known] = False
        sets[tokens, path] = True
        gold = np.where(known, path, ~tokens).astype(np.int32)
        allowed = sets[tokens, paths].all(axis=1)
        within = expected_counts(paths[allowed], totals[allowed], labels)
        found = lattice.lattice_gradient(scores, starts, gold, chain, sets)
        for own, whole, part in zip(found, everywhere, within, strict=True):
            np.testing.assert_allclose(own, whole - part, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("types", ["A", "ABCDEFGH"])
def test_a_sentence_that_allows_everything_has_no_loss_and_no_gradient(types):
    task = EntityTask(tuple(types))
    scores, starts, chain = problem(len(task), 30, 3, legal=task.legal)
    anything = np.ones((1, len(task)), bool)
    found = lattice.lattice_gradient(scores, starts, np.full(30, ~0, np.int32), chain, anything)
    assert not any(map(np.any, found))


def test_a_long_sentence_of_sets_keeps_its_precision():
    scores, starts, _ = problem(9, 100_000, 3)
    sets = np.random.default_rng(0).random((5, 9)) < 0.5
    gold = ~(np.arange(len(scores), dtype=np.int32) % 5)
    free = lattice.make_chain(np.zeros((9, 9)))
    loss, by_scores, _ = lattice.lattice_gradient(scores, starts, gold, free, sets)
    both = np.stack([scores, np.where(sets[~gold], scores, -np.inf)]).astype(float)
    totals = logsumexp(both, axis=2, keepdims=True)
    assert loss == pytest.approx((totals[0] - totals[1]).sum(), rel=1e-6)
    np.testing.assert_allclose(by_scores, np.subtract(*np.exp(both - totals)), atol=1e-5)


@pytest.mark.parametrize("types", ["AB", "ABCDEFGH"])
@pytest.mark.parametrize("last", ["B-A ? E-B", "? B-A", "I-A ?", "O none O", "none", "B-A O"])
def test_a_sentence_with_no_allowed_path_is_named(types, last):
    task = EntityTask(tuple(types))
    values = {"?": ~0, "none": ~1} | {name: label for label, name in enumerate(task.names)}
    sets = np.repeat([[True], [False]], len(task), axis=1)
    sentences = [["B-A", "?", "?", "O"], []] * 5000 + [last.split()]
    gold = np.array([values[name] for names in sentences for name in names], np.int32)
    starts = starts_of(list(map(len, sentences)))
    chain = lattice.make_chain(np.zeros((len(task), len(task))), task.legal)
    lattice.require_paths(starts[:-1], gold[: starts[-2]], chain, sets)
    with pytest.raises(NoPathError, match="sentence 10001: its labels contradict"):
        lattice.require_paths(starts, gold, chain, sets)


@pytest.mark.parametrize(
    ("value", "shape", "complaint"),
    [
        (~0, None, "no such set"),
        (~2, (2, 5), "no such set"),
        (-(2**31), (2, 5), "no such set"),
        (5, (2, 5), "no such label"),
        (~0, (5, 2), "must mark every label"),
    ],
)
def test_gold_that_does_not_fit_its_sets_is_refused(value, shape, complaint):
    scores, starts, chain = problem(5, 2, 1)
    gold, sets = np.array([0, value], np.int32), shape and np.ones(shape, bool)
    with pytest.raises(ValueError, match=complaint):
        lattice.lattice_gradient(scores, starts, gold, chain, sets)


@pytest.mark.parametrize("spread", [1.5, 60])
@pytest.mark.parametrize(("types", "length", "seed"), [*((2, 4, n) for n in range(6)), (8, 3, 0)])
def test_span_decoding_matches_enumeration(types, length, seed, spread):
    labels, threshold = EntityTask(tuple("ABCDEFGH"[:types])), 0.3 / types
    scores, starts, chain = problem(len(labels), length, spread, seed, labels.legal)
    paths, chances, _, _ = all_paths(scores, chain)
    labellings, span_chances = [], {}
    for path, chance in zip(paths, chances, strict=True):
        labellings.append(labels.spans(path, starts)[0])
        for span in labellings[-1]:
            span_chances[span] = span_chances.get(span, 0) + chance
    wanted = max(labellings, key=lambda spans: sum(span_chances[s] - threshold for s in spans))

    found = lattice.decode(scores, starts, chain, threshold)
    assert labels.spans(found, starts) == [wanted]
    thresholds = [0.9, threshold, 0.01]
    each = [lattice.decode(scores, starts, chain, own).tolist() for own in thresholds]
    assert lattice.decode_at_thresholds(scores, starts, chain, thresholds).tolist() == each
    confident = Decoder(labels, chain, threshold).find(scores, starts).spans
    assert [(a, b, labels.types[kind]) for _, a, b, kind, _ in confident] == list(wanted)
    confidences = [chance for *_, chance in confident]
    np.testing.assert_allclose(confidences, [span_chances[span] for span in wanted], atol=1e-4)


def test_legal_labellings_are_exactly_the_sets_of_spans():
    labels = EntityTask(("A",))
    scores, _, chain = problem(len(labels), 5, 1, legal=labels.legal)
    extents = list(combinations(range(6), 2))
    span_sets = sum(
        all(a[1] <= b[0] for a, b in pairwise(chosen))
        for size in range(6)
        for chosen in combinations(extents, size)
    )
    assert len(all_paths(scores, chain)[0]) == span_sets
    assert len(lattice.best_paths(scores, chain, 1000)) == span_sets


@pytest.mark.parametrize("threshold", [0.0, 0.3])
def test_decoding_is_legal_whatever_the_scores(threshold):
    labels = EntityTask(("A", "B", "C"))
    scores, _, chain = problem(len(labels), 3000, 20, legal=labels.legal)
    starts = np.array([0, 0, 1, 3, 3, 1000, 3000], np.int32)
    found = lattice.decode(scores, starts, chain, threshold)
    for path in filter(len, np.split(found, starts[1:-1])):
        assert labels.legal[path[:-1], path[1:]].all()
        assert labels.legal[-2, path[0]] and labels.legal[-1, path[-1]]


def test_a_long_sentence_keeps_its_precision():
    scores, starts, _ = problem(9, 100_000, 3)
    scores += 50
    free = lattice.make_chain(np.zeros((9, 9)))
    found, log_z = lattice.marginals(scores, starts, free)
    row_totals = logsumexp(scores.astype(float), axis=1, keepdims=True)
    np.testing.assert_allclose(found, np.exp(scores - row_totals), atol=1e-5)
    assert log_z[0] == pytest.approx(row_totals.sum(), rel=1e-7)
    chosen = scores[np.arange(len(scores)), lattice.viterbi(scores, starts, free)]
    assert (scores.max(axis=1) - chosen).max() < 1e-3
