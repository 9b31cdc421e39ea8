"""The decoding threshold: guessed from counts, then checked on dev or by a pilot run."""

import numpy as np
import pytest

import crfner
from crfner import Sentence, Span
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.training import corpus as corpus_module
from crfner.training.data import Weights
from crfner.training.feature_choice import choose_features
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from crfner.training.stages import Stage
from crfner.training.thresholds import THRESHOLDS, HeldOut, better_threshold


def hill(top, height):
    return lambda threshold: 0.6 + height / (1 + np.log(threshold / top) ** 2)


@pytest.mark.parametrize(
    ("f1_at", "entities", "chosen"),
    [
        (hill(0.1, 0.2), 1000, 0.1),
        (hill(0.1, 0.01), 1000, 0.3),  # less than a point
        (hill(0.1, 0.1), 1000, 0.1),
        (hill(0.1, 0.1), 10, 0.3),  # the same gain, within the noise of a small set
        (lambda threshold: 0.6 + 0.018 * (threshold == 0.07), 10_000, 0.3),  # a lone peak
    ],
)
def test_only_a_clear_gain_moves_the_threshold(f1_at, entities, chosen):
    assert better_threshold(f1_at, 0.3, entities) == chosen


def corpus_of(*runs):
    """Each run is (word, whether it is an entity, how many sentences)."""
    return [
        Sentence([word], (Span(0, 1, "X"),) * entity) for word, entity, n in runs for _ in range(n)
    ]


class FixedChances:
    """A trainer under whose weights "unsure" is an entity with probability 0.12, "noise" with 0.06,
    and "sure" with 0.99. So thresholds of 0.07 and 0.1 are right, and 0.03 and 0.05 half right."""

    def __init__(self):
        self.plans = []

    def __call__(self, data, settings, plan, seed):
        self.plans.append([subset.tolist() for subset in plan])
        states = aligned_zeros(data.space.attributes, 8)
        names = data.space.names(range(data.space.attributes))
        for word, chance in {"sure": 0.99, "unsure": 0.12, "noise": 0.06}.items():
            states[names.index(f"word[0]={word}"), 4] = np.log(chance / (1 - chance))
        for _ in plan:
            yield Stage(
                Weights(StateWeights.whole(states, 5), np.zeros((5, 5), np.float32)), 1, 0.0
            )


EASY = corpus_of(("sure", True, 200), ("unsure", False, 100), ("noise", False, 100))
HARD = corpus_of(("unsure", True, 80), ("noise", False, 20))
GUESS = 0.34  # no mention occurs only once


def threshold_of(train, dev=None, **settings):
    data, trainer = encode_corpora(train, choose_features(None, train), dev), FixedChances()
    result = fit(data, data.settings.updated({"epochs": 6, **settings}), trainer=trainer)
    return result, trainer.plans


def test_dev_moves_the_threshold_and_is_scored_there():
    result, plans = threshold_of(EASY, HARD)
    assert (result.threshold, result.dev_f1, len(plans)) == (0.07, 1.0, 1)
    assert {stage["dev_f1"] for stage in result.stages} == {0.0}
    assert threshold_of(EASY, EASY)[0].threshold == GUESS


def test_without_dev_a_pilot_trains_on_four_fifths_and_is_judged_on_the_last():
    result, (pilot, main) = threshold_of(EASY + HARD)
    assert result.threshold == 0.07
    assert (pilot, main) == ([list(range(400))] * 2, [list(range(500))] * 6)
    assert threshold_of(HARD + EASY[::-1])[0].threshold == GUESS


@pytest.mark.parametrize("dev", [None, HARD])
@pytest.mark.parametrize(
    ("settings", "kept"), [({"threshold": 0.45}, 0.45), ({"patience": 0}, GUESS)]
)
def test_a_given_threshold_or_no_patience_leaves_nothing_to_choose(dev, settings, kept):
    result, plans = threshold_of(EASY + HARD, dev, **settings)
    assert (result.threshold, len(plans)) == (kept, 1)


def test_the_guess_falls_as_more_mentions_occur_once():
    corpus = corpus_of(("twice", True, 2), ("once", True, 1), ("alone", True, 1))
    provenance = crfner.train(corpus, settings={"patience": 0, "epochs": 1}).provenance
    assert provenance["settings"]["threshold"] == pytest.approx(0.34 - 0.26 / 2)


def test_held_out_f1_is_the_scorers_f1(sample):
    data = encode_corpora(sample["dev"], choose_features(None, sample["dev"]), sample["test"])
    weights = fit(data, data.settings.updated({"epochs": 1})).weights
    scores = {t: data.counts(data.dev, weights, t).micro.f1 for t in THRESHOLDS}
    assert len(set(scores.values())) > 3
    assert {t: HeldOut(data.dev, data.task).f1(weights, t) for t in THRESHOLDS} == scores


def test_training_checks_the_corpus_and_fits_the_tokenizer_once(sample, monkeypatch):
    calls = []
    for owner, name in ((corpus_module, "checked_corpus"), (corpus_module.Tokenizer, "fit")):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, n=name, w=work: calls.append(n) or w(*a))
    crfner.train(list(sample["dev"]), settings={"epochs": 1})
    assert calls == ["checked_corpus", "fit"]
