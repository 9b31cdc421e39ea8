"""What the two LSTM systems do alike: numbering words, tagging, their threshold and their file."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch

from crfner.archive import Tree, write_archive
from crfner.corpus.sentence import Sentence, Span
from crfner.crf.rows import ranges, starts_of
from crfner.errors import CrfnerError
from crfner.files import StrPath, make_folder
from crfner.neural.layers import CrfLayer, as_array
from crfner.neural.loop import Learner, NeuralTagger
from crfner.neural.recipes import CHECKPOINT, LstmRecipe
from crfner.resources.embedding import Embedding
from crfner.resources.vectors import Vectors
from crfner.scoring.counts import count
from crfner.training.thresholds import better_threshold

_TOKENS_PER_BATCH = 2048
_SENTENCES_PER_CHUNK = 4096
Head = Callable[[Any, np.ndarray], torch.Tensor]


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


class LstmTagger(torch.nn.Module, NeuralTagger):
    kind: ClassVar[str]
    threshold = 0.0
    """Entities likelier than this are found; 0 takes the single best path."""

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> Any:
        """A `Numbered` with whatever else the network reads."""

    @abstractmethod
    def entity_scores(self, encoded: Any, batch: np.ndarray) -> torch.Tensor:
        """A row for each token of the sentences in `batch`, as `entity_layer` takes them."""

    @property
    @abstractmethod
    def entity_layer(self) -> CrfLayer: ...

    @abstractmethod
    def structure(self) -> Tree:
        """All but the weights, as `from_structure` takes it."""

    @classmethod
    @abstractmethod
    def from_structure(cls, structure: Tree) -> "LstmTagger": ...

    def find_spans(self, sentences: Sequence[Sentence]) -> list[tuple[Span, ...]]:
        return self._find(sentences, self.entity_scores, self.entity_layer, self.threshold)

    def _find(
        self, sentences: Sequence[Sentence], head: Head, layer: CrfLayer, threshold: float
    ) -> list[tuple[Span, ...]]:
        found = []
        for first in range(0, len(sentences), _SENTENCES_PER_CHUNK):
            encoded = self.encode(sentences[first : first + _SENTENCES_PER_CHUNK])
            found += layer.decode(self.all_scores(encoded, head, layer), encoded.starts, threshold)
        return found

    def all_scores(self, encoded: Numbered, head: Head, layer: CrfLayer) -> np.ndarray:
        """What `head` gives `layer` for every token, in the order of the sentences."""
        scores = np.empty((len(encoded.tokens), len(layer.transitions)), np.float32)
        self.eval()
        with torch.inference_mode():
            for batch in _by_length(encoded.lengths):
                scores[encoded.places(batch)] = as_array(head(encoded, batch))
        return scores

    def save(self, folder: StrPath) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        tree = {"structure": self.structure(), "weights": weights, "threshold": self.threshold}
        write_archive(make_folder(folder) / CHECKPOINT, self.kind, tree)

    @classmethod
    def from_tree(cls, tree: Tree) -> "LstmTagger":
        tagger = cls.from_structure(tree["structure"])
        tagger.load_state_dict({k: torch.tensor(array) for k, array in tree["weights"].items()})
        tagger.threshold = float(tree.get("threshold", 0.0))  # older checkpoints have none
        return tagger


class LstmLearner(Learner):
    """Tunes the tagger's threshold on dev as a classical model's is, unless the recipe fixes it."""

    tagger: LstmTagger

    def __init__(self, tagger: LstmTagger, recipe: LstmRecipe, train: Sequence[Sentence]) -> None:
        self.tagger = self.network = tagger
        tagger.threshold = recipe.threshold or 0.0
        self._tunes = recipe.threshold is None
        self._usual_threshold = tagger.entity_layer.labels.usual_threshold(train)

    def judge(self, dev: Sequence[Sentence]) -> dict[str, float]:
        tagger, layer = self.tagger, self.tagger.entity_layer
        encoded = tagger.encode(dev)
        scores = tagger.all_scores(encoded, tagger.entity_scores, layer)

        def f1_at(threshold: float) -> float:
            return count(dev, layer.decode(scores, encoded.starts, threshold)).micro.f1

        if self._tunes:
            entities = sum(len(sentence.spans) for sentence in dev)
            tagger.threshold = better_threshold(f1_at, self._usual_threshold, entities)
        return {"dev_f1": f1_at(tagger.threshold), "threshold": tagger.threshold}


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
