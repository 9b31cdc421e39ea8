"""Each trainer as a series of stages, every one starting from the weights that the last left."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from crfner.crf.design import Design
from crfner.crf.lattice import make_chain, transitions_of
from crfner.crf.lbfgs import minimise
from crfner.crf.objective import Objective, usage_of
from crfner.crf.online import OnlineTrainer, Rules
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.crf.threads import Threads
from crfner.model.tasks import Task
from crfner.training.data import TrainingData, Weights
from crfner.training.settings import Settings

_CONVERGED = 1e-6  # the share of the loss that a stage must remove for another to be worth it


class Stage(NamedTuple):
    """Its arrays are valid until the next stage is asked for."""

    weights: Weights
    passes: int
    """Over the stage's sentences."""
    loss: float
    first_loss: float | None = None
    companions: tuple[np.ndarray, ...] = ()
    """Whatever else was learnt along with the weights, and must be kept with them."""

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return *self.weights, *self.companions


Plan = Sequence[np.ndarray]
"""The sentences that each stage trains on."""
Trainer = Callable[[TrainingData, Settings, Plan, int], Iterator[Stage]]
"""The last argument is the seed. Each call starts afresh."""


def _start(data: TrainingData) -> Weights:
    labels = len(data.task)
    states = aligned_zeros(data.train.design.attributes, stride_for(labels))
    return data.start or Weights(states, np.zeros((labels, labels), np.float32))


def _tying(task: Task, strength: float) -> np.ndarray:
    """As if each weight were the sum of its own and one for each family that its label is in.

    Gradient descent on those parts moves their sum by this matrix times its gradient. Evidence for
    B-ROAD then also speaks a little for S-ROAD, and for B-RIVER.
    """
    alike = [np.equal.outer(family, family) for family in task.families()]
    matrix = np.eye(len(task)) + strength * np.mean(alike, axis=0)
    return matrix / matrix[0, 0]


def online_trainer(
    data: TrainingData, design: Design, settings: Settings, seed: int
) -> OnlineTrainer:
    task, groups = data.task, data.space.groups.values()
    rules = Rules(
        data.space.group_of_attributes(),
        np.array([settings.dropout if g.dropout is None else g.dropout for g in groups]),
        settings.rate * np.array([group.rate for group in groups]),
        settings.rate,
        task.misses() * float(settings.margin or 0),
        _tying(task, settings.tying),
        settings.damping,
    )
    states, transitions = _start(data)
    chain = make_chain(transitions, task.legal)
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


def _online_stages(
    data: TrainingData, settings: Settings, plan: Plan, seed: int
) -> Iterator[Stage]:
    """A stage is an epoch. Its weights are the mean of all so far, later ones counting more."""
    trainer = online_trainer(data, data.train.design, settings, seed)
    if data.start:  # a stored model's weights were divided by this
        trainer.weights *= settings.temperature
        trainer.chain *= settings.temperature
    mean = Weights(aligned_zeros(*trainer.weights.shape), 0 * transitions_of(trainer.chain))
    for epoch, sentences in enumerate(plan, 1):
        loss = trainer.epoch(sentences)
        update_means(
            mean, (trainer.weights, transitions_of(trainer.chain)), epoch, settings.temperature
        )
        yield Stage(mean, 1, loss)


def _lbfgs_stages(
    data: TrainingData, settings: Settings, plan: Plan, threads: Threads
) -> Iterator[Stage]:
    """A stage is a budget of iterations. They end early once the last subset has converged."""
    labels, start = len(data.task), _start(data)
    design = data.train.design.without_blocks()
    usage = usage_of(design, data.gold, labels)
    objective = Objective(
        design,
        data.gold,
        usage,
        usage.seen | (start.states[:, :labels] != 0),
        data.task.legal[:labels],
        l1=settings.l1,
        l2=settings.l2,
        threads=threads,
        legal=data.task.legal,
    )
    x, size = objective.flatten(*start), 0
    if data.start:
        x = objective.anchor(x, l1_on_change=False)
    del start, usage
    for sentences in plan:
        if len(sentences) != size:  # subsets only grow; the same one keeps its curvature history
            size, counted = len(sentences), 0
            objective.select(sentences)
            iterates = minimise(objective, x)
            last = next(iterates)
        first_loss = last.loss
        for last in islice(iterates, settings.iterations):  # noqa: B007
            pass
        x = last.x.copy()
        yield Stage(
            Weights(*objective.unflatten(x)), last.evaluations - counted, last.loss, first_loss
        )
        counted = last.evaluations
        if size == len(plan[-1]) and first_loss - last.loss <= _CONVERGED * last.loss:
            return


def native_stages(
    data: TrainingData, settings: Settings, plan: Plan, seed: int, jobs: int | None
) -> Iterator[Stage]:
    with Threads(jobs) as threads:
        if settings.algorithm == "lbfgs":
            yield from _lbfgs_stages(data, settings, plan, threads)
        else:
            yield from _online_stages(data, settings, plan, seed)


def crfsuite_stages(
    data: TrainingData, settings: Settings, plan: Plan, seed: int
) -> Iterator[Stage]:
    """CRFsuite takes no starting weights, so all its iterations are one stage on the whole set."""
    from crfner.crfsuite.backend import train_with_crfsuite

    weights = train_with_crfsuite(
        data.train.design.without_blocks(),
        data.gold,
        len(data.task),
        l1=settings.l1,
        l2=settings.l2,
        iterations=len(plan) * settings.iterations,
    )
    yield Stage(Weights(*weights), 0, math.nan)
