"""Fitting a CRF to feature dicts: CRFsuite's choice of weights, objective and stopping rules."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crfner.crf.design import Design
from crfner.crf.lattice import make_chain, viterbi
from crfner.crf.lbfgs import MEMORY, minimise, norm
from crfner.crf.objective import Objective, seen_transitions
from crfner.crf.rows import padded
from crfner.crf.threads import Threads
from crfner.crf.usage import Usage, usage_of
from crfner.crf.weights import Cells, StateWeights
from crfner.crfsuite.backend import KEEP_EVERY_FEATURE, append_corpus, run_trainer
from crfner.crfsuite.weights import NamedWeights, nonzero_features
from crfner.errors import CrfnerError
from crfner.estimator.feature_dicts import AttributeIndex, encode_labels, without_zeros
from crfner.estimator.options import for_crfsuite
from crfner.estimator.training_log import TrainingLog, holdout_scores

_LARGEST_SAMPLE_WEIGHT = 1e9
_STIFFNESS = 0.15  # chosen on HarveyNER's dev set, with the training set given in five parts


class Holdout(NamedTuple):
    design: Design
    gold: np.ndarray
    labels: tuple[str, ...]
    """The training labels, then any that only the holdout has."""


@dataclass
class Examples:
    """Encoded training data. The attributes and labels of an earlier model keep their ids."""

    vocabulary: AttributeIndex
    design: Design
    gold: np.ndarray
    labels: tuple[str, ...]
    weights: np.ndarray | None
    holdout: Holdout | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, earlier: NamedWeights | None) -> "Examples":
        vocabulary = AttributeIndex(earlier.attributes if earlier else ())
        design = vocabulary.encode(X, grow=True)
        gold, labels = encode_labels(y, design, earlier.labels if earlier else ())
        if not design.tokens:
            raise CrfnerError("X has no tokens, so there is nothing to fit")
        return cls(vocabulary, design, gold, labels, _checked_weights(sample_weight, design))

    def hold_out(self, X_dev: Iterable[Any], y_dev: Iterable[Any]) -> None:
        design = self.vocabulary.encode(X_dev, "X_dev")
        self.holdout = Holdout(design, *encode_labels(y_dev, design, self.labels, "y_dev"))
        if not design.tokens:
            raise CrfnerError("X_dev has no tokens; leave X_dev and y_dev out")


def _checked_weights(sample_weight: Any, design: Design) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        weights = np.zeros((0, 0))
    if weights.shape != (design.sentences,):
        raise CrfnerError(f"sample_weight must be {design.sentences:,} numbers, one a sentence")
    valid = (weights >= 0) & (weights <= _LARGEST_SAMPLE_WEIGHT)
    if not valid.all():
        place = valid.argmin()
        raise CrfnerError(f"sample_weight[{place}] is {weights[place]}; give 0 to 1e9")
    if not weights @ np.diff(design.starts):
        raise CrfnerError("sample_weight is 0 for every sentence, so there is nothing to fit")
    return weights.astype(np.float32)


def _frequent(
    cells: np.ndarray, amounts: np.ndarray, present: np.ndarray, options: Mapping[str, Any]
) -> np.ndarray:
    """`present`, less the cells whose amounts sum to less than min_freq."""
    used, places = np.unique(cells, return_inverse=True)
    least = options.get("min_freq", 0.0)
    enough = np.full(present.size, least <= 0)
    enough[used] = np.bincount(places, amounts, len(used)) >= least
    return present & enough.reshape(present.shape)


def _chosen_states(examples: Examples, usage: Usage, options: Mapping[str, Any]) -> np.ndarray:
    """The (attribute, label) pairs that get a weight. A value of 0 counts as seeing a pair."""
    design, weights = examples.design, examples.weights
    values = np.ones(len(design.ids)) if design.values is None else design.values
    every = options.get("all_possible_states", False)
    seen = usage.seen.mask()
    states = np.broadcast_to(usage.uses[:, None] > 0, seen.shape) if every else seen
    in_vectors = examples.vocabulary.in_vectors()
    if options.get("min_freq", 0) <= 0 and weights is None and values.min(initial=0) >= 0:
        return states | in_vectors[:, None]
    entries = np.diff(design.offsets)
    emphasis = np.repeat(_token_weights(examples), entries)
    counted = (emphasis > 0) & ~in_vectors[design.ids]
    cells = np.repeat(examples.gold, entries)[counted]
    cells = cells + design.ids[counted].astype(np.int64) * len(examples.labels)
    if not every:
        states = np.zeros(seen.shape, bool)
        states.flat[cells] = True
    # A vector's components are signed, so their sums say nothing of how often it is seen.
    return _frequent(cells, (values * emphasis)[counted], states, options) | in_vectors[:, None]


def _token_weights(examples: Examples) -> np.ndarray:
    if examples.weights is None:
        return np.ones(examples.design.tokens, np.float32)
    return np.repeat(examples.weights, np.diff(examples.design.starts))


def _chosen_transitions(examples: Examples, options: Mapping[str, Any]) -> np.ndarray:
    labels, gold = len(examples.labels), examples.gold
    emphasis = np.append(_token_weights(examples), 0)
    emphasis[examples.design.starts] = 0  # no move leads into a sentence's first token
    sums = np.bincount(gold[:-1] * labels + gold[1:], emphasis[1:-1], labels * labels)
    present = (sums > 0) | options.get("all_possible_transitions", False)
    return (present & (sums >= options.get("min_freq", 0.0))).reshape(labels, labels)


def _widened(model: NamedWeights, attributes: int, labels: int) -> tuple[np.ndarray, np.ndarray]:
    """The model's matrices, with zeros for the attributes and labels that have come since."""
    states, transitions = model.matrices()
    known = len(model.labels)
    more = labels - known
    states = np.pad(states[:, :known], ((0, attributes - len(states)), (0, more)))
    return states, np.pad(transitions, (0, more))


