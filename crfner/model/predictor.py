"""What taggers and segmenters share: a stored model, compiled for the engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, Self, TypeVar, cast
from weakref import proxy

import numpy as np

from crfner import _engine
from crfner.corpus.characters import prepare
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.rows import starts_of
from crfner.crf.threads import Threads, thread_count
from crfner.errors import CrfnerError, option
from crfner.features.extras import ExtraViews
from crfner.features.feature_set import GroupSpec
from crfner.features.kinds.lexicon import Phrases
from crfner.features.plan import FeaturePlan, plan_features
from crfner.features.workload import workload
from crfner.lazy import cached_property
from crfner.model.arguments import checked_sentences
from crfner.model.decoder import Decoder, joined
from crfner.model.inner import InnerPlan
from crfner.model.model_file import StoredModel
from crfner.model.tasks import Task, WordTask
from crfner.text.batch import Batch, Columns, Entity, Found, Input, as_sentence, lengths_of
from crfner.text.breaks import Breaks
from crfner.text.documents import (
    LONGEST_MESSAGE,
    STRETCH,
    document_numbers,
    runs_of_inputs,
    runs_of_sentences,
)
from crfner.text.labelled import Labelled
from crfner.text.located import covering_spans
from crfner.text.splitter import Splitter

Result = TypeVar("Result")
_BATCH_TOKENS = 16_000  # enough to hide Python's share of the work
_RUN_FLOATS = 24_000  # of scores, so that a run's stay in the processor's cache
_CACHE_BYTES = 96 * 2**20  # a thread's words start afresh at this size, so that memory stays flat
_KNOWN_BYTES = 8 * 2**20  # of the words whose rows are summed when the model is loaded
_CHARACTERS_PER_WORD = 5


class Answers(NamedTuple):
    """A labelled corpus and a model's spans for it, over tokens that fit both."""

    gold: Sequence[Sentence]
    predicted: list[tuple[Span, ...]]
    unreachable: int
    """How many gold spans the model could not have found, as it splits the text."""


def text_splitter(
    task: Task, groups: Mapping[str, GroupSpec], tokenizer: Tokenizer, breaks: Breaks
) -> Splitter:
    """Raw text has no columns, so a model that reads those keeps to the tokens that it is given."""
    afresh = task.splits_text and not any(group.reads_columns for group in groups.values())
    return Splitter(tokenizer, breaks, keeps_tokens=not afresh)


class Plan(NamedTuple):
    """What the engine compiles. csrc/engine/predictor.h describes the fields."""

    tokenizer: object
    breaks: Breaks
    longest_message: int
    stretch: int
    votes: float
    features: FeaturePlan
    decoder: Decoder
    inner: InnerPlan | None
    segments: bool
    dictionary: int
    types: Sequence[str]
    tags: Sequence[str]
    entity: type
    run_tokens: int
    cache_bytes: int
    known_words: list[str]


