"""The taggers: of entities, and of plain tags."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, repeat
from numbers import Integral

import numpy as np

from crfner import _engine
from crfner.corpus.nesting import outermost
from crfner.corpus.schemes import PLAIN, tags_from_spans
from crfner.corpus.sentence import Sentence
from crfner.crf import lattice
from crfner.crf.rows import starts_of
from crfner.errors import CrfnerError
from crfner.model.allowed import Allowed
from crfner.model.arguments import Tokens, checked_sentences, checked_texts
from crfner.model.predictor import Model
from crfner.model.tasks import EntityTask, TagTask
from crfner.text.batch import Batch, Entity, Input, as_sentence

Fixed = Mapping[int, str]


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

    def _as_given(self, sentence: Tokens) -> Batch:
        """Of one sentence in its own tokens, even if it has raw text too."""
        given = checked_sentences([sentence], self.tokenizer.by_character)
        return replace(self.splitter, keeps_tokens=True).batch(given)

    def _allowed(self, fixed: Fixed, length: int) -> Allowed:
        if not isinstance(fixed, Mapping):
            raise CrfnerError(f'fixed tags are a dict such as {{2: "O"}}, not {fixed!r}')
        names, codes = self.labelling.bio_names, np.zeros(length, np.int32)
        for code, (index, tag) in enumerate(fixed.items(), 1):
            if not isinstance(index, Integral) or not 0 <= index < length:
                raise CrfnerError(f"cannot fix token {index!r} of a sentence of {length}")
            if tag not in names:
                known = ", ".join(dict.fromkeys(names))
                raise CrfnerError(f"cannot fix the tag {tag!r}; the model has {known}")
            inside = self.labelling.scheme != PLAIN and tag[0] == "I"
            if inside and (not index or fixed.get(index - 1, tag)[1:] != tag[1:]):
                raise CrfnerError(f"the fixed tag {tag} at token {index} continues no entity")
            codes[index] = code
        sets = [[tag in (None, name) for name in names] for tag in (None, *fixed.values())]
        return Allowed(codes, np.array(sets))

    def _scores_under(self, sentence: Tokens, fixed: Fixed | None) -> tuple[np.ndarray, np.ndarray]:
        """One sentence's scores, with only the labels that fit its fixed tags, and the row of each
        given token. A word that is read as characters has the row, and the tag, of its first."""
        batch = self._as_given(sentence)
        scores = self.scored(batch.sentences, batch.columns)[0]
        rows = np.arange(len(scores))
        if batch.regrouped:
            rows = np.unique(list(batch.given_tokens.values()), return_index=True, axis=0)[1]
            self._keep_words_whole(scores, rows)
        if fixed is not None:
            codes, sets = self._allowed(fixed, len(rows))
            spread = np.zeros(len(scores), np.int32)
            spread[rows] = codes
            Allowed(spread, sets).impose(scores)
        return scores, rows

    def _keep_words_whole(self, scores: np.ndarray, firsts: np.ndarray) -> None:
        """Let no entity begin or end inside a word, given the first character of each."""
        if isinstance(task := self.labelling, EntityTask):
            inner = np.setdiff1d(np.arange(len(scores)), firsts)
            scores[np.ix_(inner, np.flatnonzero(task.opens))] = -np.inf
            scores[np.ix_(inner - 1, np.flatnonzero(task.closes))] = -np.inf

    def _tags(self, batch: Batch) -> list[list[str]]:
        if any(batch.raw) or batch.regrouped:
            lengths = (len(as_sentence(each).tokens) for each in batch.inputs)
            schemes = repeat(self.labelling.scheme)
            return list(
                map(tags_from_spans, map(outermost, self._own_spans(batch)), lengths, schemes)
            )
        return self._label("tags", batch.sentences, batch.columns, self.documents(batch))

    def predict(
        self,
        sentences: Iterable[Tokens],
        n_jobs: int | None = 1,
        *,
        fixed: Sequence[Fixed | None] | None = None,
    ) -> list[list[str]]:
        """Each sentence's tags: BIO tags, or plain ones from a model that was trained on those.
        Where entities nest, they are the tags of the outermost.

        `fixed` gives, for each sentence, the tags that some tokens must get, such as {2: "B-ROAD"}.
        Such a sentence is read alone, and gets the best path that has them.
        """
        given = checked_sentences(sentences, self.tokenizer.by_character)
        if fixed is None:
            as_given = self.words is None and self.long_tokens is None
            if as_given and not (given and isinstance(given[0], Sentence)):  # then none is one
                return self._in_engine(_engine.predict, given, n_jobs)
            return self._in_batches(given, self._tags, n_jobs)
        if isinstance(fixed, Mapping) or len(fixed := list(fixed)) != len(given):
            raise CrfnerError(f"fixed must list a dict or None for each of {len(given)} sentences")
        pinned = {index: own for index, own in enumerate(fixed) if own is not None and own != {}}
        idle = {index for index in pinned if not as_sentence(given[index]).document}
        tags = self.predict([() if i in idle else s for i, s in enumerate(given)], n_jobs)
        for index, own in pinned.items():
            scores, rows = self._scores_under(given[index], own)
            path = replace(self.decoder, threshold=0).labels(scores, starts_of([len(scores)]))
            tags[index] = [self.labelling.bio_names[label] for label in path[rows]]
        return tags

    def predict_nbest(
        self, sentence: Tokens, n: int = 5, *, fixed: Fixed | None = None
    ) -> list[tuple[list[str], float]]:
        """Up to `n` taggings of one sentence with their probabilities, likeliest first."""
        if not isinstance(n, Integral) or n < 1:
            raise CrfnerError(f"n must be a whole number from 1, not {n!r}")
        (scores, rows), names = self._scores_under(sentence, fixed), self.labelling.bio_names
        chances = Counter[tuple[str, ...]]()  # plain tags may differ only inside a word
        for path, chance in lattice.best_paths(scores, self.decoder.chain, n):
            chances[tuple(names[path[row]] for row in rows)] += chance  # type: ignore[assignment]
        return [(list(tags), chance) for tags, chance in chances.most_common()]

    def _entities(self, batch: Batch) -> list[list[Entity]]:
        return batch.entities(self.find(batch))

    def find_entities(self, inputs: Sequence[Input], n_jobs: int | None = 1) -> list[list[Entity]]:
        """Those of each raw text or sentence. A sentence with no text counts its tokens, joined."""
        if self.words is None and set(map(type, inputs)) <= {str}:
            return self._in_engine(_engine.extract, inputs, n_jobs)
        return self._in_batches(inputs, self._entities, n_jobs)

    def extract(self, text: str) -> list[Entity]:
        """The entities of raw text, which is split as the training corpus was.

        Where they nest, each comes before those within it.
        """
        if not isinstance(text, str):
            raise CrfnerError("extract takes one string; for lists of tokens, use predict")
        if self.words is None:
            return _engine.extract(self.native, (text,), self.threshold)[0]
        return self._entities(self.splitter.of_texts((text,)))[0]

    def extract_many(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[Entity]]:
        """The entities of each text. None crosses a paragraph break."""
        if self.words is None:
            return self._in_engine(_engine.extract, checked_texts(texts), n_jobs)
        return self.find_entities(checked_texts(texts), n_jobs)

    def attributes(self, sentence: Tokens) -> list[dict[str, float]]:
        """The named features of each token that the model knows, with their values.

        A model of characters gives those of each character of the words that it is given.
        """
        batch = self._as_given(sentence)
        design = self.space.encode(batch.sentences, batch.columns)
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
