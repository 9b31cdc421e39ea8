"""What taggers and segmenters share: a stored model, compiled to label sentences in batches."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from crfner.corpus.sentence import Sentence, Span
from crfner.crf.lattice import make_chain
from crfner.crf.threads import Threads
from crfner.features.batch import Batch
from crfner.features.compiled import CompiledFeatures
from crfner.model.model_file import StoredModel

Result = TypeVar("Result")
# A batch is large enough to hide Python's share of the work, and its scores take at most 4 MB.
_BATCH_TOKENS, _BATCH_FLOATS = 50_000, 1_000_000


def _runs(sentences: Sequence[Sequence[str]], tokens: int) -> Iterator[slice]:
    """Runs of whole sentences, each of about so many tokens."""
    ends = list(accumulate(map(len, sentences)))
    start = 0
    while start < len(ends):
        reached = bisect_left(ends, tokens + (ends[start - 1] if start else 0), start)
        # Empty sentences take room too, for the edges between them.
        end = min(reached + 1, start + tokens)
        yield slice(start, end)
        start = end


class Model(StoredModel):
    @cached_property
    def chain(self) -> np.ndarray:
        return make_chain(self.transitions, self.labelling.legal)

    @cached_property
    def compiled(self) -> CompiledFeatures:
        return CompiledFeatures(self.space, self.weights)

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
    ) -> list[Result]:
        """The results of `work` on runs of the sentences, joined in order."""
        runs = list(_runs(sentences, min(_BATCH_TOKENS, _BATCH_FLOATS // self.weights.shape[1])))
        self.compiled  # noqa: B018 (built here, not by each thread)
        with Threads(jobs) as threads:
            return [result for results in threads.map(work, runs) for result in results]
