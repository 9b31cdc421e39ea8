"""Several systems on one test set, under one scorer, with paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from crfner.corpus.parts import sizes
from crfner.corpus.sentence import Sentence
from crfner.experiments.systems import System
from crfner.scoring.counts import Counts, count
from crfner.scoring.seen import Seen
from crfner.scoring.significance import Difference, Estimate, estimate, paired_tests
from crfner.scoring.subsets import names_and_nominals, score_subsets


@dataclass(frozen=True)
class SystemResult:
    system: System
    scores: dict[str, Any]
    """Means over its seeds: "micro", "types", "subsets", and Weibo's "names" and "nominals"."""
    f1_by_seed: list[float]
    f1: Estimate
    difference: Difference | None
    """From the first system of the comparison."""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.system.name,
            **self.scores,
            "f1_by_seed": self.f1_by_seed,
            "interval": {"low": self.f1.low, "high": self.f1.high},
            "difference": self.difference and self.difference._asdict(),
            "tokens_per_second": self.system.tokens_per_second,
            "size_bytes": self.system.size_bytes,
            "training": dict(self.system.training),
        }


def _mean(parts: Sequence[Any]) -> Any:
    """The mean over seeds of every number in equal trees of dicts."""
    if isinstance(parts[0], dict):
        return {key: _mean([part[key] for part in parts]) for key in parts[0]}
    return parts[0] if len(set(parts)) == 1 else fmean(parts)


def _scores(
    system: System, runs: Sequence[Counts], test: Sequence[Sentence], seen: Seen | None
) -> dict[str, Any]:
    types = sorted({name for run in runs for name in run.types})
    scores = _mean(
        [
            {**run.of_types(types).to_json(), "subsets": score_subsets(test, found, run, seen)}
            for found, run in zip(system.predictions, runs, strict=True)
        ]
    )
    kinds = [names_and_nominals(run) for run in runs]
    scores |= {"size": sizes(test), "resampled": runs[0].units.name}
    for kind in kinds[0] if all(kinds) else ():
        scores[kind] = _mean([each[kind].micro.to_json() for each in kinds])
    return scores


def compare(
    test: Sequence[Sentence], systems: Sequence[System], seen: Seen | None = None
) -> list[SystemResult]:
    runs = [[count(test, prediction) for prediction in system.predictions] for system in systems]
    tests = paired_tests({str(i): (runs[i], runs[0]) for i in range(1, len(systems))})
    return [
        SystemResult(
            system,
            _scores(system, own, test, seen),
            [run.micro.f1 for run in own],
            estimate(own),
            tests.get(str(index)),
        )
        for index, (system, own) in enumerate(zip(systems, runs, strict=True))
    ]
