"""Fitting weights to a data corpus: adapting the settings, and stopping early."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crfner.crf.design import Design
from crfner.crf.rows import aligned_zeros
from crfner.crf.threads import Threads
from crfner.errors import CrfnerError
from crfner.training.curriculum import Curriculum, schedule
from crfner.training.data import EncodedCorpus, TrainingData, Weights
from crfner.training.settings import Settings
from crfner.training.stages import Stage, lbfgs_stages, online_stages
from crfner.training.thresholds import HeldOut

Progress = Callable[[int, int, str], None]
BACKENDS = ("native", "crfsuite")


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
    """Of the finished weights, at their threshold."""

    @property
    def threshold(self) -> float:
        return self.settings.threshold or 0.0


def adapted(settings: Settings, data: TrainingData) -> Settings:
    """Choose what the settings leave open, from the training corpus alone."""
    gold, chosen = data.gold, {}
    if settings.epochs is None:
        # A large corpus converges in fewer passes.
        passes = round(min(50, max(12, 30 * (80_000 / len(gold)) ** 0.3)))
        chosen["epochs"] = passes if settings.algorithm == "adagrad" else 40
    if settings.margin is None:
        # The rarer entities are, the more a model loses by playing safe. Dense labels need no push.
        outside = np.count_nonzero(gold == 0) if data.labels.outside else 0
        odds = (outside + 1) / (len(gold) - outside + 1)
        chosen["margin"] = round(min(1.0, max(0.0, 0.35 * math.log(odds))), 2)
    if not data.labels.outside:
        chosen["threshold"] = 0.0
    elif settings.threshold is None and data.start_threshold is not None:
        chosen["threshold"] = data.start_threshold
    elif settings.threshold is None:
        # The best threshold is about half the F1 to come. That falls as more mentions are new, and
        # the share of mentions seen just once estimates how many will be (Good and Turing).
        mentions = Counter(s.mention(span) for s in data.train.sentences for span in s.spans)
        new_share = list(mentions.values()).count(1) / max(1, mentions.total())
        chosen["threshold"] = round(0.34 - 0.26 * new_share, 2)
    return settings.updated(chosen)


def _crfsuite_stages(data: TrainingData, design: Design, settings: Settings) -> Iterator[Stage]:
    from crfner.crfsuite.backend import train_with_crfsuite

    weights = train_with_crfsuite(
        design.without_blocks(),
        data.gold,
        len(data.labels),
        l1=settings.l1,
        l2=settings.l2,
        iterations=(settings.epochs or 1) * settings.iterations,
    )
    yield Stage(Weights(*weights), 0, math.nan)


def fit(
    data: TrainingData,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    curriculum: Curriculum | None = None,
    groups: Collection[str] | None = None,
    backend: str = "native",
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> FitResult:
    """Train, on the named `groups` alone if any are given, and keep the stage best on dev."""
    settings = settings or data.settings
    if backend == "crfsuite":
        settings = replace(settings, algorithm="lbfgs")
    dev = HeldOut(data.dev, data.labels) if data.dev else None
    tunes = settings.threshold is None and data.labels.outside and settings.patience > 0
    settings = adapted(settings, data)
    design = data.train.design
    if groups is not None:
        wanted = np.array([name in groups for name in data.space.groups])
        design = design.keeping(wanted[data.space.group_of_attributes()])
    plan = schedule(data.train.sentences, curriculum, settings.epochs or 1, seed)
    with Threads(jobs) as threads:

        def stages_of(plan: list[np.ndarray], settings: Settings) -> Iterator[Stage]:
            if backend == "crfsuite":
                return _crfsuite_stages(data, design, settings)
            if settings.algorithm == "lbfgs":
                return lbfgs_stages(data, design, settings, plan, threads)
            return online_stages(data, design, settings, plan, seed)

        if tunes and dev is None and data.start is None and backend == "native":
            settings = _piloted(stages_of, data, design, settings)
        fitted = _best_of(stages_of(plan, settings), plan, data, dev, settings, progress)
    finish(fitted.weights, data, settings)
    if dev is None:
        return fitted
    if tunes:
        settings = replace(
            settings, threshold=dev.better_threshold(fitted.weights, fitted.threshold)
        )
        fitted = replace(fitted, settings=settings)
    return replace(fitted, dev_f1=dev.f1(fitted.weights, fitted.threshold))


def _piloted(
    stages_of: Callable[[list[np.ndarray], Settings], Iterator[Stage]],
    data: TrainingData,
    design: Design,
    settings: Settings,
) -> Settings:
    """Without a dev set, check the threshold on the corpus's last fifth, after a short run on the
    rest. The guess from counts is far too low where new mentions are easy to recognise."""
    cut = design.sentences * 4 // 5
    if not cut:
        return settings
    plan = [np.arange(cut)] * math.ceil((settings.epochs or 1) / 3)
    (last,) = deque(stages_of(plan, settings), maxlen=1)
    rest = EncodedCorpus(data.train.sentences[cut:], design.from_sentence(cut))
    threshold = HeldOut(rest, data.labels).better_threshold(last.weights, settings.threshold or 0)
    return replace(settings, threshold=threshold)


def finish(weights: Weights, data: TrainingData, settings: Settings) -> None:
    """Refuse weights that diverged, and prune the others in place."""
    states = weights.states
    if not (np.isfinite(states.sum()) and np.isfinite(weights.transitions).all()):
        raise CrfnerError("training diverged; lower the rate, or scale numeric features down")
    if settings.algorithm == "adagrad":
        sparse = np.ones(len(states), bool)
        for block in data.space.blocks():
            sparse[block.rows] = not block.is_vector
        states[(states < settings.pruning) & (states > -settings.pruning) & sparse[:, None]] = 0


def _best_of(
    stages: Iterator[Stage],
    plan: list[np.ndarray],
    data: TrainingData,
    dev: HeldOut | None,
    settings: Settings,
    progress: Progress | None,
) -> FitResult:
    lengths = np.diff(data.train.design.starts)
    # Patience runs only on the full set: a curriculum is not cut short before it gets there.
    full_from = 1 + sum(len(subset) < len(plan[-1]) for subset in plan)
    history: list[dict[str, Any]] = []
    best: Weights | None = None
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
            progress(number, len(plan), f"dev F1 {100 * record['dev_f1']:.2f}" if dev else "")
        if not dev or not settings.patience:
            best, kept = stage.weights, number
            continue
        if record["dev_f1"] > best_f1:
            improved = number
        if record["dev_f1"] >= best_f1:  # of equals, the longer trained
            states = best.states if best else aligned_zeros(*stage.weights.states.shape)
            states[:] = stage.weights.states
            best, kept = Weights(states, stage.weights.transitions.copy()), number
            best_f1 = record["dev_f1"]
        if number - max(improved, full_from) >= settings.patience:
            break
    assert best is not None
    return FitResult(best, settings, history, kept)
