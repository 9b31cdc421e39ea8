"""What taggers and segmenters share: a stored model, compiled to label sentences in batches."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.lattice import make_chain
from crfner.crf.threads import Threads, thread_count
from crfner.features.batch import Batch
from crfner.features.compiled import CompiledFeatures
from crfner.features.feature_set import GroupSpec
from crfner.features.workload import workload
from crfner.lazy import cached_property
from crfner.model.model_file import StoredModel
from crfner.model.tasks import Task
from crfner.text.breaks import Breaks
from crfner.text.raw_text import TextSplitter

Result = TypeVar("Result")
# A batch is large enough to hide Python's share of the work, and its scores take about 1 MB, so
# that they stay in the processor's cache.
_BATCH_TOKENS, _BATCH_FLOATS = 16_000, 200_000


def runs_of(sentences: Sequence[Sequence[str]], tokens: int) -> Iterator[slice]:
    """Runs of whole sentences, each of about so many tokens."""
    ends = list(
        accumulate(sentences.lengths if isinstance(sentences, Cut) else map(len, sentences))
    )
    start = 0
    while start < len(ends):
        reached = bisect_left(ends, tokens + (ends[start - 1] if start else 0), start)
        # Empty sentences take room too, for the edges between them.
        end = min(reached + 1, start + tokens)
        yield slice(start, end)
        start = end


class Answers(NamedTuple):
    """A labelled corpus and a model's spans for it, over tokens that fit both."""

    gold: Sequence[Sentence]
    predicted: list[tuple[Span, ...]]
    unreachable: int
    """How many gold spans the model could not have found, as it splits the text."""


def text_splitter(
    task: Task, groups: Mapping[str, GroupSpec], tokenizer: Tokenizer, breaks: Breaks
) -> TextSplitter:
    """Raw text has no columns, so a model that reads those keeps to the tokens that it is given."""
    afresh = task.splits_text and not any(group.reads_columns for group in groups.values())
    return TextSplitter(tokenizer if afresh else None, breaks)


class Model(StoredModel):
    @cached_property
    def chain(self) -> np.ndarray:
        return make_chain(self.transitions, self.labelling.legal)

    @cached_property
    def compiled(self) -> CompiledFeatures:
        return CompiledFeatures(self.space, self.weights)

    @cached_property
    def splitter(self) -> TextSplitter:
        return text_splitter(self.labelling, self.space.groups, self.tokenizer, self.breaks)

    @cached_property
    def _batch_tokens(self) -> int:
        return min(_BATCH_TOKENS, max(2000, _BATCH_FLOATS // self.weights.layout.stride))

    @property
    def has_own_threads(self) -> bool:
        """Whether nearly all the time goes to a resource that spreads its own work over threads."""
        return any(resource.is_slow for resource in self.space.resources.values())

    def answer(self, gold: Sequence[Sentence], n_jobs: int | None = 1) -> Answers:
        """What to score. Raw text is tagged as `crfner tag` would, with no help from its labels."""
        split = self.splitter.split(gold)
        with workload(cached=True):
            return Answers(split.gold, self.find_spans(split.gold, n_jobs), split.unreachable)

    def scores(self, answers: Answers, subsets: bool = False) -> dict[str, Any]:
        """Every measure of the answers, as `--json` prints them."""
        gold, predicted, unreachable = answers
        scores = self.labelling.evaluate(gold, predicted, subsets=subsets, seen=self.seen)
        if any(map(self.splitter.is_raw, gold)):
            scores["unreachable"] = unreachable
        return scores

    def find_spans(
        self, sentences: Sequence[Sentence], n_jobs: int | None = 1
    ) -> list[tuple[Span, ...]]:
        """The spans of each sentence of a corpus."""
        raise NotImplementedError

    def _decoded(self, batch: Batch, scores: np.ndarray) -> np.ndarray:
        return self.labelling.decode(scores, batch.starts, self.chain, self.threshold)

    def _in_batches(
        self,
        sentences: Sequence[Sequence[str]],
        work: Callable[[slice], list[Result]],
        jobs: int | None,
        per_token: int = 1,
    ) -> list[Result]:
        """The results of `work` on runs of the sentences, joined in order.

        If the sentences are raw texts, `per_token` of their characters count as a token.
        """
        runs = list(runs_of(sentences, per_token * self._batch_tokens))
        self.compiled  # noqa: B018 (built here, not by each thread)
        if thread_count(jobs) > 1 and self.has_own_threads:
            with workload(jobs=jobs):  # even one run keeps an encoder's threads busy
                return [result for run in runs for result in work(run)]
        with Threads(jobs) as threads:
            return [result for results in threads.map(work, runs) for result in results]
