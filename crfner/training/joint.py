"""Training a tagger and a segmenter together, on lambda L_seg + L_ner (Peng and Dredze, 2016).

The result is an ordinary tagger. Its embedding holds the tuned vectors, and its segmenter is one
of its resources.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.crf.online import update_mean
from crfner.errors import CrfnerError, Notify
from crfner.features.feature_set import FeatureSet, GroupSpec
from crfner.features.kinds.embedding import EmbeddingViews
from crfner.features.templates import Template
from crfner.files import StrPath
from crfner.model.allowed import END
from crfner.model.segmenter import SegmenterViews
from crfner.model.tagger import Tagger
from crfner.model.tasks import EntityTask, WordTask
from crfner.resources.embedding import Embedding
from crfner.resources.vectors import Vectors
from crfner.training.assembly import assemble
from crfner.training.corpus import training_corpus
from crfner.training.data import EncodedCorpus, TrainingData
from crfner.training.feature_choice import available, choose_features
from crfner.training.loop import FitResult, Progress, adapted, fit, prune
from crfner.training.pipeline import encode_corpora
from crfner.training.settings import Settings
from crfner.training.shared_embeddings import (
    SHARED,
    Head,
    Lesson,
    SharedTable,
    reading,
    shared_block,
    starting_vectors,
    window_rows,
)
from crfner.training.stages import Plan, Stage

MODES = ("joint", "alternating", "pre-train")
CLAUSES_PER_MESSAGE = 10  # the paper's epoch has 13,500 clauses to 1,350 messages
_CLAUSE_ENDS = "，。！？；：,!?;"
_MESSAGES_PER_STEP = 32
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


class SharingData(NamedTuple):
    data: TrainingData
    rows: np.ndarray
    """Of the table, as `window_rows` gives them."""


class JointData(NamedTuple):
    vectors: Vectors
    entities: SharingData
    words: SharingData


class TrainedHead(NamedTuple):
    data: TrainingData
    """Its feature space holds the tuned vectors."""
    result: FitResult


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


def clause_starts(sentences: Sequence[Sentence], labels: np.ndarray) -> np.ndarray:
    """Where segmented sentences start, once cut after each comma or stop that ends a word."""
    text = "".join(token[0] for sentence in sentences for token in sentence.tokens)
    stops = np.fromiter(map(_CLAUSE_ENDS.__contains__, text), bool, len(text)) & (labels >= END)
    starts = np.cumsum([0, *(len(sentence.tokens) for sentence in sentences)])
    return np.union1d(starts, np.flatnonzero(stops) + 1).astype(np.int32)


def _in_clauses(data: TrainingData) -> TrainingData:
    """The same tokens and features, a clause at a time."""
    design = replace(data.train.design, starts=clause_starts(data.train.sentences, data.gold))
    return replace(data, train=data.train._replace(design=design))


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
    messages, texts = training_corpus(corpus), training_corpus(segmented)
    if texts.task is not WordTask:
        raise CrfnerError("the segmented corpus must be text with spaces between its words")
    if messages.task is not EntityTask or not messages.tokenizer.by_character:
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
        SharingData(each, window_rows(each.train.sentences, vectors.words, shared_block(each)))
        for each in (entities, words)
    )
    return JointData(vectors, *tasks)


def draw_clauses(clauses: int, random: np.random.Generator) -> Iterator[int]:
    """Every clause once in a random order, again and again."""
    while True:
        yield from random.permutation(clauses).tolist()


def _batches(messages: np.ndarray) -> list[np.ndarray]:
    return np.array_split(messages, math.ceil(len(messages) / _MESSAGES_PER_STEP))


def _steps(mode: str, segmenting: list[Lesson], tagging: list[Lesson]) -> list[Sequence[Lesson]]:
    """The modes differ only in which batches share a step, and in their order."""
    if mode == "joint" and segmenting:
        return list(zip(segmenting, tagging, strict=True))
    return [[lesson] for lesson in segmenting + tagging]


class _JointTrainer:
    """The tagger's stages, with the table and the segmenter's weights as their companions."""

    def __init__(self, corpora: JointData, joint: JointSettings, progress: Progress | None) -> None:
        self._corpora, self._joint, self._progress = corpora, joint, progress
        self.word_settings = adapted(corpora.words.data.settings, corpora.words.data)
        self.mean_table = np.zeros_like(corpora.vectors.matrix)
        self.word_table = self.mean_table
        """The table as the segmenter last knew it."""
        self.segmenter: Head | None = None

    def _epoch(self, table: SharedTable, steps: list[Sequence[Lesson]], number: int) -> list[float]:
        """Gives the loss of each step's last lesson."""
        losses = [table.step(step)[-1] for step in steps]
        for head in {head for step in steps for head, _ in step}:
            head.mean.end_epoch()
        update_mean(self.mean_table, table.values, number)
        return losses

    def __call__(
        self, data: TrainingData, settings: Settings, plan: Plan, seed: int
    ) -> Iterator[Stage]:
        (vectors, (_, rows), (words, word_rows)), joint = self._corpora, self._joint
        table = SharedTable(vectors.matrix, joint.table_rate)
        tagger, segmenter = Head(data, settings, table.values, rows, 1.0, seed), None
        if joint.weight:
            segmenter = Head(words, self.word_settings, table.values, word_rows, joint.weight, seed)
        self.segmenter = segmenter
        random = np.random.default_rng([seed, 1])
        clauses = draw_clauses(words.train.design.sentences, np.random.default_rng([seed, 2]))

        def clauses_for(batches: list[np.ndarray]) -> list[Lesson]:
            sizes = [CLAUSES_PER_MESSAGE * len(stream) for stream in batches]
            return [(segmenter, np.fromiter(clauses, np.intp, n)) for n in sizes if segmenter]

        if segmenter and joint.mode == "pre-train":
            for number, messages in enumerate(plan, 1):
                self._epoch(table, _steps(joint.mode, clauses_for(_batches(messages)), []), number)
                if self._progress:
                    self._progress(number, len(plan), "segmentation")
            # Its training is over, so it keeps this table and not what NER goes on to make of it.
            self.word_table, segmenter = self.mean_table.copy(), None
        companions = self.mean_table, *(segmenter.mean.weights.arrays if segmenter else ())
        for number, messages in enumerate(plan, 1):
            batches = _batches(random.permutation(messages))
            steps = _steps(joint.mode, clauses_for(batches), [(tagger, each) for each in batches])
            loss = sum(self._epoch(table, steps, number)[-len(batches) :])
            yield Stage(tagger.mean.weights, 1, loss, companions=companions)


