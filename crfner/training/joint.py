"""Training a tagger and a segmenter together, on lambda L_seg + L_ner (Peng and Dredze, 2016).

The result is an ordinary tagger. Its embedding holds the tuned vectors, and its segmenter is one
of its resources.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.rows import aligned_zeros
from crfner.errors import CrfnerError
from crfner.features.batch import code_points
from crfner.features.feature_set import FeatureSet, GroupSpec
from crfner.features.templates import Template
from crfner.features.word_resources import EmbeddingViews
from crfner.files import StrPath
from crfner.model.labels import END
from crfner.model.segmenter import Segmenter, SegmenterViews
from crfner.model.tagger import Tagger
from crfner.resources.embedding import Embedding
from crfner.resources.vectors import Vectors
from crfner.training.data import EncodedCorpus, TrainingData, Weights
from crfner.training.loop import FitResult, Progress, adapted, finish
from crfner.training.pipeline import assemble, choose_features, encode_corpora, task_of
from crfner.training.settings import Settings
from crfner.training.shared_embeddings import (
    SHARED,
    Head,
    SharedTable,
    reading,
    shared_block,
    starting_vectors,
    window_rows,
)
from crfner.training.sources import Notify, available
from crfner.training.stages import update_means
from crfner.training.thresholds import HeldOut

MODES = ("joint", "alternating", "pre-train")
_MESSAGES_PER_STEP = 32
_CLAUSES_PER_MESSAGE = 10  # the paper's epoch has 13,500 clauses to 1,350 messages
_CLAUSE_ENDS = code_points("，。！？；：,!?;")
_WINDOW = (Template.parse(f"{SHARED}.vector @ -2..2"),)
_ENTITY_WINDOW = GroupSpec(_WINDOW, rate=2.0, dropout=0.3)
_WORD_WINDOW = GroupSpec(_WINDOW, rate=2.0, dropout=0.0)
_NOTHING_BUT_VECTORS = FeatureSet(
    "joint",
    {"bias": GroupSpec((Template.parse("bias"),))},
    training={"rate": 0.1, "dropout": 0.0, "tying": 1.0, "damping": 1.0, "temperature": 1.0},
)
_SEGMENTER = "joint segmenter"  # not an identifier, so no feature set can have taken it


@dataclass(frozen=True)
class JointSettings:
    mode: str = "joint"
    weight: float = 1.0
    """Lambda. At 0 nothing is learnt from the segmented text, and no segmenter is made."""
    table_rate: float = 0.1
    """The shared table's step size; 0 keeps the pretrained vectors."""

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise CrfnerError(f"the mode must be one of {', '.join(MODES)}, not {self.mode!r}")
        for name, value in (("lambda", self.weight), ("the table's rate", self.table_rate)):
            if not (value == 0 or 1e-9 <= value <= 1e9):
                raise CrfnerError(f"{name} must be 0, or from 1e-9 to 1e9, not {value}")


class Task(NamedTuple):
    prepared: TrainingData
    rows: np.ndarray
    """Of the table, as `window_rows` gives them."""


class JointData(NamedTuple):
    vectors: Vectors
    entities: Task
    words: Task


class Learnt(NamedTuple):
    prepared: TrainingData
    """Its space holds the tuned vectors."""
    fitted: FitResult


def _sharing(features: FeatureSet, source: StrPath, window: GroupSpec) -> FeatureSet:
    features, name = features.with_resource(SHARED, "embedding", source)
    if name != SHARED:
        raise CrfnerError(f"feature set {features.name}: joint training needs the name {SHARED!r}")
    features = available(replace(features, groups={**features.groups, SHARED: window}))
    if SHARED not in features.groups:
        raise CrfnerError(f"joint training needs its embedding, and {source} is not here")
    if features.training.get("algorithm", "adagrad") != "adagrad":
        raise CrfnerError(f"feature set {features.name}: joint training runs on adagrad only")
    return features


def _in_clauses(prepared: TrainingData) -> TrainingData:
    """The same tokens and features, with a sentence cut after each comma or stronger stop."""
    design = prepared.train.design
    text = "".join(token[0] for sentence in prepared.train.sentences for token in sentence.tokens)
    stops = np.flatnonzero(np.isin(code_points(text), _CLAUSE_ENDS) & (prepared.gold >= END))
    starts = np.union1d(design.starts, stops + 1).astype(np.int32)
    return replace(prepared, train=prepared.train._replace(design=replace(design, starts=starts)))


