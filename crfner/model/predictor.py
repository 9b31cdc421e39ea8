"""What taggers and segmenters share: a stored model, compiled to find spans in batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.threads import Threads, thread_count
from crfner.errors import CrfnerError, option
from crfner.features.compiled import CompiledFeatures, ScoredStream
from crfner.features.feature_set import GroupSpec
from crfner.features.repeats import repeats_in
from crfner.features.workload import workload
from crfner.lazy import cached_property
from crfner.model.arguments import checked_sentences
from crfner.model.decoder import Decoder, joined
from crfner.model.model_file import StoredModel
from crfner.model.tasks import Task
from crfner.text.batch import Batch, Columns, Found, Input, as_sentence, lengths_of
from crfner.text.breaks import Breaks
from crfner.text.documents import document_numbers, runs_of_inputs, runs_of_sentences
from crfner.text.labelled import Labelled
from crfner.text.located import covering_spans
from crfner.text.splitter import Splitter

Result = TypeVar("Result")
# A batch is large enough to hide Python's share of the work, and its scores take under 2 MB, so
# that they stay in the processor's cache.
_BATCH_TOKENS, _BATCH_FLOATS = 16_000, 400_000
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


class Model(StoredModel):
    @cached_property
    def splitter(self) -> Splitter:
        splitter = text_splitter(self.labelling, self.space.groups, self.tokenizer, self.breaks)
        return replace(splitter, words=self.words, long_tokens=self.long_tokens)

    @cached_property
    def compiled(self) -> CompiledFeatures:
        return CompiledFeatures(
            self.space, self.weights, self.inner.weights if self.inner else None
        )

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder.of(self.labelling, self.transitions, self.threshold)

    @cached_property
    def _batch_tokens(self) -> int:
        return min(_BATCH_TOKENS, max(2000, _BATCH_FLOATS // self.weights.layout.stride))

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
        return replace(self, threshold=threshold)

    def documents(self, batch: Batch) -> np.ndarray | None:
        """Its `document_numbers`, if the model has any use for them."""
        learnt = self.space.reads_document
        return document_numbers(batch, learnt) if learnt or self.votes else None

    def scored(
        self,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Columns] = (),
        documents: np.ndarray | None = None,
    ) -> tuple[np.ndarray, ScoredStream]:
        """Each token's scores, as the decoder takes them, and the stream that they are of."""
        stream = self.compiled.stream(sentences, columns, documents)
        scores = self.compiled.scores(stream)
        if documents is not None:
            self.decoder.revise(scores, stream.starts, repeats_in(stream), self.votes)
        return scores, stream

    def _decoded(self, scores: np.ndarray, stream: ScoredStream) -> Found:
        found = self.decoder.find(scores, stream.starts)
        if self.inner is None:
            return found
        own_scores = partial(self.compiled.other_scores, stream)
        return self.inner.find(self.decoder, found, scores, own_scores)

    def find(self, batch: Batch, n_jobs: int | None = 1) -> Found:
        sentences, columns, documents = batch.sentences, batch.columns, self.documents(batch)
        if n_jobs == 1 and sum(lengths_of(sentences)) <= 2 * self._batch_tokens:
            return self._decoded(*self.scored(sentences, columns, documents))

        def part(run: slice) -> list[tuple[Found, np.ndarray]]:
            own = None if documents is None or documents[run].max() < 0 else documents[run]
            scores, stream = self.scored(sentences[run], columns[run], own)
            return [(self._decoded(scores, stream), stream.starts)]

        runs = runs_of_sentences(lengths_of(sentences), self._batch_tokens, documents)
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

    def _in_batches(
        self, inputs: Sequence[Input], work: Callable[[Batch], list[Result]], jobs: int | None
    ) -> list[Result]:
        """The results of `work` on a batch of each run of the inputs, joined in order."""
        most = self._batch_tokens
        if inputs and isinstance(inputs[0], str) and not self.tokenizer.by_character:
            most *= _CHARACTERS_PER_WORD
        runs = runs_of_inputs(inputs, most)
        return self._in_runs(runs, lambda run: work(self.splitter.batch(inputs[run])), jobs)

    def _in_runs(
        self, runs: Iterable[slice], work: Callable[[slice], list[Result]], jobs: int | None
    ) -> list[Result]:
        self.compiled  # noqa: B018 (built here, not by each thread)
        if thread_count(jobs) > 1 and self.has_own_threads:
            with workload(jobs=jobs):  # even one run keeps an encoder's threads busy
                return [result for run in runs for result in work(run)]
        with Threads(jobs) as threads:
            return [result for results in threads.map(work, list(runs)) for result in results]
