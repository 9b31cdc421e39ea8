"""Two CRFs that read one trainable table of character vectors, and a step of descent on both.

    scores[t] = sparse features + sum over offsets o of table[character[t + o]] @ W[o]

With R the gradient of a CRF's loss by its scores, row character[t + o] of the table has the
gradient R[t] @ W[o].T. Each CRF's own weights are left to the online trainer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.crf.design import DenseBlock, Design
from crfner.crf.lattice import lattice_gradient
from crfner.crf.rows import ranges, starts_of
from crfner.features.space import Block
from crfner.features.stream import Stream, WordTypes
from crfner.resources.spelling import Vocabulary, canonical
from crfner.resources.vectors import Vectors
from crfner.training.data import TrainingData
from crfner.training.settings import Settings
from crfner.training.stages import MeanWeights, online_trainer

SHARED = "shared"
"""The name of the resource that holds the table, and of the group that reads it."""
_DAMPING = 1.0


def starting_vectors(pretrained: Vectors, sentences: Iterable[Sentence]) -> Vectors:
    """The pretrained characters, and a row for each other token that the sentences have."""
    words = [word for word in pretrained.words if len(word) == 1]
    known = Vocabulary(words)
    tokens: set[str] = set().union(*(sentence.tokens for sentence in sentences))
    lacking = compress(tokens, known.rows(tokens) < 0)
    words += sorted({canonical(token) or token for token in lacking})
    return Vectors(words, pretrained.lookup(words))


def shared_block(data: TrainingData) -> Block:
    return next(block for block in data.space.blocks() if block.group == SHARED)


def window_rows(sentences: Sequence[Sentence], words: Sequence[str], block: Block) -> np.ndarray:
    """Shape (offsets, tokens): the table's row for the token at each offset; -1 for none."""
    stream = Stream([sentence.tokens for sentence in sentences], WordTypes(), block.template.reach)
    rows = np.append(np.int32(-1), Vocabulary(words).rows(stream.types.words[1:]))[stream.padded]
    return np.stack([rows[stream.positions + offset] for offset in block.template.offsets])


def reading(design: Design, block: Block, table: np.ndarray, rows: np.ndarray) -> Design:
    """The design with `table` itself as the block's vectors, so that it sees every update."""
    firsts = range(block.first, block.rows.stop, block.keys)
    others = [each for each in design.blocks if each.first not in firsts]
    own = [DenseBlock(first, table, row) for first, row in zip(firsts, rows, strict=True)]
    return replace(design, blocks=(*others, *own))


class Head:
    """One task's CRF, whose loss counts `weight` times."""

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        table: np.ndarray,
        rows: np.ndarray,
        weight: float,
        seed: int,
    ) -> None:
        self._block, self._gold, self._sets = shared_block(data), data.gold, data.sets
        self._table, self._rows, self._weight = table, rows, weight
        self._design = reading(data.train.design, self._block, table, rows)
        self._random = np.random.default_rng([seed, len(data.task)])
        # AdaGrad's step on w g is w g / sqrt(damping + sum (w g)^2): that on g, damped by 1 / w^2.
        damped = replace(settings, damping=min(settings.damping / weight**2, 1e30))
        self.trainer = online_trainer(data, self._design, damped, seed)
        self.mean = MeanWeights(self.trainer, settings.temperature)

    def _dropped(self, sentences: np.ndarray) -> tuple[Design, np.ndarray]:
        """Some sentences under a fresh draw of the sparse features' dropout, and their tokens.

        Without it the sparse features would soon fit the data, leaving the table nothing to learn.
        """
        design, rules = self._design, self.trainer.rules
        lengths = design.starts[sentences + 1] - design.starts[sentences]
        tokens = ranges(design.starts[sentences], lengths)
        counts = design.offsets[tokens + 1] - design.offsets[tokens]
        ids = design.ids[ranges(design.offsets[tokens], counts)]
        keep = (1 - rules.dropouts).astype(np.float32)[rules.kinds[ids]]
        values = (self._random.random(len(ids), np.float32) < keep) / keep
        blocks = tuple(block._replace(rows=block.rows[tokens]) for block in design.blocks)
        offsets = starts_of(counts).astype(np.int64)
        return Design(design.attributes, starts_of(lengths), offsets, ids, values, blocks), tokens

    def table_gradient(self, sentences: np.ndarray) -> np.ndarray:
        """The gradient of these sentences' weighted loss by the table."""
        from scipy.sparse import csc_array

        design, tokens = self._dropped(sentences)
        trainer, gold = self.trainer, self._gold[tokens]
        labels, (size, dimensions) = len(trainer.chain) - 2, self._table.shape
        scores = design.scores(trainer.weights)
        scores[:, :labels] += trainer.costs[gold]
        _, residuals, _ = lattice_gradient(scores, design.starts, gold, trainer.chain, self._sets)
        # Residuals are summed by (character, offset) first, which leaves one small product.
        used, rows = np.unique(self._rows[:, tokens].T.ravel(), return_inverse=True)
        slots = len(self._rows)
        cells = (rows.reshape(-1, slots) * slots + np.arange(slots)).ravel()
        spread = np.ones(len(cells), np.float32), cells, np.arange(0, len(cells) + 1, slots)
        summed = csc_array(spread, shape=(len(used) * slots, len(tokens))) @ residuals
        weights = trainer.weights.rows(self._block.attributes())[:, :, :labels]
        weights = weights.reshape(dimensions, -1)
        gradient = np.zeros((size + 1, dimensions), np.float32)  # the row -1 is thrown away
        gradient[used] = self._weight * summed.reshape(len(used), -1) @ weights.T
        return gradient[:-1]


Lesson = tuple[Head, np.ndarray]
"""A head, and the sentences that it learns from in one step."""


class SharedTable:
    """The table, under AdaGrad with one sum of squares for each character."""

    def __init__(self, start: np.ndarray, rate: float) -> None:
        self.values, self._rate = start.copy(), rate
        self._squares = np.full(len(start), _DAMPING, np.float32)

    def step(self, lessons: Sequence[Lesson]) -> list[float]:
        """Descend the summed losses of each head on its sentences. Returns each one's loss."""
        gradient = sum(head.table_gradient(sentences) for head, sentences in lessons)
        assert isinstance(gradient, np.ndarray)
        losses = [head.trainer.epoch(sentences) for head, sentences in lessons]
        self._squares += np.einsum("ij,ij->i", gradient, gradient)
        gradient *= (self._rate / np.sqrt(self._squares))[:, None]
        self.values -= gradient
        return losses
