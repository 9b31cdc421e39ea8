"""A simulated labelling loop: a corpus's labels are hidden until its texts are chosen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import crfner
from crfner.corpus.sentence import Sentence, checksum
from crfner.experiments.distillation import model_counts
from crfner.experiments.outcomes import Outcome, Run
from crfner.formats.streaming import Passage
from crfner.model.suggestion import suggest
from crfner.reporting.figures import Curve
from crfner.reporting.tables import Cell, change_cells, interval, mean_and_spread, number
from crfner.scoring.significance import estimate, paired_test, seed_test
from results.remaking import Remake

FIRST_ROUND = 100
ROUNDS = {"suggest": 4, "random": 6}  # each after the first doubles the labelled texts
HEADER = ["texts labelled", "F1, random", "F1, suggest", "change", "95% interval"]
HEADER += ["random texts for that F1", "95% interval", "texts saved", "entities saved"]


class Loop(NamedTuple):
    rule: str
    sizes: list[int]
    epochs: int | None


def simulate(corpora: tuple[Sequence[Sentence], Sequence[Sentence]], loop: Loop, seed: int) -> Run:
    """Both rules start from the same random texts. No dev set is used."""
    (pool, test), random = corpora, np.random.default_rng(seed)
    order = random.permutation(len(pool)).tolist()
    settings = {"epochs": loop.epochs} if loop.epochs else {}
    labelled, counts, entities, tagger = list[int](), {}, [], None
    for size in loop.sizes:
        if tagger is None or loop.rule == "random":
            labelled = order[:size]
        else:
            rest = sorted(set(order).difference(labelled))
            hidden = [Passage(index, sentence=pool[index].with_spans(())) for index in rest]
            labelled += [each.line for each in suggest(tagger, [hidden], size - len(labelled))]
        tagger = crfner.train([pool[index] for index in labelled], settings=settings, seed=seed)
        counts[str(size)] = model_counts(tagger, test)
        entities.append(sum(len(pool[index].spans) for index in labelled))
    return Run(counts, {"entities": entities})


def measure(
    remake: Remake, pool: Sequence[Sentence], test: Sequence[Sentence]
) -> dict[str, Outcome]:
    first = min(FIRST_ROUND, len(pool) // 8)
    sizes = [first << doublings for doublings in range(6) if first << doublings <= len(pool)]
    loops = {rule: Loop(rule, sizes[:rounds], remake.epochs) for rule, rounds in ROUNDS.items()}
    context = {"pool": checksum(pool), "test": checksum(test)}
    runs = remake.runner.run(simulate, lambda: (pool, test), loops, remake.seeds, context)
    return {rule: Outcome.of(own) for rule, own in runs.items()}


def _needed(f1: float, random: Outcome, amounts: Sequence[float]) -> float:
    """How much random labelling gives that F1, on the mean curve and a logarithmic scale."""
    curve = np.maximum.accumulate([np.mean(random.f1s(size)) for size in random.scored])
    return float(np.exp(np.interp(f1, curve, np.log(amounts))))


def rows(outcomes: Mapping[str, Outcome]) -> list[list[Cell]]:
    ours, random = outcomes["suggest"], outcomes["random"]
    sizes = list(map(int, random.scored))
    our_entities, entities = (
        np.mean([run.details["entities"] for run in each.runs], axis=0) for each in (ours, random)
    )
    table: list[list[Cell]] = []
    for index, size in list(enumerate(ours.scored))[1:]:
        f1s = ours.f1s(size)
        f1 = seed_test(f1s, [0] * len(f1s))  # its mean, and the interval of that over seeds
        needed, low, high = (_needed(each, random, sizes) for each in (f1.mean, f1.low, f1.high))
        entities_saved = 1 - our_entities[index] / _needed(f1.mean, random, entities)
        table.append(
            [
                int(size),
                mean_and_spread(random.f1s(size)),
                mean_and_spread(f1s),
                *change_cells(paired_test(ours.counts(size), random.counts(size)))[:2],
                round(needed),
                interval(low, high, ",.0f", 1),
                number(1 - int(size) / needed, ".0%"),
                number(entities_saved, ".0%"),
            ]
        )
    return table


def curves(outcomes: Mapping[str, Outcome]) -> dict[str, Curve]:
    drawn = {}
    for rule, outcome in outcomes.items():
        points = [estimate(outcome.counts(size)) for size in outcome.scored]
        mean, low, high = (100 * np.array([(p.mean, p.low, p.high) for p in points])).T.tolist()
        drawn[rule] = Curve(list(map(int, outcome.scored)), mean, low, high)
    return drawn