def encode_joint(
    corpus: Iterable[Sentence],
    segmented: Iterable[Sentence],
    embedding: StrPath,
    dev: Iterable[Sentence] | None = None,
    *,
    features: StrPath | FeatureSet | None = None,
    segment_features: StrPath | FeatureSet | None = None,
    notify: Notify | None = None,
) -> JointData:
    """Encode both corpora. Without `segment_features`, the segmenter reads only the vectors."""
    messages, texts = list(corpus), list(segmented)
    if task_of(texts) != Segmenter.task:
        raise CrfnerError("the segmented corpus must be text with spaces between its words")
    if task_of(messages) != Tagger.task or not Tokenizer.fit(messages).by_character:
        raise CrfnerError("joint training needs an NER corpus with a character in each token")
    chosen = _sharing(choose_features(features, messages), embedding, _ENTITY_WINDOW)
    entities = encode_corpora(messages, chosen, dev, notify=notify)
    chosen = choose_features(segment_features or _NOTHING_BUT_VECTORS, texts)
    words = _in_clauses(
        encode_corpora(texts, _sharing(chosen, embedding, _WORD_WINDOW), notify=notify)
    )
    source = entities.space.resources[SHARED]
    assert isinstance(source, EmbeddingViews)
    assert source.embedding.vectors is not None  # or its view would have been refused
    vectors = starting_vectors(source.embedding.vectors, [*messages, *texts])
    tasks = (
        Task(each, window_rows(each.train.sentences, vectors.words, shared_block(each)))
        for each in (entities, words)
    )
    return JointData(vectors, *tasks)


def _samples(clauses: int, random: np.random.Generator) -> Iterator[int]:
    """Every clause once in a random order, again and again."""
    while True:
        yield from random.permutation(clauses).tolist()


class _Training:
    """The three modes differ only in which batches share a step, and in their order."""

    def __init__(
        self, data: JointData, settings: Settings, joint: JointSettings, seed: int
    ) -> None:
        self.table = SharedTable(data.vectors.matrix, joint.table_rate)
        self.mean_table = np.zeros_like(self.table.values)
        shared, (entities, rows) = self.table.values, data.entities
        self.tagger = Head(entities, settings, shared, rows, 1.0, seed)
        self.messages, self._mode = entities.train.design.sentences, joint.mode
        self._random = np.random.default_rng([seed, 1])
        words, rows = data.words
        self.word_settings = adapted(words.settings, words)
        self.segmenter = None
        if joint.weight:
            self.segmenter = Head(words, self.word_settings, shared, rows, joint.weight, seed)
        self._clauses = _samples(words.train.design.sentences, np.random.default_rng([seed, 2]))

    def epoch(self, number: int, entities: bool, words: bool) -> float:
        """One pass over the messages, the clauses that go with them, or both. Gives L_ner."""
        order = self._random.permutation(self.messages) if entities else np.arange(self.messages)
        batches = np.array_split(order, math.ceil(len(order) / _MESSAGES_PER_STEP))
        tagging = [(self.tagger, batch) for batch in batches if entities]
        segmenting = [
            (self.segmenter, np.fromiter(self._clauses, np.intp, _CLAUSES_PER_MESSAGE * len(batch)))
            for batch in batches
            if words and self.segmenter
        ]
        steps: list[Sequence[tuple[Head, np.ndarray]]] = [[one] for one in segmenting + tagging]
        if self._mode == "joint" and tagging and segmenting:
            steps = list(zip(segmenting, tagging, strict=True))
        losses = [self.table.step(step)[-1] for step in steps]
        for head in {head for head, _ in segmenting + tagging}:
            head.end_epoch()
        update_means([self.mean_table], [self.table.values], number)
        return sum(losses[len(steps) - len(tagging) :])


def _snapshot(head: Head, table: np.ndarray) -> tuple[Weights, np.ndarray]:
    states = aligned_zeros(*head.mean.states.shape)
    states[:] = head.mean.states
    return Weights(states, head.mean.transitions.copy()), table.copy()


