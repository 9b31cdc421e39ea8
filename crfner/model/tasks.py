"""What a CRF can be trained for. A task turns spans into labels and back, and scores them."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from crfner.corpus.incomplete import for_scoring, type_counts
from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.gold import first_allowed
from crfner.crf.rows import ranges, starts_of
from crfner.errors import CrfnerError, option
from crfner.lazy import cached_property
from crfner.limits import MAX_LABELS
from crfner.model.allowed import BEGIN, END, INSIDE, SINGLE, Allowed, word_places
from crfner.scoring.evaluation import evaluate, evaluate_segmentation, evaluate_tags
from crfner.scoring.seen import Seen

PLACES = "BIES"
Predictions = Sequence[Sequence[Span]]


@dataclass(frozen=True)
class Task(ABC):
    """The class is a kind of task; an instance also has the types, and so the labels, of one model.

    In an array of labels the sentences lie end to end: sentence s is `starts[s]:starts[s + 1]`.
    """

    name: ClassVar[str]
    measure: ClassVar[str] = "F1"
    """What to call its main score. With a span for every token, F1 is the same as accuracy."""
    scheme: ClassVar[str] = "iob2"
    """In which its spans are written as tags."""
    idle_settings: ClassVar[tuple[str, ...]] = ("margin", "threshold", "votes")
    """The training settings that it has no use for."""
    has_outside: ClassVar[bool] = False
    """Whether label 0 is for tokens in no span. Only then can there be a threshold."""
    splits_text: ClassVar[bool] = False
    """Whether a sentence that has its raw text is split afresh, or its given tokens are kept."""
    longest_sentence: ClassVar[int] = 200
    """In tokens. A longer one is broken up for training."""
    types: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self) > MAX_LABELS:
            raise CrfnerError(
                f"{len(self.types):,} types need {len(self):,} labels, and the limit is "
                f"{MAX_LABELS:,}; check that the label column is the right one"
            )

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> Self:
        return cls().extended(sentences)

    def extended(self, sentences: Iterable[Sentence]) -> Self:
        """With the sentences' new types after the present ones, whose labels keep their numbers."""
        found = set(type_counts(sentences))
        return type(self)((*self.types, *sorted(found.difference(self.types))))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """Of the labels."""

    @cached_property
    @abstractmethod
    def type_of(self) -> np.ndarray:
        """Each label's index in `types`; -1 if it is in no span."""

    @cached_property
    @abstractmethod
    def closes(self) -> np.ndarray:
        """Whether a span ends with each label."""

    @cached_property
    @abstractmethod
    def legal(self) -> np.ndarray:
        """Which label may follow which, start a sentence and end one, as `make_chain` takes it."""

    @abstractmethod
    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """One label (int32) for each token."""

    @abstractmethod
    def extents(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each span of a legal labelling begins and ends, among all the tokens."""

    def spans(self, labels: np.ndarray, starts: np.ndarray) -> list[tuple[Span, ...]]:
        """The reverse of `encode`: each sentence's spans."""
        begins, ends = self.extents(labels)
        cuts = np.searchsorted(begins, starts)
        shift = np.repeat(starts[:-1], np.diff(cuts))
        names = [self.types[index] for index in self.type_of[labels[begins]].tolist()]
        spans = tuple(map(Span, (begins - shift).tolist(), (ends - shift).tolist(), names))
        return [spans[first:last] for first, last in pairwise(cuts.tolist())]

    def for_scoring(
        self, gold: Sequence[Sentence], trained_on: Mapping[str, int]
    ) -> Sequence[Sentence]:
        """With the types that its files plainly do not label marked as unknown."""
        return for_scoring(gold, trained_on) if self.has_outside else gold

    def allowed(self, sentences: Sequence[Sequence[str]]) -> Allowed | None:
        """The labels that the task's own rules leave to each token, if it has any rules."""
        return None

    @staticmethod
    @abstractmethod
    def evaluate(
        gold: Sequence[Sentence],
        predicted: Predictions,
        *,
        subsets: bool = False,
        seen: Seen | None = None,
    ) -> dict[str, Any]:
        """Its measures, as the object that `--json` prints."""

    @staticmethod
    def default_features(tokenizer: Tokenizer) -> str:
        """The bundled feature set that "default" stands for."""
        return "characters" if tokenizer.by_character else "words"

    @abstractmethod
    def families(self) -> list[np.ndarray]:
        """Ways to group the labels, as a value for each, so that evidence is shared in a group."""

    def misses(self) -> np.ndarray:
        """(gold, label): whether that mistake is one that the margin guards against."""
        return np.zeros((len(self), len(self)), bool)

    def usual_margin(self, gold: np.ndarray, sets: np.ndarray | None) -> float:
        return 0.0

    def usual_threshold(self, sentences: Sequence[Sentence]) -> float:
        return 0.0


class _SpanTask(Task):
    """After the `_other_labels` come begin, inside, end and single for each type."""

    _other_labels: ClassVar[tuple[str, ...]]

    def _named(self, prefixes: str) -> tuple[str, ...]:
        typed = [f"{prefix}-{name}" for name in self.types for prefix in prefixes]
        return (*self._other_labels, *typed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self._named(PLACES)

    @cached_property
    def type_of(self) -> np.ndarray:
        return (np.arange(len(self), dtype=np.int64) - len(self._other_labels)) // 4

    @cached_property
    def place_of(self) -> np.ndarray:
        """Each label's place in its span; -1 if it is in none."""
        return np.where(self.type_of < 0, -1, (np.arange(len(self)) - len(self._other_labels)) % 4)

    @cached_property
    def opens(self) -> np.ndarray:
        return (self.place_of == BEGIN) | (self.place_of == SINGLE)

    @cached_property
    def closes(self) -> np.ndarray:
        return (self.place_of == END) | (self.place_of == SINGLE)

    @cached_property
    def legal(self) -> np.ndarray:
        may_start = self.opens | (self.type_of < 0)
        may_end = self.closes | (self.type_of < 0)
        continues = np.outer(~may_end, ~may_start) & np.equal.outer(self.type_of, self.type_of)
        return np.vstack([np.outer(may_end, may_start) | continues, may_start, may_end])

    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        starts = starts_of([len(sentence.tokens) for sentence in sentences])
        first_label = {
            name: len(self._other_labels) + 4 * index for index, name in enumerate(self.types)
        }
        spans = [span for sentence in sentences for span in sentence.spans]
        owners = np.repeat(np.arange(len(sentences)), [len(s.spans) for s in sentences])
        begins = starts[owners] + np.array([span.start for span in spans], np.int64)
        ends = starts[owners] + np.array([span.end for span in spans], np.int64)
        bases = np.array([first_label[span.type] for span in spans], np.int32)

        misplaced = (begins >= ends) | (begins < starts[owners]) | (ends > starts[owners + 1])
        misplaced[1:] |= begins[1:] < ends[:-1]
        if misplaced.any():
            index = int(np.argmax(misplaced))
            raise CrfnerError(
                f"sentence {owners[index] + 1}: {spans[index]} is empty, out of order, overlaps "
                "another span or lies outside the sentence"
            )
        labels = np.zeros(starts[-1], np.int32)
        labels[ranges(begins, ends - begins)] = np.repeat(bases + INSIDE, ends - begins)
        labels[begins] = bases + BEGIN
        labels[ends - 1] = bases + np.where(ends - begins == 1, SINGLE, END)
        return labels

    def extents(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.opens.take(labels)), np.flatnonzero(self.closes.take(labels)) + 1


class EntityTask(_SpanTask):
    """Typed spans, among tokens that are in none."""

    name = "ner"
    idle_settings = ()
    has_outside = splits_text = True
    _other_labels = ("O",)
    evaluate = staticmethod(evaluate)

    @cached_property
    def bio_names(self) -> tuple[str, ...]:
        return self._named("BIIB")

    def families(self) -> list[np.ndarray]:
        return [self.type_of, self.place_of, self.type_of >= 0]

    def misses(self) -> np.ndarray:
        return np.outer(self.type_of >= 0, self.type_of < 0)

    def usual_margin(self, gold: np.ndarray, sets: np.ndarray | None) -> float:
        """The rarer entities are, the more a model loses by playing safe."""
        if sets is not None:  # a token that may have any label says nothing of that
            gold = first_allowed(gold, sets)[
                (gold >= 0) | ~sets.all(axis=1).take(~gold, mode="clip")
            ]
        outside = np.count_nonzero(gold == 0)
        odds = (outside + 1) / (len(gold) - outside + 1)
        return round(min(1.0, max(0.0, 0.35 * math.log(odds))), 2)

    def usual_threshold(self, sentences: Sequence[Sentence]) -> float:
        """About half the F1 to come. That falls as more mentions are new, and the share of
        mentions seen just once estimates how many will be (Good and Turing)."""
        mentions = Counter(s.mention(span) for s in sentences for span in s.spans)
        new_share = list(mentions.values()).count(1) / max(1, mentions.total())
        return round(0.34 - 0.26 * new_share, 2)


class WordTask(_SpanTask):
    """Segmentation: spans of one type, which cover every character."""

    name = "segment"
    longest_sentence = 2000  # every character is evidence, so whole paragraphs train well
    _other_labels = ()
    evaluate = staticmethod(evaluate_segmentation)

    def __post_init__(self) -> None:
        if len(self.types) > 1:
            raise CrfnerError("to train a segmenter, every span must be a word")

    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        labels = super().encode(sentences)
        if sum(span.end - span.start for s in sentences for span in s.spans) != len(labels):
            raise CrfnerError("to train a segmenter, every character must belong to a word")
        return labels

    @staticmethod
    def default_features(tokenizer: Tokenizer) -> str:
        return "segment"

    @staticmethod
    def units(sentences: Sequence[Sequence[str]]) -> list[str]:
        """One character for each token; a longer token is represented by its first."""
        return [s if isinstance(s, str) else "".join([t[:1] or " " for t in s]) for s in sentences]

    def allowed(self, sentences: Sequence[Sequence[str]]) -> Allowed:
        return word_places(self.units(sentences))

    def families(self) -> list[np.ndarray]:
        return [self.opens, self.closes]


class TagTask(Task):
    """Plain tags, such as parts of speech. Every token is a span, whose type is its label."""

    name = "tags"
    measure = "accuracy"
    scheme = PLAIN
    idle_settings = ("margin", "threshold", "tying", "votes")
    evaluate = staticmethod(evaluate_tags)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.types

    @property
    def bio_names(self) -> tuple[str, ...]:
        return self.types

    @cached_property
    def type_of(self) -> np.ndarray:
        return np.arange(len(self), dtype=np.int64)

    @cached_property
    def closes(self) -> np.ndarray:
        return np.ones(len(self), bool)

    @cached_property
    def legal(self) -> np.ndarray:
        return np.ones((len(self) + 2, len(self)), bool)

    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        for number, sentence in enumerate(sentences, 1):
            if not sentence.has_plain_tags:
                raise CrfnerError(f"sentence {number} lacks plain tags: each token needs its own")
        if len(self) < 2:
            cause = f"every token has the tag {self.types[0]!r}"
            raise CrfnerError(f"{cause}; check {option('label_column')}")
        label_of = {name: label for label, name in enumerate(self.types)}
        starts = starts_of([len(sentence.tokens) for sentence in sentences]).tolist()
        places = [
            a + span.start for a, s in zip(starts, sentences, strict=False) for span in s.spans
        ]
        labels = np.zeros(starts[-1], np.int32)
        labels[places] = [label_of[span.type] for s in sentences for span in s.spans]
        return labels

    def extents(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(labels)), np.arange(1, len(labels) + 1)

    @staticmethod
    def default_features(tokenizer: Tokenizer) -> str:
        return "characters" if tokenizer.by_character else "tags"

    def families(self) -> list[np.ndarray]:
        return [self.type_of]  # a tag's name is any string, and says nothing of its kin


TASKS: dict[str, type[Task]] = {task.name: task for task in (EntityTask, WordTask, TagTask)}
