"""What runs give: one run, one configuration's runs, and the differences between configurations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from crfner.scoring.counts import Counts, pooled
from crfner.scoring.significance import Difference, estimate, paired_tests


@dataclass(frozen=True)
class Run:
    """What one training gave. The runner fills in `seconds` and `signature`."""

    counts: Mapping[str, Counts]
    """For each set that was scored, such as "dev" and "test"."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Any JSON values: a history, a model's size."""
    seconds: float = 0.0
    signature: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        scores = {name: counts.to_json() for name, counts in self.counts.items()}
        record = {"signature": self.signature, "scores": scores, "seconds": self.seconds}
        return {**record, **self.details}


@dataclass(frozen=True)
class Outcome:
    """One configuration's runs: `by_seed[s][k]` is seed s on fold k."""

    by_seed: Sequence[Sequence[Run]]

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Outcome":
        """Without folds: one run for each seed."""
        return cls([[run] for run in runs])

    @property
    def runs(self) -> list[Run]:
        return [run for row in self.by_seed for run in row]

    @property
    def scored(self) -> list[str]:
        """The names of the sets that were scored."""
        return list(self.by_seed[0][0].counts)

    @property
    def measure(self) -> str:
        """What to call its F1, which for plain tags is accuracy."""
        return self.by_seed[0][0].details.get("measure", "F1")

    def counts(self, scored: str) -> list[Counts]:
        """One for each seed, with the folds pooled."""
        return [pooled([run.counts[scored] for run in row]) for row in self.by_seed]

    def f1s(self, scored: str) -> list[float]:
        return [counts.micro.f1 for counts in self.counts(scored)]

    def mean(self, measure: Callable[[Run], float]) -> float:
        return fmean(map(measure, self.runs))


Outcomes = Mapping[str, Outcome]


def changes_in_f1(
    outcomes: Outcomes, baselines: Mapping[str, str], scored: str
) -> dict[str, Difference]:
    """Test each key of `baselines` against its value, as one family."""
    return paired_tests(
        {
            name: (outcomes[name].counts(scored), outcomes[baseline].counts(scored))
            for name, baseline in baselines.items()
        }
    )


def records(outcomes: Outcomes, **families: Mapping[str, Difference]) -> list[dict[str, Any]]:
    """As JSON: each configuration's F1, its place in each family of tests, and its signed runs."""
    return [
        {
            "name": name,
            "f1": {scored: estimate(outcome.counts(scored))._asdict() for scored in outcome.scored},
            **{key: tests[name]._asdict() for key, tests in families.items() if name in tests},
            "runs": [run.to_json() for run in outcome.runs],
        }
        for name, outcome in outcomes.items()
    ]