class _Problem(NamedTuple):
    objective: Objective
    start: np.ndarray
    weight_count: int
    evidence: tuple[np.ndarray, np.ndarray]


def _problem(
    examples: Examples,
    options: Mapping[str, Any],
    earlier: NamedWeights | None,
    anchored: bool,
    threads: Threads,
) -> _Problem:
    gold, labels = examples.gold, len(examples.labels)
    states = _chosen_states(examples, usage_of(examples.design, gold, labels), options)
    transitions = _chosen_transitions(examples, options)
    before = _widened(earlier, *states.shape) if earlier else None
    if before:
        states, transitions = states | (before[0] != 0), transitions | (before[1] != 0)
    design = examples.design = without_zeros(examples.design)
    usage = usage_of(design, gold, labels)
    objective = Objective(
        design,
        gold,
        usage,
        Cells.of(states),
        transitions,
        l1=options.get("c1", 0.0),
        l2=options.get("c2", 1.0),
        threads=threads,
        sentence_weights=examples.weights,
    )
    start = np.zeros(objective.size, np.float32)
    if before:
        start = objective.flatten(StateWeights.whole(padded(before[0], labels), labels), before[1])

    # Earlier data resist a change of weight as their loss curves, which is roughly as the mean
    # squared value times the root of the uses. Evidence is that squared, so that it adds up.
    evidence = (
        usage.squares**2 / np.maximum(usage.uses, 1),
        seen_transitions(design.starts, gold, labels).astype(float),
    )
    if anchored and earlier:
        by_attribute, by_move = (np.zeros_like(part) for part in evidence)
        if earlier.evidence:
            known = len(earlier.labels)
            by_attribute[: len(earlier.attributes)], by_move[:known, :known] = earlier.evidence
        everywhere = objective.layout.spread(np.sqrt(by_attribute))
        stiffness = _STIFFNESS * objective.flatten(everywhere, np.sqrt(by_move))
        start = objective.anchor(start, stiffness, l1_on_change=True)
        evidence = evidence[0] + by_attribute, evidence[1] + by_move
    return _Problem(objective, start, int(states.sum() + transitions.sum()), evidence)


