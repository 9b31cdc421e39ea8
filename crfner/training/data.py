"""Corpora encoded once, so that any number of models can be fitted to them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.crf.design import Design
from crfner.crf.weights import StateWeights
from crfner.features.feature_set import FeatureSet
from crfner.features.repeats import Repeats, repeats_in
from crfner.features.space import FeatureSpace
from crfner.features.stream import Stream, WordTypes
from crfner.lazy import cached_property
from crfner.model.allowed import Allowed
from crfner.model.decoder import USUAL_VOTES, Decoder, joined
from crfner.model.inner import InnerChain
from crfner.model.tasks import Task
from crfner.scoring.counts import Counts, count
from crfner.text.documents import document_numbers, runs_of_sentences
from crfner.text.labelled import Labelled
from crfner.text.splitter import Splitter
from crfner.training.settings import Settings
from crfner.training.twins import Twins

_FEWEST_CHANGES, _SHARE_OF_CHANGES = 10, 0.1  # of type, among repeats; about 1% is usual
_SCORES_AT_ONCE = 2**18  # a megabyte, so that they are still in the cache when they are decoded


class Weights(NamedTuple):
    states: StateWeights
    transitions: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.states.values, self.transitions


class EncodedCorpus(NamedTuple):
    split: Labelled
    design: Design
    allowed: Allowed | None = None
    """The task's own rules, which bind a trained model too."""
    documents: np.ndarray | None = None
    """Of each sentence, as `document_numbers` gives them."""
    repeats: Repeats | None = None

    @classmethod
    def of(cls, space: FeatureSpace, task: Task, split: Labelled) -> "EncodedCorpus":
        tokens, columns = split.batch.sentences, split.batch.columns
        documents = document_numbers(split.batch, space.reads_document)
        design = space.encode(tokens, columns, documents=documents)
        return cls(split, design, task.allowed(tokens)).in_documents(space, documents)

    def in_documents(self, space: FeatureSpace, documents: np.ndarray | None) -> "EncodedCorpus":
        """With what a second pass needs."""
        if documents is None:
            return self
        stream = Stream(self.split.batch.sentences, WordTypes(), 1, (), space.casing, (), documents)
        return self._replace(documents=documents, repeats=repeats_in(stream))

    @property
    def sentences(self) -> Sequence[Sentence]:
        """Those of the design, which may be pieces of the sentences that were given."""
        return self.split.pieces

    def part(self, first: int, last: int) -> "EncodedCorpus":
        tokens = self.design.starts[[first, last]]
        return EncodedCorpus(
            self.split.part(first, last),
            self.design.part(first, last),
            self.allowed and self.allowed.part(*tokens),
            None if self.documents is None else self.documents[first:last],
            self.repeats and self.repeats.part(*tokens),
        )

    def _parts(self, tokens: int) -> list[Design]:
        if self.documents is None:
            return self.design.parts(tokens)
        runs = runs_of_sentences(np.diff(self.design.starts).tolist(), tokens, self.documents)
        return [self.design.part(run.start, run.stop) for run in runs]

    def scored_parts(
        self, weights: Weights, decoder: Decoder | None = None, votes: float = 0.0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The scores and sentence starts of one run of sentences after another. With a decoder,
        the scores have the votes of its first pass."""
        done = 0
        for part in self._parts(_SCORES_AT_ONCE // weights.states.layout.stride):
            scores = part.scores(weights.states)
            if self.allowed:
                self.allowed.part(done, done + part.tokens).impose(scores)
            if decoder and self.repeats:
                repeats = self.repeats.part(done, done + part.tokens)
                decoder.revise(scores, part.starts, repeats, votes)
            done += part.tokens
            yield scores, part.starts


@dataclass(frozen=True, eq=False)
class TrainingData:
    features: FeatureSet
    settings: Settings
    """The feature set's own."""
    space: FeatureSpace
    task: Task
    splitter: Splitter
    train: EncodedCorpus
    gold: np.ndarray
    sets: np.ndarray | None
    """Of the labels that are allowed where the true one is unknown. See `crfner.crf.gold`."""
    entities: Mapping[str, int]
    """How many of each type the model is trained on, those of a continued model included."""
    dev: EncodedCorpus | None = None
    label_resources: Sequence[str] = ()
    """The resources that were made from the training labels."""
    start: Weights | None = None
    """The weights of the model being continued, in their new places."""
    start_threshold: float | None = None
    start_inner: InnerChain | None = None
    twins: Twins | None = None

    @property
    def frozen(self) -> np.ndarray | None:
        """If a continued model has types that the corpus never labels, their labels and outside.

        With those weights fixed, the model chooses among those labels exactly as it did before.
        """
        lacking = (set(sentence.unlabelled_types or ()) for sentence in self.train.sentences)
        if self.start is None or not (types := set.intersection(*lacking)):
            return None
        return np.array([kind < 0 or self.task.types[kind] in types for kind in self.task.type_of])

    def votes(self, settings: Settings) -> float:
        """A character recurs in unrelated names, so a model of those makes no second pass."""
        if "votes" in self.task.idle_settings:
            return 0.0
        if settings.votes is not None:
            return settings.votes
        if self.splitter.tokenizer.by_character:
            return 0.0
        return USUAL_VOTES / 2 if self._types_go_by_use else USUAL_VOTES

    @cached_property
    def _types_go_by_use(self) -> bool:
        """Whether a name that recurs in its document often has another type there."""
        if self.train.documents is None:
            return False
        types = defaultdict[object, Counter[str]](Counter)
        for number, sentence in zip(
            self.train.documents.tolist(), self.train.sentences, strict=False
        ):
            for span in sentence.spans if number >= 0 else ():
                types[number, sentence.mention(span)][span.type] += 1
        repeats = sum(own.total() - 1 for own in types.values())
        others = sum(own.total() - max(own.values()) for own in types.values())
        return others > max(_FEWEST_CHANGES, _SHARE_OF_CHANGES * repeats)

    def encode(self, sentences: Sequence[Sentence], role: str = "test") -> EncodedCorpus:
        """Other sentences, split as the model will split them, with the attributes it knows."""
        split = Labelled.of(self.task.for_scoring(sentences, self.entities), self.splitter)
        split.warn_if_unreachable(role)
        return EncodedCorpus.of(self.space, self.task, split)

    def keeping(self, groups: Collection[str]) -> "TrainingData":
        """Without the other groups' attributes in the training corpus, so they get no weights."""
        wanted = np.array([name in groups for name in self.space.groups])
        design = (self.twins or self.train).design.keeping(wanted[self.space.group_of_attributes()])
        train = self.train._replace(design=design.part(0, self.train.design.sentences))
        return replace(self, train=train, twins=self.twins and self.twins._replace(design=design))

    def with_gold(self, gold: np.ndarray, sets: np.ndarray | None) -> "TrainingData":
        """With other labels for the trainer to fit. The sentences keep theirs."""
        return replace(self, gold=gold, sets=sets, twins=self.twins and self.twins.with_gold(gold))

    def with_twins(self) -> "TrainingData":
        """As a trainer takes it: the design and the labels go on to those of the twins."""
        if self.twins is None:
            return self
        design, gold, _ = self.twins
        return replace(self, train=self.train._replace(design=design), gold=gold)

    def counts(
        self,
        corpus: EncodedCorpus,
        weights: Weights,
        threshold: float,
        inner: InnerChain | None = None,
        settings: Settings | None = None,
    ) -> Counts:
        """For each sentence that was given. `settings` are the fit's, if it had its own."""
        decoder, split = Decoder.of(self.task, weights.transitions, threshold), corpus.split
        scored = partial(
            corpus.scored_parts, weights, decoder, self.votes(settings or self.settings)
        )
        parts = [(decoder.find(*part), part[1]) for part in scored()]
        if inner:
            own = corpus.scored_parts(Weights(inner.weights, inner.transitions))
            each = zip(parts, scored(), own, strict=True)
            parts = [
                (inner.find(decoder, found, scores, partial(np.take, added, axis=0)), starts)
                for (found, starts), (scores, _), (added, _) in each
            ]
        predicted = split.predicted(joined(parts, self.task.types))
        return count(split.gold, predicted)
