"""Both trainers against finite differences and a plain double-precision CRF."""

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from scipy.optimize import minimize

from crfner.crf.design import DenseBlock, Design
from crfner.crf.gold import NoPathError, least_costs
from crfner.crf.lattice import make_chain, transitions_of
from crfner.crf.lbfgs import minimise
from crfner.crf.objective import Objective
from crfner.crf.online import OnlineTrainer, Rules, update_mean
from crfner.crf.rows import padded, starts_of
from crfner.crf.threads import Threads
from crfner.crf.usage import usage_of
from crfner.crf.weights import Cells, Layout, StateWeights
from crfner.model.tasks import EntityTask

SPARSE, DIMENSIONS = 60, 11


def corpus(labels, sentences=12, valued=True, dense=False):
    random = np.random.default_rng(labels)
    starts = starts_of(random.integers(0, 9, sentences))
    tokens = int(starts[-1])
    offsets = starts_of(random.integers(0, 6, tokens)).astype(np.int64)
    ids = (SPARSE * random.random(offsets[-1]) ** 5).astype(np.int32)
    values = random.normal(size=len(ids)).astype(np.float32) if valued else None
    table = random.normal(size=(5, DIMENSIONS)).astype(np.float32)
    block = DenseBlock(SPARSE, table, random.integers(-1, 5, tokens).astype(np.int32))
    design = Design(SPARSE + DIMENSIONS, starts, offsets, ids, values, (block,) * dense)
    return design, random.integers(0, labels, tokens).astype(np.int32)


def as_matrix(design):
    matrix = np.zeros((design.tokens, design.attributes))
    owners = np.repeat(np.arange(design.tokens), np.diff(design.offsets))
    np.add.at(matrix, (owners, design.ids), 1 if design.values is None else design.values)
    for first, table, rows in design.blocks:
        matrix[:, first : first + table.shape[1]] = table[rows] * (rows >= 0)[:, None]
    return matrix


def partly_hidden(gold, labels):
    """Some of the labels replaced by sets that hold them, narrow ones and wide ones."""
    random = np.random.default_rng(3)
    sets = random.random((labels, labels)) < 1.2 * random.random((labels, 1))
    hidden = np.where(random.random(len(gold)) < 0.5, ~gold, gold)
    return hidden, sets | np.eye(labels, dtype=bool)


def allowed_labels(gold, labels, sets):
    return np.array([np.arange(labels) == value if value >= 0 else sets[~value] for value in gold])


def plain_losses(design, allowed, states, moves, costs=0):
    def log_z(rows):
        alpha = rows[0]
        for row in rows[1:]:
            alpha = row + np.logaddexp.reduce(alpha[:, None] + moves)
        return np.logaddexp.reduce(alpha)

    scores = as_matrix(design) @ states + costs
    within = np.where(allowed, scores, -np.inf)
    for first, last in pairwise(design.starts):
        yield log_z(scores[first:last]) - log_z(within[first:last]) if first < last else 0.0


with_and_without_sets = pytest.mark.parametrize(
    "hide", [lambda gold, labels: (gold, None), partly_hidden], ids=["known", "sets"]
)


def objective_for(design, gold, labels, l1=0.0, l2=0.3, jobs=1, **options):
    usage = usage_of(design, gold, labels, sets=options.get("sets"))
    every_move = np.ones((labels, labels), bool)
    return Objective(
        design, gold, usage, usage.seen, every_move, l1=l1, l2=l2, threads=Threads(jobs), **options
    )


