"""What the two LSTM systems do alike: numbering words, tagging in batches, and their file."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch

from crfner.archive import Tree, write_archive
from crfner.corpus.sentence import Sentence, Span
from crfner.crf.rows import ranges, starts_of
from crfner.errors import CrfnerError
from crfner.files import StrPath, make_folder
from crfner.neural.recipes import CHECKPOINT
from crfner.resources.embedding import Embedding
from crfner.resources.vectors import Vectors

_TOKENS_PER_BATCH = 2048
_SENTENCES_PER_CHUNK = 4096


class Numbered:
    """Sentences as numbers into `words`, so that each word is looked up only once."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        numbers: dict[str, int] = {}
        self.tokens = np.array(
            [numbers.setdefault(token, len(numbers)) for s in sentences for token in s.tokens], int
        )
        self.words = list(numbers)
        self.lengths = np.array([len(sentence.tokens) for sentence in sentences], int)
        self.starts = starts_of(self.lengths)

    def places(self, batch: np.ndarray) -> np.ndarray:
        """Where the tokens of the sentences in `batch` are, among all the tokens."""
        return ranges(self.starts[batch], self.lengths[batch])


def _by_length(lengths: np.ndarray) -> Iterator[np.ndarray]:
    queue = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(queue):
        size = max(1, _TOKENS_PER_BATCH // lengths[queue[0]])
        yield queue[:size]
        queue = queue[size:]


class LstmTagger(torch.nn.Module, ABC):
    kind: ClassVar[str]

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> Any:
        """A `Numbered` with whatever else the network reads."""

    @abstractmethod
    def entities(self, encoded: Any, batch: np.ndarray) -> list[tuple[Span, ...]]: ...

    @abstractmethod
    def structure(self) -> Tree:
        """All but the weights, as `from_structure` takes it."""

    @classmethod
    @abstractmethod
    def from_structure(cls, structure: Tree) -> "LstmTagger": ...

    def find_spans(self, sentences: Sequence[Sentence]) -> list[tuple[Span, ...]]:
        return self._decode(sentences, self.entities)

    def _decode(
        self,
        sentences: Sequence[Sentence],
        decode: Callable[[Any, np.ndarray], list[tuple[Span, ...]]],
    ) -> list[tuple[Span, ...]]:
        found: list[tuple[Span, ...]] = [()] * len(sentences)
        self.eval()
        with torch.inference_mode():
            for first in range(0, len(sentences), _SENTENCES_PER_CHUNK):
                encoded = self.encode(sentences[first : first + _SENTENCES_PER_CHUNK])
                for batch in _by_length(encoded.lengths):
                    for index, spans in zip(batch, decode(encoded, batch), strict=True):
                        found[first + index] = spans
        return found

    def save(self, folder: StrPath) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        tree = {"structure": self.structure(), "weights": weights}
        write_archive(make_folder(folder) / CHECKPOINT, self.kind, tree)

    @classmethod
    def from_tree(cls, tree: Tree) -> "LstmTagger":
        tagger = cls.from_structure(tree["structure"])
        tagger.load_state_dict({k: torch.tensor(array) for k, array in tree["weights"].items()})
        return tagger


def vectors_of(embedding: Embedding | None) -> tuple[Vectors | None, dict[str, Any]]:
    """An embedding's vectors, and what a run's record says of them."""
    if embedding is None:
        return None, {"vectors": None, "vectors_checksum": None}
    if embedding.vectors is None:
        raise CrfnerError(f"{embedding.description}: has no vectors, which an LSTM needs")
    if embedding.unit == "character-position":
        raise CrfnerError(
            f"{embedding.description}: an LSTM takes word or character vectors; "
            "character positions would give away the word boundaries that it learns to find"
        )
    digest = hashlib.sha256(embedding.vectors.matrix.tobytes()).hexdigest()[:16]
    return embedding.vectors, {"vectors": embedding.description, "vectors_checksum": digest}
