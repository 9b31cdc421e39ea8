"""Corpora encoded once, so that any number of models can be fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf import lattice
from crfner.crf.design import Design
from crfner.features.feature_set import FeatureSet
from crfner.features.space import FeatureSpace
from crfner.model.labels import Labels
from crfner.training.settings import Settings


class EncodedCorpus(NamedTuple):
    sentences: Sequence[Sentence]
    design: Design


class Weights(NamedTuple):
    states: np.ndarray
    """A padded row for each attribute."""
    transitions: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingData:
    features: FeatureSet
    settings: Settings
    """The feature set's own."""
    space: FeatureSpace
    labels: Labels
    tokenizer: Tokenizer
    train: EncodedCorpus
    gold: np.ndarray
    dev: EncodedCorpus | None = None
    start: Weights | None = None
    """The weights of the model being continued, in their new places."""
    start_threshold: float | None = None

    def encode(self, sentences: Sequence[Sentence]) -> EncodedCorpus:
        """Other sentences, such as a test set, with the attributes that training knows."""
        return encode(self.space, sentences)

    def find_spans(
        self, design: Design, weights: Weights, threshold: float
    ) -> list[tuple[Span, ...]]:
        chain = lattice.make_chain(weights.transitions, self.labels.legal)
        path = lattice.decode(design.scores(weights.states), design.starts, chain, threshold)
        return self.labels.decode(path, design.starts)


def encode(
    space: FeatureSpace, sentences: Sequence[Sentence], learn: bool = False
) -> EncodedCorpus:
    tokens, columns = [s.tokens for s in sentences], [s.columns for s in sentences]
    return EncodedCorpus(sentences, space.encode(tokens, columns, learn))