@with_and_without_sets
@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize("labels", [3, 4, 9, 22, 45])
def test_batch_gradient_matches_finite_differences(labels, valued, hide):
    design, gold = corpus(labels, 40, valued)
    gold, sets = hide(gold, labels)
    allowed = allowed_labels(gold, labels, sets)
    random = np.random.default_rng(0)
    emphasis = random.random(design.sentences).astype(np.float32)
    objective = objective_for(design, gold, labels, sentence_weights=emphasis, sets=sets)
    free = objective.scale > 0

    def plain(x):
        states, moves = objective.unflatten(x)
        losses = plain_losses(
            design, allowed, states.rows()[:, :labels].astype(float), moves.astype(float)
        )
        return emphasis @ np.fromiter(losses, float) + 0.3 * (x.astype(float) ** 2).sum()

    # Multiples of 1/1024 are exact in float32, and so are the shifted points.
    x = (random.integers(-999, 999, objective.size) / 1024 * free).astype(np.float32)
    gradient = np.empty_like(x)
    assert objective(x, gradient) == pytest.approx(plain(x), rel=1e-6)
    for _ in range(3):
        shift = (random.integers(-1, 2, len(x)) / 1024 * free).astype(np.float32)
        slope = (plain(x + shift) - plain(x - shift)) / 2
        assert gradient.astype(float) @ shift == pytest.approx(slope, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("l1_on_change", [True, False])
def test_an_anchored_objective_penalises_only_the_change(l1_on_change):
    design, gold = corpus(5, 40)
    anchored, bare = objective_for(design, gold, 5), objective_for(design, gold, 5, l2=0.0)
    earlier, x, stiffness = np.random.default_rng(0).random((3, bare.size), np.float32)
    anchored.l1 = 0.2
    start = anchored.anchor(earlier, stiffness, l1_on_change=l1_on_change)
    gradient, expected = np.empty_like(x), np.empty_like(x)
    loss = bare(earlier + x, expected) + (0.3 + stiffness) @ x**2
    loss += 0.2 * (x if l1_on_change else earlier + x).sum()
    assert anchored(start + x, gradient) == pytest.approx(loss, rel=1e-5)
    np.testing.assert_allclose(gradient, expected + 2 * (0.3 + stiffness) * x, atol=1e-4)


@with_and_without_sets
@pytest.mark.parametrize("l1", [0.0, 0.4])
def test_lbfgs_reaches_the_optimum_that_scipy_finds(l1, hide):
    design, gold = corpus(5, 60)
    gold, sets = hide(gold, 5)
    objective = objective_for(design, gold, 5, l1, sets=sets)
    *_, last = islice(minimise(objective, np.zeros(objective.size, np.float32)), 300)
    smooth = objective_for(design, gold, 5, sets=sets)
    free, gradient = objective.scale > 0, last.x.copy()

    def split_loss(halves):  # x = positive - negative turns the L1 term into bounds
        positive, negative = halves.reshape(2, -1)
        loss = smooth(((positive - negative) * free).astype(np.float32), gradient)
        return loss + l1 * halves.sum(), np.concatenate([gradient * free, -gradient * free]) + l1

    size = 2 * objective.size
    peer = minimize(split_loss, np.zeros(size), jac=True, bounds=[(0, None)] * size)
    assert last.loss == pytest.approx(peer.fun, rel=1e-5)
    assert (last.x[free] == 0).any() == (l1 > 0)
    assert not last.x[~free].any()


def test_lbfgs_crosses_ground_that_curves_down():
    """Two tokens allow labels 0 or 1, and 0 or 2. Starting sure of 1, the second token's loss is
    concave in the weight of label 1, and the optimum is to be sure of 0."""
    design = Design(1, np.arange(3, dtype=np.int32), np.arange(3), np.zeros(2, np.int32))
    gold, sets = np.array([~0, ~1], np.int32), np.array([[1, 1, 0], [1, 0, 1]], bool)
    usage, every = usage_of(design, gold, 3, sets=sets), np.ones((3, 3), bool)
    options = {"l1": 0, "l2": 0.001, "threads": Threads(1), "sets": sets}
    objective = Objective(design, gold, usage, Cells.of(every[:1]), every, **options)
    rows = padded(np.array([[-6.0, 6.0, 0.0]]), 3)
    start = objective.flatten(StateWeights.whole(rows, 3), np.zeros((3, 3)))
    losses = [each.loss for each in islice(minimise(objective, start), 60)]
    assert (np.diff(losses) < 0).all() and losses[-1] < 0.05


@with_and_without_sets
def test_threads_do_not_change_a_single_bit(hide):
    design, gold = corpus(9, 9000)
    gold, sets = hide(gold, 9)
    results = []
    for jobs in (1, 2, 5):
        objective = objective_for(design, gold, 9, 0.1, jobs=jobs, sets=sets)
        *_, last = islice(minimise(objective, np.zeros(objective.size, np.float32)), 5)
        results.append(last.x.tobytes())
    assert len(set(results)) == 1


def laid_out(rows, with_pairs):
    """Weights, and the mask of those that exist. With pairs, few sparse attributes have a row."""
    exists = np.ones(rows.shape, bool)
    if not with_pairs:
        return StateWeights.whole(padded(rows, rows.shape[1]).copy(), rows.shape[1]), exists
    owners = np.r_[5, 1, SPARSE : len(rows)]
    exists = np.random.default_rng(2).random(rows.shape) < 0.4
    exists[owners] = True
    cells = Cells.of(exists)
    return Layout.of(cells, cells.counts(), owners).holding(
        cells, rows[exists].astype("f4")
    ), exists


@pytest.mark.parametrize("with_pairs", [False, True])
@pytest.mark.parametrize("labels", [4, 9, 37, 90])
def test_scores_are_a_matrix_product(labels, with_pairs):
    design, _ = corpus(labels, dense=True)
    rows = np.random.default_rng(0).normal(size=(design.attributes, labels))
    weights, exists = laid_out(rows, with_pairs)
    wanted = as_matrix(design) @ (rows * exists)
    for parts in ([design], [design.without_blocks()], design.parts(7)):
        scores = np.vstack([part.scores(weights) for part in parts])
        np.testing.assert_allclose(scores[:, :labels], wanted, atol=1e-4)


def rules_for(design, labels, dropout=0.0, costs=None, tying=None):
    # With so much damping AdaGrad is plain gradient descent, at a rate of 1e3 / sqrt(1e10).
    return Rules(
        np.zeros(design.attributes, np.uint8),
        np.array([dropout]),
        np.array([1e3]),
        1e3,
        np.zeros((labels, labels)) if costs is None else costs,
        np.eye(labels) if tying is None else tying,
        1e10,
    )


def check_online_step(design, gold, tying, with_pairs, hide, legal=None):
    labels, random = len(tying), np.random.default_rng(1)
    gold, sets = hide(gold, labels)
    allowed = allowed_labels(gold, labels, sets)
    weights, exists = laid_out(0.2 * random.normal(size=(design.attributes, labels)), with_pairs)
    states = weights.rows()[:, :labels].astype(float)
    moves, costs = random.normal(size=(2, labels, labels))
    sentence = int(np.diff(design.starts).argmax())
    rules = rules_for(design, labels, costs=costs, tying=tying)
    trainer = OnlineTrainer(design, gold, weights, make_chain(moves, legal), rules, 0, sets)
    before = transitions_of(trainer.chain)
    loss = trainer.epoch(np.array([sentence]))
    moves += 0 if legal is None else np.where(legal[:labels], 0, -np.inf)
    margins = np.array([costs[own].min(axis=0) for own in allowed])
    own = gold[design.starts[sentence] : design.starts[sentence + 1]]
    assert (own < 0).any() == (sets is not None)

    def plain(states, moves):
        return list(plain_losses(design, allowed, states, moves, margins))[sentence]

    # Where the legal moves are packed, the trainer passes over faint labels.
    assert loss == pytest.approx(plain(states, moves), rel=1e-5 if legal is None else 1e-4)
    state_shift, move_shift = random.normal(size=states.shape), random.normal(size=moves.shape)
    stepped = (states - weights.rows()[:, :labels]) * state_shift
    slope = plain(states + 1e-6 * (state_shift * exists) @ tying.T, moves) - plain(states, moves)
    assert stepped.sum() / 0.01 == pytest.approx(slope / 1e-6, rel=2e-3)
    stepped = (before - transitions_of(trainer.chain)) * move_shift
    slope = plain(states, moves + 1e-6 * move_shift) - plain(states, moves)
    assert stepped.sum() / 0.01 == pytest.approx(slope / 1e-6, abs=0.01)


@with_and_without_sets
@pytest.mark.parametrize("with_pairs", [False, True])
@pytest.mark.parametrize("labels", [4, 9, 17, 37, 73])
def test_an_online_step_follows_finite_differences(labels, with_pairs, hide):
    tying = np.random.default_rng(0).normal(size=(labels, labels))
    check_online_step(*corpus(labels, dense=True), tying, with_pairs, hide)


@with_and_without_sets
@pytest.mark.parametrize("types", [8, 18, 31])
def test_an_online_step_among_many_types_follows_finite_differences(types, hide):
    """The kernels pack these legal moves, and find the sums that this tying comes to."""
    task = EntityTask(tuple(map(str, range(types))))
    design, gold = corpus(len(task), dense=True)
    legal, random = task.legal.copy(), np.random.default_rng(types)
    legal[-2:] = True
    for token in range(1, len(gold)):
        gold[token] = random.choice(np.flatnonzero(legal[gold[token - 1]]))
    alike = [np.equal.outer(family, family) for family in task.families()]
    tying = np.eye(len(task)) + np.tensordot([0.7, 0.4, 0.1], alike, 1)
    check_online_step(design, gold, tying, True, hide, legal)


def test_a_miss_is_charged_only_where_every_allowed_label_is_an_entity():
    task = EntityTask(("A", "B"))
    sets = np.array([task.type_of != 1, task.type_of >= 0, task.type_of > -2])
    costs = least_costs(1.5 * task.misses(), sets)[[0, 1, ~0, ~1, ~2]]
    assert costs[:, 0].tolist() == [0, 1.5, 0, 1.5, 0] and not costs[:, 1:].any()


def trained(design, gold, labels, sets):
    """Where each trainer gets to from zero."""
    weights, chain = Layout.whole(design.attributes, labels).zeros(), np.zeros((labels, labels))
    rules = rules_for(design, labels, 0.3, 1 - np.eye(labels))
    trainer = OnlineTrainer(design, gold, weights, make_chain(chain), rules, 0, sets)
    trainer.epoch(np.arange(design.sentences))
    objective = objective_for(design, gold, labels, sets=sets)
    *_, last = islice(minimise(objective, np.zeros(objective.size, np.float32)), 5)
    return np.concatenate([weights.values, transitions_of(trainer.chain).ravel(), last.x])


def test_sets_that_no_token_has_change_nothing():
    design, gold = corpus(9, 40)
    _, sets = partly_hidden(gold, 9)
    assert trained(design, gold, 9, sets).tobytes() == trained(design, gold, 9, None).tobytes()


def test_nothing_is_learnt_where_nothing_is_known():
    design, gold = corpus(9, 40)
    assert not trained(design, np.full_like(gold, ~0), 9, np.ones((1, 9), bool)).any()


def test_both_trainers_refuse_a_sentence_with_no_allowed_path():
    design, gold = corpus(5)
    gold[-1], sets = ~0, np.zeros((1, 5), bool)
    weights, chain = Layout.whole(design.attributes, 5).zeros(), make_chain(np.zeros((5, 5)))
    with pytest.raises(NoPathError):
        OnlineTrainer(design, gold, weights, chain, rules_for(design, 5), 0, sets)
    with pytest.raises(NoPathError):
        objective_for(design, gold, 5, sets=sets)


def test_the_mean_counts_each_epoch_in_proportion_to_its_number():
    epochs, mean = np.random.default_rng(0).random((5, 21), np.float32), np.zeros(21, np.float32)
    for number, latest in enumerate(epochs, 1):
        update_mean(mean, latest, number, temperature=2.0)
    np.testing.assert_allclose(mean, np.average(epochs, 0, range(1, 6)) / 2, rtol=1e-5)


def test_dropout_drops_its_share_and_rescales_the_rest():
    size = 4000
    ones = np.ones((1, size), np.float32)
    design = Design(
        2 * size,
        np.array([0, 1], np.int32),
        np.array([0, size]),
        np.arange(size, dtype=np.int32),
        blocks=(DenseBlock(size, ones, np.zeros(1, np.int32)),),
    )
    start, chain = Layout.whole(2 * size, 2).zeros(), make_chain(np.zeros((2, 2)))
    trainer = OnlineTrainer(
        design, np.zeros(1, np.int32), start, chain, rules_for(design, 2, 0.3), 0
    )
    trainer.epoch(np.array([0]))
    for steps in start.rows()[:, 0].reshape(2, size):
        assert (steps == 0).mean() == pytest.approx(0.3, abs=0.03)
        np.testing.assert_allclose(steps[steps != 0], 0.01 * 0.5 / 0.7, rtol=1e-4)


def test_a_float16_table_gives_what_its_float32_copy_gives():
    every_finite = np.arange(2**16, dtype=np.uint16).view(np.float16)
    every_finite = every_finite[np.isfinite(every_finite)].reshape(-1, 1)
    tokens, weights = len(every_finite), Layout.whole(1, 2).zeros()
    weights.values[:] = 1
    block = DenseBlock(0, every_finite, np.arange(tokens, dtype=np.int32))
    nothing_sparse = np.zeros(tokens + 1, np.int64), np.zeros(0, np.int32)
    design = Design(1, np.array([0, tokens], np.int32), *nothing_sparse, blocks=(block,))
    np.testing.assert_array_equal(design.scores(weights)[:, :1], every_finite)

    design, gold = corpus(3, dense=True)
    table, results = np.random.default_rng(0).normal(size=(5, 601)).astype(np.float16), []
    for each in table, table.astype(np.float32):
        own = replace(design, attributes=661, blocks=(design.blocks[0]._replace(table=each),))
        weights, chain = Layout.whole(661, 3).zeros(), make_chain(np.zeros((3, 3)))
        OnlineTrainer(own, gold, weights, chain, rules_for(own, 3, 0.3), 0).epoch(np.arange(12))
        results.append(own.scores(weights))
    assert results[0].any()
    np.testing.assert_allclose(*results, atol=1e-5)
