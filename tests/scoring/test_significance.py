import numpy as np
import pytest
from scipy import stats

from crfner.errors import CrfnerError
from crfner.scoring import significance
from crfner.scoring.counts import Counts
from crfner.scoring.significance import (
    LEVEL,
    _critical_t,
    estimate,
    holm,
    paired_test,
    paired_tests,
)


def counts(right):
    """One gold and one predicted entity a sentence, so that F1 is the share that is right."""
    ones = np.ones(len(right), int)
    return Counts(("X",), np.stack([ones, ones, np.asarray(right, int)], axis=1)[:, None])


def alike(correct):
    """Sentences that do not differ, so that only seeds can vary."""
    return Counts(("X",), np.tile([100, 100, correct], (50, 1, 1)))


def test_one_run_gives_the_binomial_interval():
    found = estimate([counts(np.arange(1000) < 700)])
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 1000)
    assert found.spread is None
    assert (found.low, found.high) == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.002)


def test_sentences_are_paired():
    random = np.random.default_rng(0)
    baseline = random.random(600) < 0.6
    system = np.where(random.random(600) < 0.08, random.random(600) < 0.8, baseline)
    expected = stats.ttest_rel(system.astype(float), baseline.astype(float))
    found = paired_test([counts(system)], [counts(baseline)])
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=0.001)
    assert found.p == pytest.approx(expected.pvalue, rel=0.3)


def test_seeds_alone_give_students_and_welchs_tests():
    ours, theirs = [70, 74, 71, 75, 69], [68, 70, 71, 69, 70]
    runs = [alike(n) for n in ours], [alike(n) for n in theirs]
    assert paired_test(*runs).p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    welch = stats.ttest_ind(ours, theirs[:3], equal_var=False)
    assert paired_test(runs[0], runs[1][:3]).p == pytest.approx(welch.pvalue)


def test_lucky_seeds_are_seldom_called_significant(monkeypatch):
    monkeypatch.setattr(significance, "_RESAMPLES", 60)
    random = np.random.default_rng(1)

    def runs(hardness):
        return [counts(hardness < 0.6 + random.normal(0, 0.04)) for _ in range(5)]

    with_seeds = first_seed_only = 0
    for _ in range(150):
        hardness = random.random(400)
        system, baseline = runs(hardness), runs(hardness)
        with_seeds += paired_test(system, baseline).significant
        first_seed_only += paired_test(system[:1], baseline[:1]).significant
    assert with_seeds <= 13
    assert first_seed_only > 75


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([]) == []


def test_a_family_is_corrected():
    baseline, better = [counts(np.arange(200) < 100)], [counts(np.arange(200) < 105)]
    assert paired_test(better, baseline).significant
    nulls = dict.fromkeys("abc", (baseline, baseline))
    family = paired_tests({"better": (better, baseline), **nulls})
    assert family["better"].p_holm == pytest.approx(4 * family["better"].p)
    assert not family["better"].significant
    assert family["a"] == (0, 0, 0, 1, 1)


def test_one_sentence_proves_nothing():
    assert paired_test([counts([1])], [counts([0])]) == (1, -1, 1, 1, 1)


def test_other_sentences_are_refused():
    with pytest.raises(CrfnerError, match="same sentences"):
        paired_test([counts([1, 0])], [counts([1, 0, 1])])


@pytest.mark.parametrize("freedom", [1, 4.5, 98.9, 99, 250.5, 1300, 1e9])
def test_the_critical_value_is_students(freedom):
    exact = stats.t.ppf((1 + LEVEL) / 2, freedom)
    assert _critical_t(freedom) == pytest.approx(exact, abs=1e-10)