def _has_converged(
    losses: list[float], step: Mapping[str, Any], options: Mapping[str, Any]
) -> bool:
    if step["num"] == (options.get("max_iterations") or -1):
        return True
    if step["error_norm"] <= options.get("epsilon", 1e-5) * max(1.0, step["feature_norm"]):
        return True
    period, delta = options.get("period", 10), options.get("delta", 1e-5)
    return 0 < period < len(losses) and losses[-1 - period] - losses[-1] < delta * losses[-1]


def fit_native(
    examples: Examples,
    options: Mapping[str, Any],
    earlier: NamedWeights | None,
    *,
    anchored: bool,
    jobs: int | None,
    report: Callable[[str], object] | None,
) -> tuple[NamedWeights, TrainingLog]:
    """Start from `earlier`, if any. If `anchored`, penalise the change from it, not the weights."""
    began = time.perf_counter()
    threads = Threads(jobs)
    objective, start, count, evidence = _problem(examples, options, earlier, anchored, threads)
    log = TrainingLog(count, time.perf_counter() - began)
    free, losses, evaluations = objective.scale > 0, [], 1
    began = latest = time.perf_counter()
    memory, trials = options.get("num_memories", MEMORY), options.get("max_linesearch", 20)
    for number, iterate in enumerate(minimise(objective, start, memory, trials)):
        x = iterate.x if objective.origin is None else iterate.x + objective.origin
        losses.append(iterate.loss)
        if not number:
            continue
        step = {
            "num": number,
            "loss": iterate.loss,
            "feature_norm": norm(x),
            "error_norm": norm(iterate.descent * free),
            "active_features": int(np.count_nonzero(x != 0)),
            "linesearch_trials": iterate.evaluations - evaluations,
            "scores": {},
        }
        if examples.holdout:
            design, gold, labels = examples.holdout
            states, transitions = objective.unflatten(x)
            predicted = viterbi(design.scores(states), design.starts, make_chain(transitions))
            step |= holdout_scores(gold, predicted, design.starts, labels)
        evaluations, now = iterate.evaluations, time.perf_counter()
        step["time"], latest = now - latest, now
        line = log.add(step)
        if report:
            report(line)
        if _has_converged(losses, step, options):
            break
    log.training_seconds = time.perf_counter() - began
    states, transitions = objective.unflatten(x)
    active, features = nonzero_features(states.rows(), transitions)
    names = examples.vocabulary.names(active)
    return NamedWeights(examples.labels, names, features, (evidence[0][active], evidence[1])), log


def fit_with_crfsuite(
    examples: Examples, algorithm: str, options: Mapping[str, Any], trainer_cls: Any, verbose: bool
) -> tuple[NamedWeights, Any]:
    if trainer_cls is None:
        from sklearn_crfsuite.trainer import LinePerIterationTrainer

        trainer_cls = LinePerIterationTrainer
    if examples.vocabulary.in_vectors().any():
        options = {"min_freq": KEEP_EVERY_FEATURE, **options}
    trainer = trainer_cls(algorithm=algorithm, params=for_crfsuite(options), verbose=verbose)
    labels = examples.holdout.labels if examples.holdout else examples.labels
    # Labels keep their names, which the log shows, unless CRFsuite would cut or garble one.
    aliases = [name if name.isprintable() else f"\t{k}" for k, name in enumerate(labels)]
    append_corpus(trainer, examples.design, examples.gold, aliases)
    if examples.holdout:
        append_corpus(trainer, examples.holdout.design, examples.holdout.gold, aliases, group=1)
    model = run_trainer(trainer, holdout=1 if examples.holdout else -1)
    label_of = dict(zip(aliases, labels, strict=True))
    named = replace(
        model,
        labels=tuple(label_of[alias] for alias in model.labels),
        attributes=examples.vocabulary.names(np.array(list(map(int, model.attributes)))),
    )
    return named, trainer.logparser
