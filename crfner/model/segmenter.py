"""The word segmenter: the same CRF over characters, every one of which lies in a word."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np

from crfner.archive import Tree
from crfner.corpus.marks import Cleaned, cleaned
from crfner.crf.rows import starts_of
from crfner.errors import CrfnerError, error_at
from crfner.features import _lookup
from crfner.features.compiled import ScoredStream
from crfner.features.kinds.lexicon import LENGTH_CLASSES, Phrases
from crfner.features.resource import Context, Resource, ResourceSpec, Units
from crfner.features.sources import source_path
from crfner.features.stream import EDGE, Stream
from crfner.features.views import Coded, Group, View, coded_strings
from crfner.model.allowed import BEGIN, END, EXACTLY, GOES_ON, INSIDE, SINGLE, word_places
from crfner.model.model_file import read_model
from crfner.model.predictor import Model
from crfner.model.tasks import PLACES, WordTask
from crfner.text.batch import Columns, runs_of


class Segmenter(Model):
    """Splits text into words. Any number of threads may use one segmenter at once."""

    task = WordTask.name
    _dictionary: Phrases | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_dictionary": self._dictionary}

    def _clean(self, pieces: Sequence[str]) -> Cleaned:
        return cleaned(pieces, expands=False) if self.tokenizer.cleans else Cleaned(pieces, pieces)

    def with_words(self, words: Iterable[str]) -> "Segmenter":
        """A segmenter that always makes words of these: the leftmost, and of those the longest."""
        if isinstance(words, str):
            raise CrfnerError("give a list of words, not one string")
        pieces = list(self._clean([piece for word in words for piece in word.split()]).texts)
        if self._dictionary:
            pieces += self._dictionary.entries()[0]  # type: ignore[arg-type]
        other = replace(self)
        lengths = [str(len(piece)) for piece in pieces]
        other._dictionary = Phrases.build(pieces, lengths, abbreviated=False) if pieces else None
        return other

    def scored(
        self,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Columns] = (),
        documents: np.ndarray | None = None,
    ) -> tuple[np.ndarray, ScoredStream]:
        """No label is left that would cut a run that must stay whole, or defy the dictionary."""
        pieces = WordTask.units(sentences)
        (scores, stream), allowed = super().scored(pieces), word_places(pieces)
        if self._dictionary:
            _force_words(self._dictionary, stream, allowed.codes)
        allowed.impose(scores)
        return scores, stream

    def word_starts(self, pieces: list[str]) -> np.ndarray:
        """For each character of these texts without white space, whether a word starts there."""

        def starts(run: slice) -> list[np.ndarray]:
            scores, stream = self.scored(pieces[run])
            return [np.isin(self.decoder.labels(scores, stream.starts), (BEGIN, SINGLE))]

        runs = runs_of(map(len, pieces), self._batch_tokens)
        return np.concatenate(self._in_runs(runs, starts, 1))

    def segment(self, text: str) -> list[str]:
        """The words of a text. Together they are its characters, less the white space."""
        return self.segment_many([text])[0]

    def segment_many(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[str]]:
        if isinstance(texts, str):
            raise CrfnerError("give a list of texts; for one, use segment")
        documents = list(texts)

        def cut(run: slice) -> list[list[str]]:
            pieces_of = [text.split() for text in documents[run]]
            pieces = [piece for own in pieces_of for piece in own]
            clean, text = self._clean(pieces), "".join(pieces)
            scores, stream = self.scored(clean.texts)
            ends = self.decoder.labels(scores, stream.starts) >= END
            starts, ids = stream.starts, stream.ids
            if clean.texts is not pieces:  # the words are made of the text's own characters
                starts, ids = starts_of(list(map(len, pieces))), stream.types.ids_of([text], 0)
                ends = _written_ends(ends, clean, stream.starts, starts)
            starts = starts[list(accumulate(map(len, pieces_of), initial=0))]
            return _lookup.word_lists(text, starts, ends, ids, stream.types.words)

        return self._in_runs(runs_of(map(len, documents), self._batch_tokens), cut, n_jobs)


def _written_ends(
    ends: np.ndarray, clean: Cleaned, starts: np.ndarray, written_starts: np.ndarray
) -> np.ndarray:
    """Which written characters end a word. One that was not read goes with the next that was."""
    unread = []
    for index, changes in chain.from_iterable(step.items() for step in clean.steps):
        first = starts[index]
        for start, end, plain in changes:
            unread += [first + start] * (end - start - len(plain))
            first -= end - start - len(plain)
    if unread:
        ends = np.insert(ends, unread, False)
        ends[written_starts[1:] - 1] = True
    return ends


def position_tokens(words: Sequence[Sequence[str]]) -> list[str]:
    """The units of a character-position embedding: ["北京", "市"] gives 北0, 京1, 市0."""
    return [f"{character}{index}" for word in words for index, character in enumerate(word)]


def _longest_entries(dictionary: Phrases, stream: Stream) -> np.ndarray:
    """The length of the longest entry that starts at each character, or 0."""
    kinds = dictionary.marks(stream)[0].take(stream.positions) // LENGTH_CLASSES
    return np.array([0, *map(int, dictionary.types)]).take(kinds)


def _force_words(dictionary: Phrases, stream: Stream, codes: np.ndarray) -> None:
    lengths, text = _longest_entries(dictionary, stream), "".join(WordTask.units(stream.sentences))
    whole = np.append(codes == GOES_ON, False)
    free_from = 0
    for start in np.flatnonzero((lengths > 0) & ~whole[:-1]).tolist():
        end = start + int(lengths[start])
        while start >= free_from and whole[end]:  # it would cut a run, but a shorter one may not
            shorter = Stream([text[start : end - 1]], stream.types, 1)
            end = start + int(_longest_entries(dictionary, shorter)[:1].sum())
        if free_from <= start < end:
            places = [SINGLE] if end - start == 1 else [BEGIN, *[INSIDE] * (end - start - 2), END]
            codes[start:end] = np.add(EXACTLY, places)
            free_from = end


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
            problem = self.segmenter.scored(stream.sentences)[0], stream.starts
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