def _reading_table(data: TrainingData, words: list[str], table: np.ndarray) -> TrainingData:
    """With corpora whose shared vectors are whatever `table` holds at the time."""
    block = shared_block(data)

    def read(corpus: EncodedCorpus) -> EncodedCorpus:
        rows = window_rows(corpus.sentences, words, block)
        return corpus._replace(design=reading(corpus.design, block, table, rows))

    return replace(data, train=read(data.train), dev=read(data.dev) if data.dev else None)


def _with_table(data: TrainingData, words: list[str], table: np.ndarray) -> TrainingData:
    tuned = Embedding(Vectors(words, table), None, None, "tuned by joint training", "character")
    resources = {**data.space.resources, SHARED: EmbeddingViews(tuned)}
    return replace(data, space=replace(data.space, resources=resources))


def fit_joint(
    corpora: JointData, joint: JointSettings, seed: int = 0, progress: Progress | None = None
) -> tuple[TrainedHead, TrainedHead | None]:
    """The tagger's weights and the segmenter's, each a mean over epochs as in ordinary training."""
    trainer, characters = _JointTrainer(corpora, joint, progress), corpora.vectors.words
    data = _reading_table(corpora.entities.data, characters, trainer.mean_table)
    result = fit(data, seed=seed, trainer=trainer, progress=progress)
    entities = TrainedHead(_with_table(data, characters, trainer.mean_table), result)
    if trainer.segmenter is None:
        return entities, None
    words, weights = corpora.words.data, trainer.segmenter.mean.weights
    prune(weights, words, trainer.word_settings)
    kept = result.settings.epochs if joint.mode == "pre-train" else result.kept_stage
    word_result = FitResult(weights, trainer.word_settings, [], kept or 1)
    return entities, TrainedHead(_with_table(words, characters, trainer.word_table), word_result)


def train_joint(
    corpora: JointData, joint: JointSettings, seed: int = 0, progress: Progress | None = None
) -> Tagger:
    """A tagger with its segmenter inside it."""
    entities, words = fit_joint(corpora, joint, seed, progress)
    notes = {"seed": seed, "backend": "native", "curriculum": None, "joint": asdict(joint)}
    if words:
        # First, so that it is the one that segments even if a pipeline's segmenter is there too.
        inside, space = SegmenterViews(assemble(*words, notes)), entities.data.space
        space.resources = {_SEGMENTER: inside, **space.resources}
    return assemble(*entities, notes)
