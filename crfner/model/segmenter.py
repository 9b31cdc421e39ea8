"""The word segmenter: the same CRF over characters, every one of which lies in a word."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from crfner.archive import Tree
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import within_runs
from crfner.crf import lattice
from crfner.errors import CrfnerError, error_at
from crfner.features import _lookup
from crfner.features.batch import EDGE, Batch
from crfner.features.kinds.lexicon import LENGTH_CLASSES, Phrases
from crfner.features.resource import Context, Resource, ResourceSpec, Units
from crfner.features.sources import source_path
from crfner.features.views import Coded, Group, View, coded_strings
from crfner.files import StrPath
from crfner.formats.lines import read_lines
from crfner.model.model_file import read_model
from crfner.model.predictor import Model
from crfner.model.tasks import BEGIN, END, INSIDE, PLACES, SINGLE, WordTask


class Segmenter(Model):
    """Splits text into words. Any number of threads may use one segmenter at once."""

    task = WordTask.name
    _dictionary: Phrases | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_dictionary": self._dictionary}

    def with_words(self, words: Iterable[str]) -> "Segmenter":
        """A segmenter that always makes words of these: the leftmost, and of those the longest."""
        if isinstance(words, str):
            raise CrfnerError("give a list of words, not one string")
        pieces = [piece for word in words for piece in word.split()]
        if self._dictionary:
            pieces += self._dictionary.entries()[0]  # type: ignore[arg-type]
        other = replace(self)
        lengths = [str(len(piece)) for piece in pieces]
        other._dictionary = Phrases.build(pieces, lengths, abbreviated=False) if pieces else None
        return other

    def _scored(self, pieces: Sequence[str]) -> tuple[Batch, np.ndarray]:
        """Scores in which no label cuts a run that must stay whole, or defies the dictionary."""
        batch = self.compiled.batch(pieces)
        scores = self.compiled.scores(batch)
        whole = np.frombuffer(within_runs(pieces), bool)  # no word may start here
        scores[np.flatnonzero(whole)[:, None], [BEGIN, SINGLE]] = -np.inf
        _set_apart(batch, scores, whole)
        if self._dictionary:
            _force_words(self._dictionary, batch, scores, whole)
        return batch, scores

    def _labelled(self, pieces: Sequence[str]) -> tuple[Batch, np.ndarray]:
        batch, scores = self._scored(pieces)
        return batch, self._decoded(batch, scores)

    def find_spans(
        self, sentences: Sequence[Sentence], n_jobs: int | None = 1
    ) -> list[tuple[Span, ...]]:
        pieces = [_characters(sentence.tokens) for sentence in sentences]

        def find(run: slice) -> list[tuple[Span, ...]]:
            batch, labels = self._labelled(pieces[run])
            return self.labelling.spans(labels, batch.starts)

        return self._in_batches(pieces, find, n_jobs)

    def segment(self, text: str) -> list[str]:
        """The words of a text. Together they are its characters, less the white space."""
        return self.segment_many([text])[0]

    def segment_many(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[str]]:
        if isinstance(texts, str):
            raise CrfnerError("give a list of texts; for one, use segment")
        documents = list(texts)

        def cut(run: slice) -> list[list[str]]:
            pieces_of = [tree.split() for tree in documents[run]]
            pieces = [piece for own in pieces_of for piece in own]
            batch, labels = self._labelled(pieces)
            starts = batch.starts[list(accumulate(map(len, pieces_of), initial=0))]
            singles = batch.ids, batch.types.words
            return _lookup.word_lists("".join(pieces), starts, labels >= END, *singles)

        return self._in_batches(documents, cut, n_jobs)


def position_tokens(words: Sequence[Sequence[str]]) -> list[str]:
    """The units of a character-position embedding: ["北京", "市"] gives 北0, 京1, 市0."""
    return [f"{character}{index}" for word in words for index, character in enumerate(word)]


def read_dictionary(path: StrPath) -> list[str]:
    """A word on each line. What follows it, such as jieba's frequency and tag, is ignored."""
    return [fields[0] for _, line in read_lines(path) if (fields := line.split())]


def _characters(tokens: Sequence[str]) -> str:
    """One character for each token; a longer token is represented by its first."""
    return tokens if isinstance(tokens, str) else "".join([token[:1] or " " for token in tokens])


