"""The taggers: of entities, and of plain tags."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from crfner.corpus.schemes import PLAIN, tags_from_spans
from crfner.corpus.sentence import Sentence, Span
from crfner.crf import lattice
from crfner.errors import CrfnerError
from crfner.features import _lookup
from crfner.features.batch import Batch
from crfner.model.arguments import Tokens, checked_texts, listed, unpacked
from crfner.model.predictor import Model, runs_of
from crfner.model.tasks import EntityTask, TagTask
from crfner.text.raw_text import covering_spans

Fixed = Mapping[int, str]
_CHARACTERS_PER_TOKEN = 5


class Entity(NamedTuple):
    """`text` is characters `start` up to `end` of the document."""

    text: str
    type: str
    start: int
    end: int
    confidence: float
    """The model's probability of exactly this span and type."""


class Tagger(Model):
    """Finds entities. Any number of threads may use one tagger at once.

    A sentence is a list of tokens, or a Sentence from `read`, which can carry extra columns. One
    that has raw text is tagged from that text, since its tokens may have been cut by its labels.
    """

    task = EntityTask.name
    labelling: EntityTask | TagTask

    @property
    def types(self) -> tuple[str, ...]:
        return self.labelling.types

    def __repr__(self) -> str:
        return f"<Tagger of {', '.join(self.types)}>"

    def _scored(
        self,
        tokens: Sequence[Sequence[str]],
        columns: Sequence[Sequence[Sequence[str]]],
        fixed: Sequence[Fixed | None] = (),
    ) -> tuple[Batch, np.ndarray]:
        batch = self.compiled.batch(tokens, columns)
        scores = self.compiled.scores(batch)
        for index, own in enumerate(fixed):
            if own is not None and not isinstance(own, Mapping):
                raise CrfnerError(f'fixed tags are a dict such as {{2: "O"}}, not {own!r}')
            if own:
                self._fix(scores[batch.starts[index] : batch.starts[index + 1]], own)
        return batch, scores

    def _fix(self, scores: np.ndarray, fixed: Fixed) -> None:
        """Rule out, in one sentence's scores, the labels that differ from the fixed tags."""
        labels = self.labelling
        names = np.array(labels.bio_names)
        for index, tag in fixed.items():
            if not isinstance(index, Integral) or not 0 <= index < len(scores):
                raise CrfnerError(f"cannot fix token {index!r} of a sentence of {len(scores)}")
            if tag not in labels.bio_names:
                known = ", ".join(dict.fromkeys(labels.bio_names))
                raise CrfnerError(f"cannot fix the tag {tag!r}; the model has {known}")
            inside = labels.scheme != PLAIN and tag[0] == "I"
            if inside and (not index or fixed.get(index - 1, tag)[1:] != tag[1:]):
                raise CrfnerError(f"the fixed tag {tag} at token {index} continues no entity")
            scores[index, : len(names)][names != tag] = -np.inf

    def predict(
        self,
        sentences: Iterable[Tokens],
        n_jobs: int | None = 1,
        *,
        fixed: Sequence[Fixed | None] | None = None,
    ) -> list[list[str]]:
        """Each sentence's tags: BIO tags, or plain ones from a model that was trained on those.

        `fixed` gives, for each sentence, the tags that some tokens must get, such as {2: "B-ROAD"}.
        Such a sentence gets the best path that has them.
        """
        sentences = listed(sentences)
        tokens, columns = unpacked(sentences, self.tokenizer.by_character)
        fixed = list(fixed) if fixed is not None and not isinstance(fixed, Mapping) else fixed
        if fixed is not None and (isinstance(fixed, Mapping) or len(fixed) != len(tokens)):
            raise CrfnerError(f"fixed must list a dict or None for each of {len(tokens)} sentences")

        def tag(run: slice) -> list[list[str]]:
            pinned = fixed[run] if fixed else ()
            batch, scores = self._scored(tokens[run], columns[run], pinned)
            labels = self._decoded(batch, scores)
            if any(pinned):
                mask = np.repeat([bool(own) for own in pinned], batch.lengths)
                labels[mask] = lattice.viterbi(scores, batch.starts, self.chain)[mask]
            return _lookup.name_lists(batch.starts, labels, self.labelling.bio_names)

        tags = self._in_batches(tokens, tag, n_jobs)
        for index, spans in self._from_raw_text(sentences, n_jobs).items():
            if not (fixed and fixed[index]):
                tags[index] = tags_from_spans(spans, len(tokens[index]))
        return tags

    def predict_nbest(
        self, sentence: Tokens, n: int = 5, *, fixed: Fixed | None = None
    ) -> list[tuple[list[str], float]]:
        """Up to `n` taggings of one sentence with their probabilities, likeliest first."""
        if not isinstance(n, Integral) or n < 1:
            raise CrfnerError(f"n must be a whole number from 1, not {n!r}")
        _, scores = self._scored(*unpacked([sentence], self.tokenizer.by_character), [fixed])
        names = self.labelling.bio_names
        paths = lattice.best_paths(scores, self.chain, n)
        return [([names[label] for label in path], chance) for path, chance in paths]

    def find_spans(
        self, sentences: Sequence[Sentence], n_jobs: int | None = 1
    ) -> list[tuple[Span, ...]]:
        sentences = listed(sentences)
        tokens, columns = unpacked(sentences, self.tokenizer.by_character)
        from_text = self._from_raw_text(sentences, n_jobs)
        tokens = [() if index in from_text else own for index, own in enumerate(tokens)]

        def find(run: slice) -> list[tuple[Span, ...]]:
            batch, scores = self._scored(tokens[run], columns[run])
            return self.labelling.spans(self._decoded(batch, scores), batch.starts)

        found = self._in_batches(tokens, find, n_jobs)
        return [from_text.get(index, spans) for index, spans in enumerate(found)]

    def _from_raw_text(
        self, sentences: Sequence[Any], n_jobs: int | None
    ) -> dict[int, tuple[Span, ...]]:
        """The spans of those sentences that have raw text, by index, over their own tokens."""
        if Sentence not in map(type, sentences):
            return {}
        raw = {i: each for i, each in enumerate(sentences) if self.splitter.is_raw(each)}
        found = self.extract_many([sentence.text for sentence in raw.values()], n_jobs)
        return {
            index: covering_spans(sentence, [Span(e.start, e.end, e.type) for e in entities])
            for (index, sentence), entities in zip(raw.items(), found, strict=True)
        }

    def find_confident_spans(
        self, sentences: Sequence[Tokens], n_jobs: int | None = 1
    ) -> list[dict[Span, float]]:
        """The spans of the tokens as they are given, each with its probability."""
        tokens, columns = unpacked(sentences, self.tokenizer.by_character)

        def find(run: slice) -> list[dict[Span, float]]:
            batch, scores = self._scored(tokens[run], columns[run])
            starts, types = batch.starts.tolist(), self.types
            found: list[dict[Span, float]] = [{} for _ in starts[1:]]
            for index, begin, end, kind, chance in self._confident(batch, scores):
                found[index][Span(begin - starts[index], end - starts[index], types[kind])] = chance
            return found

        return self._in_batches(tokens, find, n_jobs)

    def _confident(self, batch: Batch, scores: np.ndarray) -> list[lattice.ConfidentSpan]:
        return self.labelling.confident_spans(scores, batch.starts, self.chain, self.threshold)

    def extract(self, text: str) -> list[Entity]:
        """The entities of raw text, which is split as the training corpus was."""
        if not isinstance(text, str):
            raise CrfnerError("extract takes one string; for lists of tokens, use predict")
        return self._extracted((text,))[0]

    def extract_many(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[Entity]]:
        """The entities of each text. None crosses a paragraph break."""
        documents = checked_texts(texts)
        size = 1 if self.tokenizer.by_character else _CHARACTERS_PER_TOKEN
        return self._in_batches(documents, lambda r: self._extracted(documents[r]), n_jobs, size)

    def _extracted(self, texts: Sequence[str]) -> list[list[Entity]]:
        sentences, owners = self.breaks.sentences(self.tokenizer.cut(texts))
        found: list[list[Entity]] = [[] for _ in texts]
        parts = [(sentences, owners)]
        if len(sentences.edges) > 4 * self._batch_tokens:  # over twice the tokens of a batch
            parts = [(sentences[r], owners[r]) for r in runs_of(sentences, self._batch_tokens)]
        for part, owned in parts:
            edges, types = part.edges, self.labelling.types
            for index, first, last, kind, chance in self._confident(*self._scored(part, ())):
                start, end = edges[2 * first], edges[2 * last - 1]
                mention = part.texts[index][start:end]
                found[owned[index]].append(Entity(mention, types[kind], start, end, chance))
        return found

    def attributes(self, sentence: Tokens) -> list[dict[str, float]]:
        """The named features of each token that the model knows, with their values."""
        design = self.space.encode(*unpacked([sentence], self.tokenizer.by_character))
        design = design.without_blocks()
        names = self.space.names(design.ids)
        values = [1.0] * len(names) if design.values is None else design.values.tolist()
        rows: list[dict[str, float]] = []
        for first, last in pairwise(design.offsets.tolist()):
            rows.append({})
            for name, value in zip(names[first:last], values[first:last], strict=True):
                rows[-1][name] = rows[-1].get(name, 0.0) + value
        return rows


class PlainTagger(Tagger):
    """Gives every token one tag, such as its part of speech.

    `extract` returns an Entity for every token of the text, whose type is its tag. A sentence keeps
    the tokens that it was given, even if it has raw text too.
    """

    task = TagTask.name


def entities_of(
    text: str, offsets: Sequence[tuple[int, int]], spans: Mapping[Span, float]
) -> list[Entity]:
    extents = [(offsets[span.start][0], offsets[span.end - 1][1]) for span in spans]
    return [
        Entity(text[start:end], span.type, start, end, confidence)
        for (start, end), (span, confidence) in zip(extents, spans.items(), strict=True)
    ]
