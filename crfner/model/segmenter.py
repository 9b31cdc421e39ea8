"""The word segmenter: the same CRF over characters, every one of which lies in a word."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.errors import CrfnerError, error_at
from crfner.features.kinds.lexicon import Phrases
from crfner.features.resource import Context, Resource, ResourceSpec, Units
from crfner.features.sources import source_path
from crfner.features.stream import EDGE, Stream
from crfner.features.views import Coded, Group, View, coded_strings
from crfner.model.allowed import BEGIN, SINGLE
from crfner.model.arguments import checked_strings
from crfner.model.model_file import read_model
from crfner.model.predictor import Model
from crfner.model.tasks import PLACES, WordTask
from crfner.text.batch import Columns


class Segmenter(Model):
    """Splits text into words. Any number of threads may use one segmenter at once."""

    task = WordTask.name

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_dictionary": self._dictionary}

    def with_words(self, words: Iterable[str]) -> "Segmenter":
        """A segmenter that always makes words of these: the leftmost, and of those the longest."""
        if isinstance(words, str):
            raise CrfnerError("give a list of words, not one string")
        pieces = self.tokenizer.clean([piece for word in words for piece in word.split()])
        if self._dictionary:
            pieces += self._dictionary.entries()[0]  # type: ignore[arg-type]
        other = replace(self)
        lengths = [str(len(piece)) for piece in pieces]
        other._dictionary = Phrases.build(pieces, lengths, abbreviated=False) if pieces else None
        return other

    def _label(
        self,
        wanted: str,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Columns] = (),
        documents: np.ndarray | None = None,
    ) -> Any:
        """No label is left that would cut a run that must stay whole, or defy the dictionary."""
        return super()._label(wanted, WordTask.units(sentences))

    def word_starts(self, pieces: list[str]) -> np.ndarray:
        """For each character of these texts without white space, whether a word starts there."""
        labels = np.frombuffer(self._label("labels", pieces), np.int32)
        return (labels == BEGIN) | (labels == SINGLE)

    def segment(self, text: str) -> list[str]:
        """The words of a text. Together they are its characters, less the white space."""
        return self.segment_many([text])[0]

    def segment_many(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[str]]:
        if isinstance(texts, str):
            raise CrfnerError("give a list of texts; for one, use segment")
        return self._in_engine(_engine.segment, checked_strings(list(texts), "texts"), n_jobs)


def position_tokens(words: Sequence[Sequence[str]]) -> list[str]:
    """The units of a character-position embedding: ["北京", "市"] gives 北0, 京1, 市0."""
    return [f"{character}{index}" for word in words for index, character in enumerate(word)]


_TAGS = (EDGE, *PLACES)
_GRADES = (0.6, 0.8, 0.95, 0.99)
_GRADED_TAGS = (EDGE, *(f"{place}{grade}" for place in PLACES for grade in range(len(_GRADES) + 1)))


@dataclass(frozen=True, eq=False)
class SegmenterViews(Resource):
    """A segmenter inside a character-level tagger, as a source of features."""

    segmenter: Segmenter
    kind = "segmenter"

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        if not context.tokenizer.by_character:
            raise CrfnerError("a segmenter's features need a corpus with a character in each token")
        source = spec.sources[0]
        segmenter = segmenter_in(read_model(source_path(source, context.notify)))
        if segmenter is None:
            raise error_at(source, None, "is not a segmenter; train one on segmented text")
        return cls(segmenter)

    def units(self, view: str) -> Units | None:
        recipe = [view, hashlib.sha256(self.segmenter.weights.values.data).hexdigest()]
        cut = self.segmenter.segment_many
        return {
            "word": Units("word", recipe, cut),
            "position": Units(
                "character-position", recipe, lambda lines: list(map(position_tokens, cut(lines)))
            ),
        }.get(view)

    def _analysis(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """Each token's label, and its marginals."""

        def analyse() -> tuple[np.ndarray, np.ndarray]:
            problem = self.segmenter.scored(stream.sentences)
            decoder = self.segmenter.decoder
            return decoder.labels(*problem), decoder.marginals(*problem)

        return stream.once(self, analyse)

    def _tag(self, stream: Stream) -> Coded:
        return Coded(stream.spread(self._analysis(stream)[0] + 1), _TAGS)

    def _graded(self, stream: Stream) -> Coded:
        labels, marginals = self._analysis(stream)
        grades = np.searchsorted(_GRADES, marginals[np.arange(len(labels)), labels])
        return Coded(stream.spread(1 + labels * (len(_GRADES) + 1) + grades), _GRADED_TAGS)

    def _marginals(self, stream: Stream) -> Coded:
        rows = np.vstack([np.zeros((1, len(PLACES)), np.float32), self._analysis(stream)[1]])
        return Coded(stream.spread(np.arange(1, len(rows))), rows)

    def _words(self, stream: Stream) -> list[Sequence[str]]:
        tokens = [token for sentence in stream.sentences for token in sentence]
        begins, ends = self.segmenter.labelling.extents(self._analysis(stream)[0])
        return [tokens[b:e] for b, e in zip(begins.tolist(), ends.tolist(), strict=True)]

    def _word(self, stream: Stream) -> Coded:
        words = [["".join(word)] * len(word) for word in self._words(stream)]
        return stream.once((self, "word"), lambda: coded_strings(stream, words))

    def _position(self, stream: Stream) -> Coded:
        units = [position_tokens([word]) for word in self._words(stream)]
        return stream.once((self, "position"), lambda: coded_strings(stream, units))

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        return {
            "tag": self._tag,
            "graded": self._graded,
            "marginals": self._marginals,
            "word": self._word,
            "position": self._position,
        }

    def to_tree(self, used: set[str]) -> Tree:
        return self.segmenter.to_tree()

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        return cls(Segmenter.from_tree(tree, groups))


def segmenter_in(model: Model) -> Segmenter | None:
    """The model itself, or else the segmenter that travels inside it."""
    if isinstance(model, Segmenter):
        return model
    resources = model.space.resources.values()
    return next((each.segmenter for each in resources if isinstance(each, SegmenterViews)), None)
