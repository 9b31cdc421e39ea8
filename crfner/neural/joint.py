"""Peng and Dredze's (2016) model: a segmentation LSTM-CRF whose representations feed an NER CRF.

    embeddings e -> forward LSTM h -> linear -> segmentation CRF
    linear([e; h]) + sparse character templates -> NER CRF

Training descends lambda L_seg + L_ner, and both losses reach the LSTM and the embeddings.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from crfner.archive import Tree
from crfner.corpus.sentence import WORD, Sentence
from crfner.errors import CrfnerError
from crfner.model.tasks import EntityTask, WordTask
from crfner.neural.layers import CrfLayer, TunedVectors, as_tensor, run_lstm
from crfner.neural.loop import bucketed
from crfner.neural.lstm_tagger import LstmLearner, LstmTagger, Numbered
from crfner.neural.recipes import JointRecipe
from crfner.resources.spelling import canonical
from crfner.resources.vectors import Vectors
from crfner.training.joint import CLAUSES_PER_MESSAGE, clause_starts, draw_clauses

_RANDOM_DIM = 100
_STATES = 150
_DROPOUT = 0.1
_PRE_TRAINING_PASSES = 2
_WORDS = WordTask((WORD,))
# Pairs of offsets; a unigram is a character paired with itself.
_TEMPLATES = (*((i, i) for i in range(-2, 3)), (-2, -1), (-1, 0), (0, 1), (1, 2), (-1, 1))


class _Encoded(Numbered):
    def __init__(self, sentences: Sequence[Sentence], table: TunedVectors) -> None:
        super().__init__(sentences)
        keys = [canonical(character) for character in self.words]
        self.rows, self.fixed = table.rows_of(keys), table.fixed(keys)
        self.edge = len(table.words) + 1

    def template_keys(self, batch: np.ndarray) -> np.ndarray:
        """Shape (tokens, templates): one integer for each template and the characters it reads.

        Beyond a sentence a template reads `edge`, which makes the begin and end flags.
        """
        places, lengths = self.places(batch), self.lengths[batch]
        first, last = (np.repeat(self.starts[batch + end], lengths) for end in (0, 1))
        seen = {}
        for offset in range(-2, 3):
            inside = (first <= places + offset) & (places + offset < last)
            rows = self.rows[self.tokens.take(places + offset, mode="clip")]
            seen[offset] = np.where(inside, rows, self.edge)
        base = self.edge + 1
        keys = [(n * base + seen[a]) * base + seen[b] for n, (a, b) in enumerate(_TEMPLATES)]
        return np.stack(keys, axis=1)


class JointTagger(LstmTagger):
    """`attributes` are the sorted template keys of the NER training data."""

    kind = "joint"

    def __init__(
        self, characters: TunedVectors, attributes: np.ndarray, labels: EntityTask
    ) -> None:
        super().__init__()
        self.characters = characters
        self.attributes = attributes
        self.lstm = nn.LSTM(characters.dim, _STATES)
        self.dropout = nn.Dropout(_DROPOUT)
        self.word_output = nn.Linear(_STATES, len(_WORDS))
        self.word_crf = CrfLayer(_WORDS)
        self.entity_output = nn.Linear(characters.dim + _STATES, len(labels))
        self.entity_crf = CrfLayer(labels)
        # The last row, which stays zero, stands for every attribute that training lacked.
        self.sparse = nn.Embedding.from_pretrained(
            torch.zeros(len(attributes) + 1, len(labels)), freeze=False, sparse=True
        )

    def encode(self, sentences: Sequence[Sentence]) -> _Encoded:
        return _Encoded(sentences, self.characters)

    def _shared(self, encoded: _Encoded, batch: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = encoded.tokens[encoded.places(batch)]
        embedded = self.dropout(self.characters(encoded.rows[tokens], encoded.fixed[tokens]))
        return embedded, run_lstm(self.lstm, embedded, encoded.lengths[batch])

    def word_scores(self, encoded: _Encoded, batch: np.ndarray) -> torch.Tensor:
        return self.word_output(self._shared(encoded, batch)[1])

    def entity_scores(self, encoded: _Encoded, batch: np.ndarray) -> torch.Tensor:
        dense = self.entity_output(torch.cat(self._shared(encoded, batch), 1))
        keys = encoded.template_keys(batch)
        rows = np.searchsorted(self.attributes, keys)
        rows[self.attributes.take(rows, mode="clip") != keys] = len(self.attributes)
        return dense + self.sparse(as_tensor(rows, dense.device)).sum(1)

    @property
    def entity_layer(self) -> CrfLayer:
        return self.entity_crf

    def structure(self) -> Tree:
        vectors = self.characters.vectors
        return {
            "characters": self.characters.words,
            "attributes": self.attributes,
            "types": self.entity_crf.labels.types,
            "vectors": vectors and vectors.to_tree(),
        }

    @classmethod
    def from_structure(cls, structure: Tree) -> "JointTagger":
        vectors = structure["vectors"] and Vectors.from_tree(structure["vectors"])
        characters = _character_table(structure["characters"], vectors)
        return cls(characters, structure["attributes"], EntityTask(tuple(structure["types"])))


def _character_table(characters: Sequence[str], vectors: Vectors | None) -> TunedVectors:
    return TunedVectors(characters, vectors, _RANDOM_DIM if vectors is None else vectors.dim)


class _Step(NamedTuple):
    """The indices of what one update learns from; either may be absent."""

    clauses: np.ndarray | None
    messages: np.ndarray | None


class JointLearner(LstmLearner):
    """AdaGrad, whose step for each weight suits the mix of dense and rare sparse features."""

    def __init__(
        self,
        recipe: JointRecipe,
        train: Sequence[Sentence],
        segmented: Sequence[Sentence],
        vectors: Vectors | None,
        device: torch.device,
    ) -> None:
        segmented = segmented if recipe.weight else []
        alphabet = dict.fromkeys(map(canonical, Numbered([*train, *segmented]).words))
        table, labels = _character_table(list(alphabet), vectors), EntityTask.of(train)
        self.recipe = recipe
        self.messages, self.entity_gold = _Encoded(train, table), labels.encode(train)
        self.clauses, self.word_gold = _Encoded(segmented, table), _WORDS.encode(segmented)
        self.clauses.starts = clause_starts(segmented, self.word_gold)
        self.clauses.lengths = np.diff(self.clauses.starts)
        attributes = np.unique(self.messages.template_keys(np.arange(len(train))))
        self.model = JointTagger(table, attributes, labels).to(device)
        super().__init__(self.model, recipe, train)
        self.optimizer = torch.optim.Adagrad(self.model.parameters(), recipe.learning_rate)

    def _clause_batches(self, number: int, random: np.random.Generator) -> list[np.ndarray]:
        lengths = self.clauses.lengths
        drawn = np.fromiter(draw_clauses(len(lengths), random), np.intp, number)
        return bucketed(drawn, lengths, self.recipe.batch_size, random)

    def batches(self, indices: np.ndarray, epoch: int, random: np.random.Generator) -> list[Any]:
        lengths, mode = self.messages.lengths, self.recipe.mode
        indices = indices[lengths[indices] > 0]
        messages = bucketed(indices, lengths, self.recipe.batch_size, random)
        alone = [_Step(None, batch) for batch in messages]
        if not self.recipe.weight or (mode == "pre-train" and epoch > 0):
            return alone
        if mode == "joint":
            return list(map(_Step, self._clause_batches(len(indices), random), messages))
        if mode == "alternating":
            number = CLAUSES_PER_MESSAGE * len(indices)
        else:
            number = _PRE_TRAINING_PASSES * len(self.clauses.lengths)
        return [_Step(batch, None) for batch in self._clause_batches(number, random)] + alone

    def loss(self, batch: _Step) -> torch.Tensor:
        model, terms = self.model, []
        if (rows := batch.clauses) is not None:
            gold, lengths = self.word_gold[self.clauses.places(rows)], self.clauses.lengths[rows]
            scores = model.word_scores(self.clauses, rows)
            terms.append(self.recipe.weight * model.word_crf.loss(scores, lengths, gold))
        if (rows := batch.messages) is not None:
            gold = self.entity_gold[self.messages.places(rows)]
            scores = model.entity_scores(self.messages, rows)
            terms.append(model.entity_crf.loss(scores, self.messages.lengths[rows], gold))
        return torch.stack(terms).sum()

    def rate(self, epoch: int, share_done: float) -> float:
        return self.recipe.learning_rate

    def update(self) -> None:
        # Saying so outright stops torch from warning that it skips these checks.
        with torch.sparse.check_sparse_tensor_invariants(False):
            self.optimizer.step()


def check_joint_data(
    recipe: JointRecipe, train: Sequence[Sentence], segmented: Sequence[Sentence]
) -> None:
    if recipe.weight and not any(sentence.spans for sentence in segmented):
        raise CrfnerError("joint training needs segmented text, unless lambda is 0")
    tokens = [token for sentence in train for token in sentence.tokens]
    if 2 * sum(len(token) > 1 for token in tokens) > len(tokens):
        raise CrfnerError("joint training needs NER data with one character a token, not words")
