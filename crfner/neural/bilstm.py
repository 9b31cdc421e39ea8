"""The BiLSTM-CNN-CRF of Ma and Hovy (2016), with the sizes and optimiser of NCRF++."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from crfner.archive import Tree
from crfner.corpus.sentence import Sentence
from crfner.model.tasks import EntityTask
from crfner.neural.layers import CrfLayer, TunedVectors, as_tensor, run_lstm
from crfner.neural.loop import bucketed
from crfner.neural.lstm_tagger import LstmLearner, LstmTagger, Numbered
from crfner.neural.recipes import BilstmRecipe
from crfner.resources.spelling import zero_digits
from crfner.resources.vectors import Vectors

_RANDOM_WORD_DIM = 50
_CHARACTER_DIM = 30
_FILTERS = 50
_STATES_EACH_WAY = 100
_DROPOUT = 0.5
_RATE_DECAY = 0.05
# The learning rate was tuned for GloVe, whose components are about this large.
_COMPONENT_SIZE = 0.5
_EDGE = 16  # of a word over twice this long, the CNN reads this many characters from each end
_PADDING, _UNKNOWN = 0, 1


class _Encoded(Numbered):
    def __init__(self, sentences: Sequence[Sentence], tagger: "BilstmTagger") -> None:
        super().__init__(sentences)
        keys = [zero_digits(word) for word in self.words]
        self.rows = tagger.words.rows_of(keys)
        self.fixed = tagger.words.fixed(keys)
        self.spellings = np.full((len(keys), 2 * _EDGE), _PADDING, np.int64)
        for row, key in zip(self.spellings, keys, strict=True):
            shown = key if len(key) <= 2 * _EDGE else key[:_EDGE] + key[-_EDGE:]
            codes = [tagger.character_rows.get(character, _UNKNOWN) for character in shown]
            row[: max(1, len(codes))] = codes or _UNKNOWN


class BilstmTagger(LstmTagger):
    kind = "bilstm"

    def __init__(self, words: Sequence[str], labels: EntityTask, vectors: Vectors | None) -> None:
        super().__init__()
        dim = _RANDOM_WORD_DIM if vectors is None else vectors.dim
        alphabet = sorted({character for word in words for character in word})
        self.character_rows = {character: row for row, character in enumerate(alphabet, 2)}
        self.words = TunedVectors(words, vectors, dim, _COMPONENT_SIZE * dim**0.5)
        self.characters = nn.Embedding(len(alphabet) + 2, _CHARACTER_DIM, padding_idx=_PADDING)
        bound = (3 / _CHARACTER_DIM) ** 0.5
        nn.init.uniform_(self.characters.weight[1:], -bound, bound)
        self.convolution = nn.Conv1d(_CHARACTER_DIM, _FILTERS, 3, padding=1)
        self.rightwards = nn.LSTM(dim + _FILTERS, _STATES_EACH_WAY)
        self.leftwards = nn.LSTM(dim + _FILTERS, _STATES_EACH_WAY)
        self.output = nn.Linear(2 * _STATES_EACH_WAY, len(labels))
        self.dropout = nn.Dropout(_DROPOUT)
        self.crf = CrfLayer(labels)

    def encode(self, sentences: Sequence[Sentence]) -> _Encoded:
        return _Encoded(sentences, self)

    def _spelling_features(self, spellings: np.ndarray) -> torch.Tensor:
        """The words are laid end to end with one blank between, so padding costs nothing."""
        blanked = np.pad(spellings, ((0, 0), (0, 1)))
        kept = np.arange(blanked.shape[1]) <= (blanked != _PADDING).sum(axis=1, keepdims=True)
        text = blanked[kept]
        # Each blank is pooled into one spare last row.
        owners = np.where(text == _PADDING, len(spellings), np.nonzero(kept)[0])
        device = self.output.weight.device
        embedded = self.dropout(self.characters(as_tensor(text, device)))
        # As a matrix product, since torch plans a convolution anew for each length of text.
        windows = nn.functional.pad(embedded, (0, 0, 1, 1)).unfold(0, 3, 1).flatten(1)
        filters = self.convolution.weight.flatten(1)
        filtered = nn.functional.linear(windows, filters, self.convolution.bias)
        index = as_tensor(owners, device)[:, None].expand_as(filtered)
        pooled = filtered.new_full((len(spellings) + 1, _FILTERS), -torch.inf)
        return pooled.scatter_reduce(0, index, filtered, "amax")[:-1]

    def entity_scores(self, encoded: _Encoded, batch: np.ndarray) -> torch.Tensor:
        words, word_of = np.unique(encoded.tokens[encoded.places(batch)], return_inverse=True)
        vectors = self.words(encoded.rows[words], encoded.fixed[words])
        by_word = torch.cat([vectors, self._spelling_features(encoded.spellings[words])], 1)
        inputs = self.dropout(by_word.index_select(0, as_tensor(word_of, vectors.device)))
        lengths = encoded.lengths[batch]
        states = [
            run_lstm(self.rightwards, inputs, lengths),
            run_lstm(self.leftwards, inputs, lengths, backwards=True),
        ]
        return self.output(self.dropout(torch.cat(states, 1)))

    @property
    def entity_layer(self) -> CrfLayer:
        return self.crf

    def structure(self) -> Tree:
        vectors = self.words.vectors
        return {
            "words": self.words.words,
            "types": self.crf.labels.types,
            "vectors": vectors and vectors.to_tree(),
        }

    @classmethod
    def from_structure(cls, structure: Tree) -> "BilstmTagger":
        vectors = structure["vectors"] and Vectors.from_tree(structure["vectors"])
        return cls(structure["words"], EntityTask(tuple(structure["types"])), vectors)


class BilstmLearner(LstmLearner):
    """Plain SGD on the loss summed over a batch, at the rate r / (1 + 0.05 epoch)."""

    def __init__(
        self,
        recipe: BilstmRecipe,
        train: Sequence[Sentence],
        vectors: Vectors | None,
        device: torch.device,
    ) -> None:
        words = dict.fromkeys(map(zero_digits, Numbered(train).words))
        labels = EntityTask.of(train)
        self.recipe = recipe
        self.model = BilstmTagger(list(words), labels, vectors).to(device)
        super().__init__(self.model, recipe, train)
        self.encoded = self.model.encode(train)
        self.gold = labels.encode(train)
        self.optimizer = torch.optim.SGD(self.model.parameters(), recipe.learning_rate)

    def batches(self, indices: np.ndarray, epoch: int, random: np.random.Generator) -> list[Any]:
        lengths = self.encoded.lengths
        return bucketed(indices[lengths[indices] > 0], lengths, self.recipe.batch_size, random)

    def loss(self, batch: np.ndarray) -> torch.Tensor:
        scores = self.model.entity_scores(self.encoded, batch)
        gold = self.gold[self.encoded.places(batch)]
        return self.model.crf.loss(scores, self.encoded.lengths[batch], gold)

    def rate(self, epoch: int, share_done: float) -> float:
        return self.recipe.learning_rate / (1 + _RATE_DECAY * epoch)
