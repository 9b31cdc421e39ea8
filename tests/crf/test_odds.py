"""Entities and their chances, against plain forward-backward in double precision.

The cases reach every way through csrc/odds.h, and every way out of it to the general lattice.
"""

import numpy as np
import pytest
from scipy.special import logsumexp

from crfner.crf import lattice
from crfner.crf.rows import starts_of
from crfner.model.decoder import Decoder
from crfner.model.tasks import EntityTask

BEGIN, INSIDE, END, SINGLE = range(1, 5)
LENGTHS = [1, 2, 0, 3, 7, 12, 1, 30]


def span_chances(scores, chain):
    """That of every (first, end, type)."""
    (length, labels), scores, chain = scores.shape, scores.astype(float), chain.astype(float)
    moves, alpha, beta = chain[:labels, :labels], scores.copy(), np.zeros_like(scores)
    alpha[0] += chain[labels, :labels]
    beta[-1] = chain[labels + 1, :labels]
    for t in range(1, length):
        alpha[t] += logsumexp(alpha[t - 1][:, None] + moves, axis=0)
        beta[-t - 1] = logsumexp(moves + scores[-t] + beta[-t], axis=1)
    log_z, chances = logsumexp(alpha[-1] + beta[-1]), {}
    for first in range(length):
        for kind, base in enumerate(range(0, labels - 1, 4)):
            single, end, inside = base + SINGLE, base + END, base + INSIDE
            chances[first, first + 1, kind] = alpha[first, single] + beta[first, single]
            total, previous = alpha[first, base + BEGIN], base + BEGIN
            for last in range(first + 1, length):
                closing = moves[previous, end] + scores[last, end] + beta[last, end]
                chances[first, last + 1, kind] = total + closing
                total, previous = total + moves[previous, inside] + scores[last, inside], inside
    return {span: np.exp(total - log_z) for span, total in chances.items()}


def best_spans(chances, length, threshold):
    best = [(0.0, [])]
    for end in range(1, length + 1):
        ending = [span for span in chances if span[1] == end and chances[span] > threshold]
        ways = [(best[s[0]][0] + chances[s] - threshold, [*best[s[0]][1], s]) for s in ending]
        best.append(max([best[-1], *ways]))
    return best[-1][1]


def problem(types, spread, for_outside):
    task, random = EntityTask(tuple(map(str, range(types)))), np.random.default_rng(types)
    scores = (spread * random.normal(size=(sum(LENGTHS), len(task)))).astype(np.float32)
    scores[:, 0] += for_outside
    return task, scores, random.normal(size=(len(task), len(task)))


def checked_spans(task, scores, chain, lengths=LENGTHS, threshold=0.2):
    starts, decoder, wanted = starts_of(lengths), Decoder(task, chain, threshold), []
    found = decoder.find(scores, starts).spans
    for sentence, (start, length) in enumerate(zip(starts, lengths, strict=False)):
        own = scores[start : start + length]
        chances = span_chances(own, chain) if length else {}
        for first, end, kind in best_spans(chances, length, threshold):
            chance = pytest.approx(chances[first, end, kind], abs=1e-4)
            wanted.append((sentence, start + first, start + end, kind, chance))
        alone = [span[3:] for span in decoder.find(own, starts_of([length])).spans]
        assert alone == [span[3:] for span in found if span[0] == sentence]
    assert found == wanted
    return found


@pytest.mark.parametrize(("spread", "for_outside"), [(2, 0), (2, 6), (5, 9), (12, 0), (40, 60)])
@pytest.mark.parametrize("types", [1, 2, 3, 4, 5, 6, 8, 9, 18])
def test_entities_have_their_true_chances(types, spread, for_outside):
    task, scores, moves = problem(types, spread, for_outside)
    checked_spans(task, scores, lattice.make_chain(moves, task.legal))


@pytest.mark.parametrize("types", [1, 4, 9])
def test_labels_and_moves_may_be_ruled_out(types):
    task, scores, moves = problem(types, 2, 2)
    scores[::3, 1::2] = scores[8, 0] = scores[-1, 0] = -np.inf
    legal = task.legal.copy()
    legal[SINGLE, BEGIN] = legal[INSIDE, INSIDE] = False
    assert checked_spans(task, scores, lattice.make_chain(moves, legal))


def test_a_chain_with_more_moves_than_entities_have_is_not_taken_for_theirs():
    task, scores, moves = problem(4, 2, 2)
    legal = task.legal.copy()
    legal[BEGIN, 0] = True
    usual = checked_spans(task, scores, lattice.make_chain(moves, task.legal))
    assert checked_spans(task, scores, lattice.make_chain(moves, legal)) != usual


@pytest.mark.parametrize("direction", [1, -1])
def test_an_entity_is_found_although_one_end_of_it_underflows(direction):
    task, _, moves = problem(4, 1, 0)
    scores = np.full((9, len(task)), -30, np.float32)
    scores[:, 0], scores[1:-1, INSIDE] = 0, 20
    scores[0, BEGIN], scores[-1, END] = (-120, 0)[::direction]
    scores[1:, BEGIN] = scores[:-1, END] = -200
    found = checked_spans(task, scores, lattice.make_chain(moves, task.legal), [9])
    assert [span[1:4] for span in found] == [(0, 9, 0)]


@pytest.mark.parametrize(("chance", "count"), [(0.1999, 0), (0.2001, 1)])
def test_a_lone_entity_is_found_right_down_to_the_threshold(chance, count):
    task = EntityTask(("A", "B"))
    scores = np.full((5, len(task)), -50, np.float32)
    scores[:, 0], scores[2, SINGLE] = 0, np.log(chance / (1 - chance))
    chain = lattice.make_chain(np.zeros((len(task), len(task))), task.legal)
    assert len(checked_spans(task, scores, chain, [5])) == count
