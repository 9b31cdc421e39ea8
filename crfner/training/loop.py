"""The one training loop: it runs any trainer's stages, keeps the best, and sets the threshold."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from crfner.corpus.parts import Units
from crfner.crf.gold import NoPathError
from crfner.errors import CrfnerError, error_at
from crfner.features.feature_set import DOCUMENT_GROUP
from crfner.model.inner import InnerChain
from crfner.training.curriculum import Curriculum, schedule
from crfner.training.data import TrainingData, Weights
from crfner.training.nested import InnerData
from crfner.training.settings import Settings
from crfner.training.stages import Plan, Stage, Trainer, crfsuite_stages, native_stages
from crfner.training.thresholds import HeldOut
from crfner.training.twins import USUAL_SHARE

Progress = Callable[[int, int, str], None]
_INNER_STAGES = 15
_PRUNED_AT_ONCE = 2**16  # so that the temporary arrays stay in the cache


@dataclass(frozen=True, eq=False)
class FitResult:
    weights: Weights
    settings: Settings
    """With nothing left unset."""
    stages: list[dict[str, Any]]
    """Each has "sentences", "loss", "work" (passes over the whole corpus so far) and "dev_f1"."""
    kept_stage: int
    """Counting from 1."""
    dev_f1: float | None = None
    """Of the finished weights, at their threshold. Those of `stages` lack the inner chain."""
    inner: InnerChain | None = None

    @property
    def threshold(self) -> float:
        return self.settings.threshold or 0.0


def adapted(settings: Settings, data: TrainingData) -> Settings:
    """Choose what the settings leave open, from the training corpus alone."""
    task, chosen = data.task, dict[str, Any]()
    if settings.epochs is None:
        # A large corpus converges in fewer passes.
        passes = round(min(50, max(12, 30 * (80_000 / len(data.gold)) ** 0.3)))
        if data.frozen is not None:  # what more passes add is fitted to the few new sentences
            passes //= 3
        chosen["epochs"] = passes if settings.algorithm == "adagrad" else 40
    if data.twins is None or settings.caseless is None:
        chosen["caseless"] = USUAL_SHARE if data.twins else 0.0
    chosen["votes"] = data.votes(settings)
    if settings.margin is None:
        chosen["margin"] = task.usual_margin(data.gold, data.sets)
    if "threshold" in task.idle_settings:
        chosen["threshold"] = 0.0
    elif settings.threshold is None and data.start_threshold is not None:
        chosen["threshold"] = data.start_threshold
    elif settings.threshold is None:
        chosen["threshold"] = task.usual_threshold(data.train.sentences)
    return settings.updated(chosen)


def plan_with_twins(plan: Plan, data: TrainingData, settings: Settings) -> Plan:
    if data.twins is None:
        return plan
    return data.twins.mixed_into(plan, settings.caseless or 0.0, settings.algorithm == "lbfgs")


def fit(
    data: TrainingData,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    curriculum: Curriculum | None = None,
    groups: Collection[str] | None = None,
    trainer: Trainer | None = None,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> FitResult:
    """Train, on the named `groups` alone if any are given, and keep the stage best on dev.

    Where entities nest, the inner chain is trained next. It follows no curriculum.
    """
    settings = settings or data.settings
    if DOCUMENT_GROUP in data.space.groups and data.space.reads_document:
        if groups is not None and DOCUMENT_GROUP not in groups:
            settings = replace(settings, votes=0.0)
        elif settings.algorithm == "lbfgs":  # it would lean on the group, and fail lone sentences
            groups = set(groups or data.space.groups) - {DOCUMENT_GROUP}
    data, native = (
        data if groups is None else data.keeping(groups),
        partial(native_stages, jobs=jobs),
    )
    result = _fit_chain(data, settings, seed, curriculum, trainer or native, progress)
    inner = data.start_inner
    if nested := InnerData.of(data, result.weights):
        epochs = min(_INNER_STAGES, result.settings.epochs or 1)
        own = replace(result.settings, epochs=epochs, patience=0, margin=0.0)
        trainer = trainer if trainer is crfsuite_stages else native
        if progress:
            progress(0, 0, "Learning the entities within entities.")
        trained = _fit_chain(nested.data, own, seed, None, trainer, None).weights
        inner = nested.chain(trained, result.weights)
        prune(Weights(inner.weights, inner.transitions), data, own)
    if inner and data.dev:
        counts = data.counts(data.dev, result.weights, result.threshold, inner, result.settings)
        result = replace(result, dev_f1=counts.micro.f1)
    return replace(result, inner=inner)


def _fit_chain(
    data: TrainingData,
    asked: Settings,
    seed: int,
    curriculum: Curriculum | None,
    trainer: Trainer,
    progress: Progress | None,
) -> FitResult:
    dev = HeldOut(data.dev, data.task, data.votes(asked)) if data.dev else None
    settings = adapted(asked, data)
    tunes = (
        asked.threshold is None and asked.patience and "threshold" not in data.task.idle_settings
    )
    plan = schedule(data.train.sentences, curriculum, settings.epochs or 1, seed)
    try:
        # A continued model has its threshold already, and CRFsuite cannot make a short run.
        if tunes and dev is None and data.start is None and trainer is not crfsuite_stages:
            settings = replace(settings, threshold=_pilot_threshold(trainer, data, settings, seed))
        stages = trainer(data.with_twins(), settings, plan_with_twins(plan, data, settings), seed)
        result = _best_of(stages, plan, data, dev, settings, progress)
    except MemoryError as error:
        raise _memory_error(error, data, settings) from error
    except NoPathError as error:
        if not (piece := data.train.sentences[error.sentence]).source:
            raise
        raise error_at(piece.source, piece.line or None, error.cause) from error
    prune(result.weights, data, settings)
    if dev is None:
        return result
    if tunes:
        threshold = dev.better_threshold(result.weights, result.threshold)
        result = replace(result, settings=replace(settings, threshold=threshold))
    return replace(result, dev_f1=dev.f1(result.weights, result.threshold))


def _memory_error(error: MemoryError, data: TrainingData, settings: Settings) -> CrfnerError:
    types = len(data.task.types)
    remedies = ["merge or drop some types"] * (types > 1) + ["use less data or fewer features"]
    if settings.algorithm == "lbfgs":
        remedies.append("use algorithm=adagrad, which needs less")
    cause = f" with {types:,} types, as memory grows with their number" * (types > 1)
    detail = f": {error}" if str(error) else ""
    return CrfnerError(f"not enough memory to train{cause}{detail}; {', or '.join(remedies)}")


def _pilot_threshold(trainer: Trainer, data: TrainingData, settings: Settings, seed: int) -> float:
    """Without a dev set, check the threshold on the corpus's last fifth, after a short run on the
    rest. The guess from counts is far too low where new mentions are easy to recognise."""
    design, guess = data.train.design, settings.threshold or 0.0
    cut = Units.of(data.train.split.pieces).edge_near(design.sentences * 4 // 5)
    if not cut:
        return guess
    plan = [np.arange(cut)] * math.ceil((settings.epochs or 1) / 3)
    stages = trainer(data.with_twins(), settings, plan_with_twins(plan, data, settings), seed)
    (last,) = deque(stages, maxlen=1)
    rest = data.train.part(cut, design.sentences)
    return HeldOut(rest, data.task, data.votes(settings)).better_threshold(last.weights, guess)


def prune(weights: Weights, data: TrainingData, settings: Settings) -> None:
    """Refuse weights that diverged, and drop the smallest of the others in place."""
    states = weights.states
    if not (np.isfinite(states.values.sum()) and np.isfinite(weights.transitions).all()):
        raise CrfnerError("training diverged; lower the rate, or scale numeric features down")
    if settings.algorithm == "adagrad":
        vectors = [states.view(block.rows) for block in data.space.blocks() if block.is_vector]
        unpruned = [rows.copy() for rows in vectors]
        for values in np.array_split(states.values, 1 + len(states.values) // _PRUNED_AT_ONCE):
            values *= np.abs(values) >= settings.pruning
        _copy(unpruned, vectors)
        if data.twins and settings.pruning and data.start is None:
            states.clear(~data.twins.worth_keeping())


def _copy(sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source


def _best_of(
    stages: Iterator[Stage],
    plan: Plan,
    data: TrainingData,
    dev: HeldOut | None,
    settings: Settings,
    progress: Progress | None,
) -> FitResult:
    """Run the stages, and leave the trainer's arrays as they were after the best one."""
    lengths = np.diff(data.train.design.starts)
    # Patience runs only on the full set: a curriculum is not cut short before it gets there.
    full_from = 1 + sum(len(subset) < len(plan[-1]) for subset in plan)
    history: list[dict[str, Any]] = []
    best: tuple[np.ndarray, ...] = ()
    best_f1, kept, improved, work = -1.0, 0, 0, 0.0
    for number, (subset, stage) in enumerate(zip(plan, stages, strict=False), 1):
        work += stage.passes * int(lengths[subset].sum()) / len(data.gold)
        record = {"sentences": len(subset), "work": work}
        losses = {"loss": stage.loss, "first_loss": stage.first_loss}
        record |= {k: v for k, v in losses.items() if v is not None and math.isfinite(v)}
        history.append(record)
        if dev:
            record["dev_f1"] = dev.f1(stage.weights, settings.threshold or 0.0)
        if progress:
            status = f"dev {data.task.measure} {100 * record['dev_f1']:.2f}" if dev else ""
            progress(number, len(plan), status)
        if not dev or not settings.patience:
            kept = number
            continue
        if record["dev_f1"] > best_f1:
            improved = number
        if record["dev_f1"] >= best_f1:  # of equals, the longer trained
            best = best or tuple(map(np.empty_like, stage.arrays))
            _copy(stage.arrays, best)
            best_f1, kept = record["dev_f1"], number
        if number - max(improved, full_from) >= settings.patience:
            break
    if best:
        _copy(best, stage.arrays)
    return FitResult(stage.weights, settings, history, kept)
