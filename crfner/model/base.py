"""What taggers and segmenters share: weights over encoded features, and how they are stored."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, TypeVar

import numpy as np

from crfner.archive import Tree, write_archive
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.lattice import make_chain
from crfner.crf.threads import Threads
from crfner.features.compiled import CompiledFeatures
from crfner.features.space import FeatureSpace
from crfner.files import StrPath
from crfner.model.labels import Labels
from crfner.scoring.seen import Seen

Result = TypeVar("Result")
# A batch is large enough to hide Python's share of the work, and its scores take at most 4 MB.
_BATCH_TOKENS, _BATCH_FLOATS = 50_000, 1_000_000


@dataclass(eq=False)
class Parts:
    """Everything that a model file holds."""

    space: FeatureSpace
    labels: Labels
    weights: np.ndarray
    """A padded row for each attribute."""
    transitions: np.ndarray
    threshold: float
    tokenizer: Tokenizer
    seen: Seen
    provenance: Mapping[str, Any]
    """How it was trained: features, settings, seed, data checksums and stages."""

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "compiled"}

    @cached_property
    def chain(self) -> np.ndarray:
        return make_chain(self.transitions, self.labels.legal)

    @cached_property
    def compiled(self) -> CompiledFeatures:
        return CompiledFeatures(self.space, self.weights)

    def in_batches(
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

    def to_tree(self) -> Tree:
        space = self.space
        used: dict[str, set[str]] = {name: set() for name in space.resources}
        for resource, dot, view in (name.partition(".") for name in space.views):
            if dot:
                used[resource].add(view)
        present = self.weights[:, : len(self.labels)] != 0
        return {
            "types": self.labels.types,
            # Users name groups, resources and views, so those are lists and never JSON keys.
            "groups": [[name, group.to_table()] for name, group in space.groups.items()],
            "custom_groups": [group.name for group in space.custom if group.name in space.views],
            "resources": [
                [name, resource.kind, resource.to_tree(used[name])]
                for name, resource in space.resources.items()
            ],
            "vocabularies": [[name, list(known)] for name, known in space.vocabularies.items()],
            "dimensions": list(space.dimensions.items()),
            "conjunctions": [
                [pattern, [table.pairs() for table in tables]]
                for pattern, tables in space.conjunctions.items()
            ],
            "present": np.packbits(present),
            "weights": self.weights[:, : len(self.labels)][present],
            "transitions": self.transitions,
            "threshold": self.threshold,
            "tokenizer": self.tokenizer.to_json(),
            "seen": self.seen.to_tree(),
            "provenance": self.provenance,
        }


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


class Model:
    task: ClassVar[str]

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @property
    def tokenizer(self) -> Tokenizer:
        return self._parts.tokenizer

    @property
    def seen(self) -> Seen:
        return self._parts.seen

    @property
    def provenance(self) -> Mapping[str, Any]:
        """The features, settings, seed, data checksums and stages of its training."""
        return self._parts.provenance

    def find_spans(
        self, sentences: Sequence[Sentence], n_jobs: int | None = 1
    ) -> list[tuple[Span, ...]]:
        """The spans of each sentence of a corpus."""
        raise NotImplementedError

    def save(self, path: StrPath) -> None:
        write_archive(path, self.task, self._parts.to_tree())


def parts_of(model: Model) -> Parts:
    """A model's insides, for the rest of this package; they are no part of its public surface."""
    return model._parts
