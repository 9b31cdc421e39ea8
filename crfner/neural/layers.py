"""Parts of the two LSTM systems. A batch is flat: a row for each token, sentence after sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from crfner.corpus.sentence import Span
from crfner.crf.lattice import lattice_gradient, make_chain
from crfner.crf.rows import starts_of
from crfner.model.decoder import Decoder
from crfner.model.tasks import Task
from crfner.resources.vectors import Vectors, unit_length


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


def as_tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A blocking copy would first wait for a GPU to finish all that it has been given."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


class _NegativeLogLikelihood(torch.autograd.Function):
    """The C lattice gives the loss and both gradients in one pass, so backward only scales."""

    @staticmethod
    def forward(
        context: Any,
        scores: torch.Tensor,
        transitions: torch.Tensor,
        starts: np.ndarray,
        gold: np.ndarray,
        legal: np.ndarray,
    ) -> torch.Tensor:
        if not (scores.isfinite().all() and transitions.isfinite().all()):
            return scores.new_tensor(np.nan)
        chain = make_chain(as_array(transitions), legal)
        loss, *gradients = lattice_gradient(as_array(scores), starts, gold, chain)
        context.save_for_backward(*map(scores.new_tensor, gradients))
        return scores.new_tensor(loss)

    @staticmethod
    def backward(context: Any, *incoming: torch.Tensor) -> Any:
        by_scores, by_transitions = context.saved_tensors
        return incoming[0] * by_scores, incoming[0] * by_transitions, None, None, None


class CrfLayer(nn.Module):
    """A linear-chain CRF over given scores, in which only well-formed labellings are possible."""

    def __init__(self, labels: Task) -> None:
        super().__init__()
        self.labels = labels
        self.transitions = nn.Parameter(torch.zeros(len(labels), len(labels)))

    def loss(self, scores: torch.Tensor, lengths: np.ndarray, gold: np.ndarray) -> torch.Tensor:
        """Summed over the sentences. It is on the CPU, where the lattice runs."""
        return _NegativeLogLikelihood.apply(
            scores.cpu(), self.transitions.cpu(), starts_of(lengths), gold, self.labels.legal
        )

    def decode(
        self, scores: np.ndarray, starts: np.ndarray, threshold: float = 0.0
    ) -> list[tuple[Span, ...]]:
        decoder = Decoder.of(self.labels, as_array(self.transitions), threshold)
        return self.labels.spans(decoder.labels(scores, starts), starts)


def run_lstm(
    lstm: nn.LSTM, inputs: torch.Tensor, lengths: np.ndarray, backwards: bool = False
) -> torch.Tensor:
    """Each token's state in a one-way LSTM.

    Padding always comes after a sentence in reading order, so it touches no state. That avoids
    packed sequences, for which torch has no fused CPU kernel.
    """
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    step = np.arange(len(inputs)) - starts_of(lengths)[sentence]
    if backwards:
        step = lengths[sentence] - 1 - step
    places = as_tensor(step * len(lengths) + sentence, inputs.device)
    padded = inputs.new_zeros(int(lengths.max()) * len(lengths), inputs.shape[1])
    states, _ = lstm(padded.index_copy(0, places, inputs).view(-1, len(lengths), inputs.shape[1]))
    return states.flatten(0, 1).index_select(0, places)


class TunedVectors(nn.Module):
    """Pretrained vectors, fine-tuned: each is a fixed vector plus a learnt correction.

    Only `words`, those of the training data, have a correction, so the table that the optimiser
    sees is small, and a word first met in testing still has its pretrained vector. Pretrained
    vectors are scaled to `length`; a training word that has none starts at random.
    """

    def __init__(
        self, words: Sequence[str], vectors: Vectors | None, dim: int, length: float = 1.0
    ) -> None:
        super().__init__()
        self.words = list(words)
        self.rows = {word: row for row, word in enumerate(self.words, 1)}
        self.vectors = vectors
        self.dim = dim
        self.length = length
        self.corrections = nn.Embedding(len(self.words) + 1, dim, padding_idx=0, sparse=True)
        missing = torch.from_numpy(~self.fixed(self.words).any(axis=1))
        with torch.no_grad():
            bound = (3 / dim) ** 0.5
            self.corrections.weight[1:].uniform_(-bound, bound).mul_(missing[:, None])

    def fixed(self, words: Sequence[str]) -> np.ndarray:
        if self.vectors is None:
            return np.zeros((len(words), self.dim), np.float32)
        return unit_length(self.vectors.lookup(words)) * np.float32(self.length)

    def rows_of(self, words: Sequence[str]) -> np.ndarray:
        return np.array([self.rows.get(word, 0) for word in words], np.int64)

    def forward(self, rows: np.ndarray, fixed: np.ndarray) -> torch.Tensor:
        device = self.corrections.weight.device
        return as_tensor(fixed, device) + self.corrections(as_tensor(rows, device))