class Model(StoredModel):
    _dictionary: Phrases | None = None
    """The words that a segmenter must make."""
    _extras: object = None

    @cached_property
    def splitter(self) -> Splitter:
        splitter = text_splitter(self.labelling, self.space.groups, self.tokenizer, self.breaks)
        return replace(splitter, words=self.words, long_tokens=self.long_tokens)

    @cached_property
    def native(self) -> object:
        """The predictor that the engine owns. Any number of threads may use it at once."""
        prepare()
        layers = [self.weights, *([self.inner.weights] if self.inner else [])]
        features, task = plan_features(self.space, layers, self._dictionary), self.labelling
        if features.extras:
            # The collector cannot see what the engine holds, and a user's group may refer to this
            # model. So the model holds those views itself, even if two threads compile it at once.
            extras = vars(self).setdefault("_extras", features.extras)
            features = features._replace(extras=cast(ExtraViews, proxy(extras)))
        learnt, floats = self.space.reads_document, _RUN_FLOATS * (16 if features.extras else 1)
        plan = Plan(
            tokenizer=self.tokenizer.native,
            breaks=self.breaks,
            longest_message=0 if learnt else LONGEST_MESSAGE,
            stretch=STRETCH if learnt or self.votes else 0,
            votes=self.votes,
            features=features,
            decoder=self.decoder,
            inner=self.inner.plan(task) if self.inner else None,
            segments=isinstance(task, WordTask),
            dictionary=len(features.lexicons) - 1 if self._dictionary else -1,
            types=task.types,
            tags=getattr(task, "bio_names", task.names),
            entity=Entity,
            run_tokens=min(_BATCH_TOKENS, max(500, floats // max(16, self.weights.layout.stride))),
            cache_bytes=_CACHE_BYTES,
            # A user's function would be asked about each of these.
            known_words=[] if features.extras else self._known_words(features.word_bytes),
        )
        return _engine.open_predictor(plan)

    def _known_words(self, bytes_each: int) -> list[str]:
        """The first that training met, among which are nearly all the common ones."""
        known = self.space.vocabularies.get("word") or self.space.vocabularies.get("lower") or ()
        return list(islice(known, _KNOWN_BYTES // bytes_each))

    def compiled(self) -> Self:
        """Itself, with nothing left for its first call, or for each thread, to prepare."""
        self.native  # noqa: B018 (a cached property)
        return self

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder.of(self.labelling, self.transitions, self.threshold)

    @property
    def entities(self) -> Mapping[str, int]:
        """How many of each type it was trained on. Older formats do not say: as many of each."""
        return self.provenance.get("entities") or dict.fromkeys(self.labelling.types, 100)

    @property
    def has_own_threads(self) -> bool:
        """Whether nearly all the time goes to a resource that spreads its own work over threads."""
        return any(resource.is_slow for resource in self.space.resources.values())

    def with_threshold(self, threshold: float | None) -> Self:
        """The model with a user's threshold in place of its own, if one is given."""
        if threshold is None:
            return self
        if "threshold" in self.labelling.idle_settings:
            raise CrfnerError(f"{option('threshold')} is for entities, and this model finds none")
        if not 0 <= threshold < 1:
            raise CrfnerError(f"{option('threshold')} must be at least 0 and below 1")
        other = replace(self, threshold=threshold)
        other.native = self.native  # it is given the threshold in each call
        other._extras = self._extras
        return other

    def documents(self, batch: Batch) -> np.ndarray | None:
        """Its `document_numbers`, if the model has any use for them."""
        learnt = self.space.reads_document
        return document_numbers(batch, learnt) if learnt or self.votes else None

    def _label(
        self,
        wanted: str,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Columns] = (),
        documents: np.ndarray | None = None,
    ) -> Any:
        """The "spans", "tags", "labels" or "scores" of sentences as a Batch has them."""
        return _engine.label(self.native, sentences, documents, columns, self.threshold, wanted)

    def scored(
        self,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Columns] = (),
        documents: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each token's scores, as the decoder takes them, and where each sentence starts."""
        scores = np.frombuffer(self._label("scores", sentences, columns, documents), np.float32)
        starts = starts_of(list(lengths_of(sentences)))
        return scores.reshape(-1, self.weights.layout.stride), starts

    def find(self, batch: Batch, n_jobs: int | None = 1) -> Found:
        sentences, columns, documents = batch.sentences, batch.columns, self.documents(batch)

        def part(run: slice) -> list[tuple[Found, np.ndarray]]:
            own = None if documents is None else documents[run]
            spans = self._label("spans", sentences[run], columns[run], own)
            starts = starts_of(list(lengths_of(sentences[run])))
            return [(Found(spans, self.labelling.types), starts)]

        runs = runs_of_sentences(lengths_of(sentences), _BATCH_TOKENS, documents)
        return joined(self._in_runs(runs, part, n_jobs), self.labelling.types)

    def find_spans(
        self, sentences: Sequence[Sentence], n_jobs: int | None = 1
    ) -> list[tuple[Span, ...]]:
        """The spans of each sentence of a corpus, inner ones included, over its own tokens."""
        given = checked_sentences(sentences, self.tokenizer.by_character)
        return self._in_batches(given, self._own_spans, n_jobs)

    def _own_spans(self, batch: Batch) -> list[tuple[Span, ...]]:
        each = zip(batch.inputs, batch.spans(self.find(batch)), batch.raw, strict=True)
        return [covering_spans(as_sentence(s), spans) if raw else spans for s, spans, raw in each]

    def answer(self, gold: Sequence[Sentence], n_jobs: int | None = 1) -> Answers:
        """What to score. Raw text is tagged as `crfner tag` would, with no help from its labels."""
        labelled = Labelled.of(self.labelling.for_scoring(gold, self.entities), self.splitter)
        with workload(cached=True):
            found = self.find(labelled.batch, n_jobs)
        return Answers(labelled.gold, labelled.predicted(found), labelled.unreachable)

    def scores(self, answers: Answers, subsets: bool = False) -> dict[str, Any]:
        """Every measure of the answers, as `--json` prints them."""
        gold, predicted, unreachable = answers
        scores = self.labelling.evaluate(gold, predicted, subsets=subsets, seen=self.seen)
        if any(map(self.splitter.is_raw, gold)):
            scores["unreachable"] = unreachable
        return scores

    def _runs_of(self, inputs: Sequence[Input]) -> Iterable[slice]:
        by_word = inputs and isinstance(inputs[0], str) and not self.tokenizer.by_character
        return runs_of_inputs(inputs, _BATCH_TOKENS * (_CHARACTERS_PER_WORD if by_word else 1))

    def _in_engine(
        self, call: Callable[..., list[Result]], inputs: Sequence[Input], jobs: int | None
    ) -> list[Result]:
        """The results of one of the engine's calls that go from inputs straight to results."""
        if jobs == 1:
            return call(self.native, tuple(inputs), self.threshold)
        runs = self._runs_of(inputs)
        return self._in_runs(runs, lambda run: self._in_engine(call, inputs[run], 1), jobs)

    def _in_batches(
        self, inputs: Sequence[Input], work: Callable[[Batch], list[Result]], jobs: int | None
    ) -> list[Result]:
        """The results of `work` on a batch of each run of the inputs, joined in order."""
        runs = self._runs_of(inputs)
        return self._in_runs(runs, lambda run: work(self.splitter.batch(inputs[run])), jobs)

    def _in_runs(
        self, runs: Iterable[slice], work: Callable[[slice], list[Result]], jobs: int | None
    ) -> list[Result]:
        self.compiled()
        if thread_count(jobs) > 1 and self.has_own_threads:
            with workload(jobs=jobs):  # even one run keeps an encoder's threads busy
                return [result for run in runs for result in work(run)]
        threads = Threads(jobs)
        return [result for results in threads.map(work, list(runs)) for result in results]
