"""Each trainer as a series of stages, every one starting from the weights that the last left."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from crfner.crf.design import Design
from crfner.crf.lattice import make_chain, transitions_of
from crfner.crf.lbfgs import Function, minimise
from crfner.crf.objective import Objective, usage_of
from crfner.crf.online import OnlineTrainer, Rules
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.crf.threads import Threads
from crfner.model.labels import Labels
from crfner.training.data import TrainingData, Weights
from crfner.training.settings import Settings

_CONVERGED = 1e-6  # the share of the loss that a stage must remove for another to be worth it


class Stage(NamedTuple):
    weights: Weights
    """Valid until the next stage is asked for."""
    passes: int
    """Over the stage's sentences."""
    loss: float
    first_loss: float | None = None


def _start(data: TrainingData) -> Weights:
    labels = len(data.labels)
    states = aligned_zeros(data.train.design.attributes, stride_for(labels))
    return data.start or Weights(states, np.zeros((labels, labels), np.float32))


def _tying(labels: Labels, strength: float) -> np.ndarray:
    """As if each weight were the sum of its own, one for its type and one for its place in a span.

    Gradient descent on those parts moves their sum by this matrix times its gradient. Evidence for
    B-ROAD then also speaks a little for S-ROAD, and for B-RIVER.
    """
    entity = labels.type_of >= 0
    alike = [np.equal.outer(each, each) for each in (labels.type_of, labels.place_of, entity)]
    if not labels.outside:
        alike = [np.equal.outer(each, each) for each in (labels.opens, labels.closes)]
    matrix = np.eye(len(labels)) + strength * np.mean(alike, axis=0)
    return matrix / matrix[0, 0]


def online_trainer(
    data: TrainingData, design: Design, settings: Settings, seed: int
) -> OnlineTrainer:
    labels, groups = data.labels, data.space.groups.values()
    costs = np.zeros((len(labels), len(labels)))
    if labels.outside:
        costs[1:, 0] = settings.margin or 0
    rules = Rules(
        data.space.group_of_attributes(),
        np.array([settings.dropout if g.dropout is None else g.dropout for g in groups]),
        settings.rate * np.array([group.rate for group in groups]),
        settings.rate,
        costs,
        _tying(labels, settings.tying),
        settings.damping,
    )
    states, transitions = _start(data)
    chain = make_chain(transitions, labels.legal)
    return OnlineTrainer(design, data.gold, states, chain, rules, seed)


def update_means(
    means: Sequence[np.ndarray], latest: Sequence[np.ndarray], epoch: int, temperature: float = 1.0
) -> None:
    """Update running means of latest / temperature in place. Epoch k counts in proportion to k."""
    share = 2 / (epoch + 1)
    for mean, now in zip(means, latest, strict=True):
        mean *= (1 - share) / share * temperature
        mean += now
        mean *= share / temperature


def online_stages(
    data: TrainingData,
    design: Design,
    settings: Settings,
    schedule: Sequence[np.ndarray],
    seed: int,
) -> Iterator[Stage]:
    """A stage is an epoch. Its weights are the mean of all so far, later ones counting more."""
    trainer = online_trainer(data, design, settings, seed)
    if data.start:  # a stored model's weights were divided by this
        trainer.weights *= settings.temperature
        trainer.chain *= settings.temperature
    mean = Weights(aligned_zeros(*trainer.weights.shape), 0 * transitions_of(trainer.chain))
    for epoch, sentences in zip(count(1), schedule):
        loss = trainer.epoch(sentences)
        update_means(
            mean, (trainer.weights, transitions_of(trainer.chain)), epoch, settings.temperature
        )
        yield Stage(mean, 1, loss)


class _Anchored:
    """The objective with its L2 penalty on the distance from `anchor`, not from zero.

    A convex objective forgets where it started, so without this a continued model would converge
    to one that knows the new data alone. |x - a|^2 = |x|^2 - 2 x.a + |a|^2.
    """

    def __init__(self, objective: Objective, anchor: np.ndarray) -> None:
        self.l1, self.scale = objective.l1, objective.scale
        self._objective, self._anchor = objective, anchor

    def longest_step(self, direction: np.ndarray) -> float:
        return self._objective.longest_step(direction)

    def __call__(self, x: np.ndarray, gradient: np.ndarray) -> float:
        loss, l2 = self._objective(x, gradient), self._objective.l2
        gradient -= 2 * l2 * self._anchor
        return loss + l2 * float((self._anchor * (self._anchor - 2 * x)).sum(dtype=np.float64))


def lbfgs_stages(
    data: TrainingData,
    design: Design,
    settings: Settings,
    schedule: Sequence[np.ndarray],
    threads: Threads,
) -> Iterator[Stage]:
    """A stage is a budget of iterations. They end early once the last subset has converged."""
    labels, start = len(data.labels), _start(data)
    design = design.without_blocks()
    usage = usage_of(design, data.gold, labels)
    objective = Objective(
        design,
        data.gold,
        usage,
        usage.seen | (start.states[:, :labels] != 0),
        data.labels.legal[:labels],
        l1=settings.l1,
        l2=settings.l2,
        threads=threads,
        legal=data.labels.legal,
    )
    x, size = objective.flatten(*start), 0
    function: Function = _Anchored(objective, x) if data.start else objective
    del start, usage
    for sentences in schedule:
        if len(sentences) != size:  # subsets only grow; the same one keeps its curvature history
            size, counted = len(sentences), 0
            objective.select(sentences)
            iterates = minimise(function, x)
            last = next(iterates)
        first_loss = last.loss
        for last in islice(iterates, settings.iterations):  # noqa: B007
            pass
        x = last.x.copy()
        yield Stage(
            Weights(*objective.unflatten(x)), last.evaluations - counted, last.loss, first_loss
        )
        counted = last.evaluations
        if size == len(schedule[-1]) and first_loss - last.loss <= _CONVERGED * last.loss:
            return
