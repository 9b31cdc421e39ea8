"""Each trainer as a series of stages, every one starting from the weights that the last left."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from crfner.crf.design import Design
from crfner.crf.lattice import make_chain, transitions_of
from crfner.crf.lbfgs import minimise
from crfner.crf.objective import Objective
from crfner.crf.online import OnlineTrainer, Rules, starting_weights, update_mean
from crfner.crf.rows import aligned_zeros
from crfner.crf.threads import Threads
from crfner.crf.usage import usage_of
from crfner.crf.weights import StateWeights
from crfner.model.tasks import Task
from crfner.training.data import TrainingData, Weights
from crfner.training.gold import refuse_incomplete
from crfner.training.settings import Settings

_CONVERGED = 1e-6  # the share of the loss that a stage must remove for another to be worth it
# Added to l2 where only some of a continued model's types are labelled. Those compete with the
# fixed ones, and would outgrow them on the few new sentences.
_STIFFNESS = 3.0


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
        return *self.weights.arrays, *self.companions


Plan = Sequence[np.ndarray]
"""The sentences that each stage trains on."""
Trainer = Callable[[TrainingData, Settings, Plan, int], Iterator[Stage]]
"""The last argument is the seed. Each call starts afresh."""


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
        # An inner chain has attributes beyond the space's. They learn as its first group does.
        np.pad(data.space.group_of_attributes(), (0, design.attributes - data.space.attributes)),
        np.array([settings.dropout if g.dropout is None else g.dropout for g in groups]),
        settings.rate * np.array([group.rate for group in groups]),
        settings.rate,
        task.misses() * float(settings.margin or 0),
        _tying(task, settings.tying),
        settings.damping,
        data.frozen,
        np.array([group.reads_document for group in groups]),
    )
    # A rare attribute has weights for the types that it is seen with, and for being in no span.
    related = np.equal.outer(task.type_of, task.type_of) | (task.type_of < 0)
    earlier, transitions = data.start or (None, np.zeros(related.shape))
    vectors = [block.rows for block in data.space.blocks() if block.is_vector]
    states = starting_weights(design, data.gold, related, vectors, earlier, data.sets)
    chain = make_chain(transitions, task.legal)
    return OnlineTrainer(design, data.gold, states, chain, rules, seed, data.sets)


class MeanWeights:
    """The mean of a trainer's weights after each epoch, later ones counting more."""

    def __init__(self, trainer: OnlineTrainer, temperature: float) -> None:
        self.weights = Weights(trainer.weights.layout.zeros(), 0 * transitions_of(trainer.chain))
        self._trainer, self._temperature, self._epochs = trainer, temperature, 0

    def end_epoch(self) -> None:
        self._epochs += 1
        latest = self._trainer.weights.values, transitions_of(self._trainer.chain)
        for mean, now in zip(self.weights.arrays, latest, strict=True):
            update_mean(mean, now, self._epochs, self._temperature)


def averaged_epochs(trainer: OnlineTrainer, settings: Settings, plan: Plan) -> Iterator[Stage]:
    """A stage is an epoch. Its weights are the mean of all so far."""
    mean = MeanWeights(trainer, settings.temperature)
    for sentences in plan:
        loss = trainer.epoch(sentences)
        mean.end_epoch()
        yield Stage(mean.weights, 1, loss)


def _online_stages(
    data: TrainingData, settings: Settings, plan: Plan, seed: int
) -> Iterator[Stage]:
    trainer = online_trainer(data, data.train.design, settings, seed)
    if data.start:  # a stored model's weights were divided by this
        trainer.weights.values[:] *= settings.temperature
        trainer.chain *= settings.temperature
    return averaged_epochs(trainer, settings, plan)


def _lbfgs_stages(
    data: TrainingData, settings: Settings, plan: Plan, threads: Threads
) -> Iterator[Stage]:
    """A stage is a budget of iterations. They end early once the last subset has converged."""
    labels, start = len(data.task), data.start
    design = data.train.design.without_blocks()
    usage = usage_of(design, data.gold, labels, sets=data.sets)
    objective = Objective(
        design,
        data.gold,
        usage,
        usage.seen.union(start.states.nonzero()[0]) if start else usage.seen,
        data.task.legal[:labels],
        l1=settings.l1,
        l2=settings.l2,
        threads=threads,
        legal=data.task.legal,
        sets=data.sets,
    )
    x, size = aligned_zeros(objective.size), 0
    if (frozen := data.frozen) is not None:
        objective.freeze(frozen)
    if start:
        stiffness = 0.0 if frozen is None else _STIFFNESS
        x = objective.anchor(objective.flatten(*start), stiffness, l1_on_change=False)
    del usage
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
    threads = Threads(jobs)
    if settings.algorithm == "lbfgs":
        yield from _lbfgs_stages(data, settings, plan, threads)
    else:
        yield from _online_stages(data, settings, plan, seed)


def crfsuite_stages(
    data: TrainingData, settings: Settings, plan: Plan, seed: int
) -> Iterator[Stage]:
    """CRFsuite takes no starting weights, so all its iterations are one stage on the whole set."""
    from crfner.crfsuite.backend import train_with_crfsuite

    refuse_incomplete(data.train.split.given, "CRFsuite")
    rows, transitions = train_with_crfsuite(
        data.train.design.without_blocks(),
        data.gold,
        len(data.task),
        l1=settings.l1,
        l2=settings.l2,
        iterations=len(plan) * settings.iterations,
    )
    yield Stage(Weights(StateWeights.whole(rows, len(data.task)), transitions), 0, math.nan)
