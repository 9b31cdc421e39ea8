"""Intervals and paired tests for micro F1, averaged over seeds.

Two things would change a mean F1 if the experiment were done again: the test sentences and the
seeds. The variance from sentences is found by the bootstrap, every run being scored on the same
resample; that from seeds is s^2 / n. Their sum is referred to Student's t with Welch and
Satterthwaite's degrees of freedom, so that few seeds widen the interval as they should.
Resampling the seeds instead would make five of them look more certain than they are.

The bootstrap draws whole documents where there are any, as one name makes the same error in all its
sentences.

Noise that belongs to one seed on one sentence enters both terms, so the result errs on the wide
side. With a single run there is no seed term, and a result speaks only of that trained model.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError
from crfner.scoring.counts import Counts, count

LEVEL = 0.95
_NORMAL_QUANTILE = 1.959963984540054  # at (1 + LEVEL) / 2
_RESAMPLES = 2000
_DRAWS_AT_ONCE = 15_000  # few enough to stay in the cache
_MUCH_FREEDOM = 99


class Estimate(NamedTuple):
    """Mean F1, its standard deviation over seeds (None for one seed) and its 95% interval."""

    mean: float
    spread: float | None
    low: float
    high: float


class Difference(NamedTuple):
    """System minus baseline, with its 95% interval and two-sided p-values."""

    mean: float
    low: float
    high: float
    p: float
    p_holm: float

    @property
    def significant(self) -> bool:
        return self.p_holm < 1 - LEVEL


class _Variance(NamedTuple):
    value: float
    freedom: float


def _f1s(runs: Sequence[Counts]) -> np.ndarray:
    return np.array([run.micro.f1 for run in runs])


def _resampled_f1s(runs: Sequence[Counts]) -> np.ndarray:
    """Shape (resamples, runs). The resamples depend only on the test set."""
    if len({len(run.table) for run in runs}) != 1:
        raise CrfnerError("runs can be compared only if all were scored on the same sentences")
    totals = np.stack([run.table.sum(axis=1) for run in runs], axis=1).astype(float)
    # F1 = 2 correct / (gold + predicted)
    terms = np.hstack([2 * totals[:, :, 2], totals[:, :, 0] + totals[:, :, 1]])
    terms = np.add.reduceat(terms, runs[0].units.edges[:-1])
    size, random = len(terms), np.random.default_rng(0)
    sums = np.zeros((_RESAMPLES, terms.shape[1]))
    at_once = 1 + _DRAWS_AT_ONCE // max(size, 1)
    for first in range(0, _RESAMPLES if size else 0, at_once):
        rows = sums[first : first + at_once]
        drawn = random.integers(size, size=(len(rows), size))
        drawn += size * np.arange(len(rows))[:, None]  # so that each resample is counted apart
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        rows[:] = times.astype(float) @ terms
    return sums[:, : len(runs)] / np.maximum(sums[:, len(runs) :], 1)


def _from_sentences(resampled: np.ndarray, run: Counts) -> _Variance:
    return _Variance(float(resampled.var(ddof=1)), len(run.units.ranges) - 1)


def _from_seeds(values: np.ndarray) -> list[_Variance]:
    if len(values) < 2:
        return []
    return [_Variance(float(values.var(ddof=1)) / len(values), len(values) - 1)]


def _critical_t(freedom: float) -> float:
    """How many standard errors the interval reaches on each side.

    Importing SciPy takes a tenth of a whole baseline. With many degrees of freedom, the expansion
    around the normal quantile z (Abramowitz and Stegun, 26.7.5) agrees with it to ten decimals.
    """
    if freedom < _MUCH_FREEDOM:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, (1 + LEVEL) / 2))
    z = _NORMAL_QUANTILE
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return math.fsum(term / freedom**power for power, term in enumerate(terms))


def _summed(parts: Sequence[_Variance]) -> _Variance:
    if any(part.freedom < 1 for part in parts):
        return _Variance(math.inf, math.inf)  # one document says nothing of how documents vary
    variance = sum(part.value for part in parts)
    if variance < 1e-24:
        return _Variance(0.0, math.inf)
    return _Variance(variance, variance**2 / sum(part.value**2 / part.freedom for part in parts))


def _margin(variance: _Variance) -> float:
    return _critical_t(variance.freedom) * math.sqrt(variance.value)


def _margin_and_p(mean: float, parts: Sequence[_Variance]) -> tuple[float, float]:
    from scipy.special import stdtr

    variance = _summed(parts)
    if not variance.value:
        return 0.0, float(abs(mean) < 1e-12)
    t = abs(mean) / math.sqrt(variance.value)
    return _margin(variance), 2 * float(stdtr(variance.freedom, -t))


def estimate(runs: Sequence[Counts]) -> Estimate:
    """Summarise one configuration from its runs, one a seed."""
    scores = _f1s(runs)
    mean = float(scores.mean())
    from_sentences = _from_sentences(_resampled_f1s(runs).mean(axis=1), runs[0])
    margin = _margin(_summed([from_sentences, *_from_seeds(scores)]))
    spread = float(scores.std(ddof=1)) if len(runs) > 1 else None
    return Estimate(mean, spread, max(0.0, mean - margin), min(1.0, mean + margin))


def f1_interval(gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]]) -> dict[str, float]:
    """The 95% interval of one output's F1, as `--json` prints it."""
    f1 = estimate([count(gold, predicted)])
    return {"low": f1.low, "high": f1.high}


def paired_test(system: Sequence[Counts], baseline: Sequence[Counts]) -> Difference:
    """One comparison. Sentences are always paired; seeds too, where there are as many of each."""
    ours, theirs = _f1s(system), _f1s(baseline)
    mean = float(ours.mean() - theirs.mean())
    resampled = _resampled_f1s([*system, *baseline])
    gaps = resampled[:, : len(system)].mean(axis=1) - resampled[:, len(system) :].mean(axis=1)
    parts = [_from_sentences(gaps, system[0])]
    if len(system) == len(baseline):
        parts += _from_seeds(ours - theirs)
    else:
        parts += _from_seeds(ours) + _from_seeds(theirs)
    margin, p = _margin_and_p(mean, parts)
    return Difference(mean, max(-1.0, mean - margin), min(1.0, mean + margin), p, p)


def seed_test(system: Sequence[float], baseline: Sequence[float]) -> Difference:
    """Student's paired test of a measure with one value a seed. It needs two seeds or more."""
    gaps = np.subtract(system, baseline)
    mean = float(gaps.mean())
    margin, p = _margin_and_p(mean, _from_seeds(gaps) or [_Variance(0, 0)])
    return Difference(mean, mean - margin, mean + margin, p, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction: it bounds the chance of any false finding in the family."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def corrected(tests: Mapping[str, Difference]) -> dict[str, Difference]:
    """The tests as one family. Only `p_holm` is corrected for their number, not the intervals."""
    adjusted = holm([test.p for test in tests.values()])
    return {
        name: test._replace(p_holm=p)
        for (name, test), p in zip(tests.items(), adjusted, strict=True)
    }


def paired_tests(
    pairs: Mapping[str, tuple[Sequence[Counts], Sequence[Counts]]],
) -> dict[str, Difference]:
    """A corrected family of (system, baseline) comparisons."""
    return corrected({name: paired_test(*pair) for name, pair in pairs.items()})