def _learnt(
    prepared: TrainingData, fitted: FitResult, words: list[str], table: np.ndarray
) -> Learnt:
    finish(fitted.weights, prepared, fitted.settings)
    space = prepared.space.copy()
    tuned = Embedding(Vectors(words, table), None, None, "tuned by joint training", "character")
    space.resources[SHARED] = EmbeddingViews(tuned)
    return Learnt(replace(prepared, space=space), fitted)


def _held_out(data: JointData, table: np.ndarray) -> HeldOut | None:
    """The dev set, if there is one, reading whatever `table` holds at the time."""
    prepared = data.entities.prepared
    if prepared.dev is None:
        return None
    block, (sentences, design) = shared_block(prepared), prepared.dev
    design = reading(design, block, table, window_rows(sentences, data.vectors.words, block))
    return HeldOut(EncodedCorpus(sentences, design), prepared.labels)


def _judged(data: JointData, fitted: FitResult, table: np.ndarray) -> FitResult:
    """As in ordinary training, dev may move a threshold that the settings left open."""
    dev, asked = _held_out(data, table), data.entities.prepared.settings
    if dev is None:
        return fitted
    if asked.threshold is None and asked.patience:
        threshold = dev.better_threshold(fitted.weights, fitted.threshold)
        fitted = replace(fitted, settings=replace(fitted.settings, threshold=threshold))
    return replace(fitted, dev_f1=dev.f1(fitted.weights, fitted.threshold))


def fit_joint(
    data: JointData, joint: JointSettings, seed: int = 0, progress: Progress | None = None
) -> tuple[Learnt, Learnt | None]:
    """The tagger's weights and the segmenter's, each a mean over epochs as in ordinary training."""
    prepared, report = data.entities.prepared, progress or (lambda done, total, status: None)
    settings = adapted(prepared.settings, prepared)
    training, epochs = _Training(data, settings, joint, seed), settings.epochs or 1
    tagger, segmenter, table = training.tagger, training.segmenter, training.mean_table
    before = epochs if joint.mode == "pre-train" and segmenter else 0
    for epoch in range(1, before + 1):
        training.epoch(epoch, entities=False, words=True)
        report(epoch, before + epochs, "segmentation")
    # A pre-trained segmenter keeps the table as it knew it, and not what NER goes on to make of it.
    for_words = _snapshot(segmenter, table) if segmenter else None

    history: list[dict[str, Any]] = []
    dev, kept, improved, best = _held_out(data, table), 0, 0, -1.0
    for epoch in range(1, epochs + 1):
        loss = training.epoch(epoch, entities=True, words=not before)
        history.append({"sentences": training.messages, "work": float(epoch), "loss": loss})
        if dev:
            history[-1]["dev_f1"] = f1 = dev.f1(tagger.mean, settings.threshold or 0.0)
        report(before + epoch, before + epochs, f"dev F1 {100 * f1:.2f}" if dev else "")
        merit = f1 if dev and settings.patience else epoch
        if merit >= best:
            improved, best = (epoch if merit > best else improved), merit
            kept, for_entities = epoch, _snapshot(tagger, table)
            if segmenter and not before:
                for_words = _snapshot(segmenter, table)
        if 0 < settings.patience <= epoch - improved:
            break

    words, (weights, table) = data.vectors.words, for_entities
    entities = _learnt(prepared, FitResult(weights, settings, history, kept), words, table)
    entities = entities._replace(fitted=_judged(data, entities.fitted, table))
    if for_words is None:
        return entities, None
    fitted = FitResult(for_words[0], training.word_settings, [], before or kept)
    return entities, _learnt(data.words.prepared, fitted, words, for_words[1])


def train_joint(
    data: JointData, joint: JointSettings, seed: int = 0, progress: Progress | None = None
) -> Tagger:
    """A tagger with its segmenter inside it."""
    entities, words = fit_joint(data, joint, seed, progress)
    notes = {"seed": seed, "backend": "native", "curriculum": None, "joint": asdict(joint)}
    if words:
        # First, so that it is the one that segments even if a pipeline's segmenter is there too.
        inside = SegmenterViews(Segmenter(assemble(*words, notes)))
        space = entities.prepared.space
        space.resources = {_SEGMENTER: inside, **space.resources}
    return Tagger(assemble(*entities, notes))
