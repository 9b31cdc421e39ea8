"""Corpora encoded once, so that any number of models can be fitted to them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.design import Design
from crfner.crf.lattice import make_chain
from crfner.crf.weights import StateWeights
from crfner.features.feature_set import FeatureSet
from crfner.features.space import FeatureSpace
from crfner.model.predictor import text_splitter
from crfner.model.tasks import Task
from crfner.scoring.counts import Counts, count
from crfner.text.breaks import Breaks
from crfner.text.raw_text import SplitCorpus, located_spans
from crfner.training.settings import Settings

_SCORES_AT_ONCE = 2**18  # a megabyte, so that they are still in the cache when they are decoded


class Weights(NamedTuple):
    states: StateWeights
    transitions: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.states.values, self.transitions


class EncodedCorpus(NamedTuple):
    split: SplitCorpus
    design: Design

    @classmethod
    def of(cls, space: FeatureSpace, split: SplitCorpus, learn: bool = False) -> "EncodedCorpus":
        tokens, columns = [s.tokens for s in split.pieces], [s.columns for s in split.pieces]
        return cls(split, space.encode(tokens, columns, learn))

    @property
    def sentences(self) -> Sequence[Sentence]:
        """Those of the design, which may be pieces of the sentences that were given."""
        return self.split.pieces

    def scored_parts(self, weights: Weights) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The scores and sentence starts of one run of sentences after another."""
        for part in self.design.parts(_SCORES_AT_ONCE // weights.states.layout.stride):
            yield part.scores(weights.states), part.starts

    def labels(self, task: Task, weights: Weights, threshold: float) -> np.ndarray:
        """The label that these weights give each token."""
        chain = make_chain(weights.transitions, task.legal)
        found = [task.decode(*part, chain, threshold) for part in self.scored_parts(weights)]
        return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class TrainingData:
    features: FeatureSet
    settings: Settings
    """The feature set's own."""
    space: FeatureSpace
    task: Task
    tokenizer: Tokenizer
    breaks: Breaks
    train: EncodedCorpus
    gold: np.ndarray
    dev: EncodedCorpus | None = None
    label_resources: Sequence[str] = ()
    """The resources that were made from the training labels."""
    start: Weights | None = None
    """The weights of the model being continued, in their new places."""
    start_threshold: float | None = None

    def encode(self, sentences: Sequence[Sentence], role: str = "test") -> EncodedCorpus:
        """Other sentences, split as the model will split them, with the attributes it knows."""
        splitter = text_splitter(self.task, self.space.groups, self.tokenizer, self.breaks)
        split = splitter.split(sentences)
        split.warn_if_unreachable(role)
        return EncodedCorpus.of(self.space, split)

    def keeping(self, groups: Collection[str]) -> "TrainingData":
        """Without the other groups' attributes in the training corpus, so they get no weights."""
        wanted = np.array([name in groups for name in self.space.groups])
        design = self.train.design.keeping(wanted[self.space.group_of_attributes()])
        return replace(self, train=self.train._replace(design=design))

    def counts(self, corpus: EncodedCorpus, weights: Weights, threshold: float) -> Counts:
        """For each sentence that was given."""
        found = self.task.spans(corpus.labels(self.task, weights, threshold), corpus.design.starts)
        return count(list(map(located_spans, corpus.split.given)), corpus.split.located(found))