def _oddities(characters: list[str]) -> np.ndarray:
    """2 for an emoji; 1 for a sign that, within an unbreakable run, makes it a link or address."""
    points = np.array([0 if character is EDGE else ord(character) for character in characters])
    emoji = ((points >= 0x2600) & (points < 0x27C0)) | ((points >= 0x1F000) & (points < 0x1FB00))
    return (2 * emoji + np.isin(points, (ord("/"), ord("@")))).astype(np.int32)


def _set_apart(batch: Batch, scores: np.ndarray, whole: np.ndarray) -> None:
    """Make a word of each emoji, link and address, of which training text has few or none."""
    odd = batch.by_type(_oddities, _oddities)
    if odd.any():
        units = np.cumsum(~whole[:-1])  # numbers the unbreakable runs and the other characters
        marked = np.zeros(len(units) + 1, bool)
        marked[units[odd.take(batch.positions) + whole[:-1] >= 2]] = True
        firsts = np.flatnonzero(~whole[:-1] & (marked[units] | marked[units - 1]))
        scores[firsts[:, None], [INSIDE, END]] = -np.inf


def _longest_entries(dictionary: Phrases, batch: Batch) -> np.ndarray:
    """The length of the longest entry that starts at each character, or 0."""
    kinds = dictionary.marks(batch)[0].take(batch.positions) // LENGTH_CLASSES
    return np.array([0, *map(int, dictionary.types)]).take(kinds)


def _force_words(dictionary: Phrases, batch: Batch, scores: np.ndarray, whole: np.ndarray) -> None:
    lengths, text = _longest_entries(dictionary, batch), "".join(map(_characters, batch.sentences))
    free_from = 0
    for start in np.flatnonzero((lengths > 0) & ~whole[:-1]).tolist():
        end = start + int(lengths[start])
        while start >= free_from and whole[end]:  # it would cut a run, but a shorter one may not
            shorter = Batch([text[start : end - 1]], batch.types, 1)
            end = start + int(_longest_entries(dictionary, shorter)[:1].sum())
        if free_from <= start < end:
            places = [SINGLE] if end - start == 1 else [BEGIN, *[INSIDE] * (end - start - 2), END]
            scores[start:end] = -np.inf
            scores[range(start, end), places] = 0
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
            raise error_at(source, None, "is not a segmenter; train one with --task segment")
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

    def _analysis(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each token's label, and its marginals."""

        def analyse() -> tuple[np.ndarray, np.ndarray]:
            _, scores = self.segmenter._scored([_characters(each) for each in batch.sentences])
            problem = scores, batch.starts, self.segmenter.chain
            return lattice.viterbi(*problem), lattice.marginals(*problem)[0]

        return batch.once(self, analyse)

    def _tag(self, batch: Batch) -> Coded:
        return Coded(batch.spread(self._analysis(batch)[0] + 1), _TAGS)

    def _graded(self, batch: Batch) -> Coded:
        labels, marginals = self._analysis(batch)
        grades = np.searchsorted(_GRADES, marginals[np.arange(len(labels)), labels])
        return Coded(batch.spread(1 + labels * (len(_GRADES) + 1) + grades), _GRADED_TAGS)

    def _marginals(self, batch: Batch) -> Coded:
        rows = np.vstack([np.zeros((1, len(PLACES)), np.float32), self._analysis(batch)[1]])
        return Coded(batch.spread(np.arange(1, len(rows))), rows)

    def _words(self, batch: Batch) -> list[Sequence[str]]:
        tokens = [token for sentence in batch.sentences for token in sentence]
        begins, ends = self.segmenter.labelling.extents(self._analysis(batch)[0])
        return [tokens[b:e] for b, e in zip(begins.tolist(), ends.tolist(), strict=True)]

    def _word(self, batch: Batch) -> Coded:
        words = [["".join(word)] * len(word) for word in self._words(batch)]
        return batch.once((self, "word"), lambda: coded_strings(batch, words))

    def _position(self, batch: Batch) -> Coded:
        units = [position_tokens([word]) for word in self._words(batch)]
        return batch.once((self, "position"), lambda: coded_strings(batch, units))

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
