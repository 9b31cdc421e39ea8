"""The one step from inputs to a batch.

A file of character spans is read with its tokens cut at the entities' edges, which gives those
edges away. So a sentence that has its raw text is split afresh, with no sight of its labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Sentence, is_by_character
from crfner.corpus.tokenizer import Reading, Tokenizer
from crfner.text.batch import Batch, Columns, Finder, Input, as_sentence
from crfner.text.breaks import Breaks
from crfner.text.located import Spans, located_spans
from crfner.text.regrouping import Regrouped, Sentences, coarser, finer, read_as
from crfner.text.unspaced import Words


@dataclass(frozen=True)
class Splitter:
    """How a model turns text into the sentences that it labels."""

    tokenizer: Tokenizer
    breaks: Breaks
    keeps_tokens: bool = False
    """Whether a sentence keeps its tokens although it has raw text, as it must for a model that
    reads their columns or tags every one."""
    words: Words | None = None
    """How to split the scripts that have no spaces."""
    long_tokens: frozenset[str] | None = None
    """Of a model of characters: the longer tokens that it knows. It reads any other given word as
    its characters. With None, no given token is cut."""

    def is_raw(self, given: Input) -> bool:
        if isinstance(given, Sentence):
            return given.has_text and not self.keeps_tokens
        return isinstance(given, str)

    def _read(self, texts: Sequence[str], breaks: Breaks | None) -> Reading:
        """As `Tokenizer.read`, for any script."""
        cut = self.words.cut(self.tokenizer, self.tokenizer.clean(texts)) if self.words else None
        return self.tokenizer.read(texts, breaks, cut)

    def _cut(self, texts: Sequence[str]) -> tuple[Cut, Cut]:
        return self._read(texts, None)[:2]

    def _spelt(self, sentences: Sentences) -> Sentences:
        return self.words.spelt(sentences) if self.words else sentences

    def of_texts(self, texts: Sequence[str]) -> Batch:
        """As `batch`, for inputs that are all strings."""
        cut, written, owners = self._read(texts, self.breaks)
        batch = Batch(texts, self._spelt(cut), owners, [True] * len(texts), (), written.edges)
        batch.texts, batch.edges = texts, written.edges
        if self.words and not self.keeps_tokens:
            batch.trims_spaces = bool(self.words.space)
        return batch

    def batch(self, inputs: Sequence[Input]) -> Batch:
        kinds = set(map(type, inputs))
        if kinds == {str}:
            return self.of_texts(inputs)  # type: ignore[arg-type]
        batch, regrouped = self._as_given(inputs, kinds), Regrouped()
        if self.long_tokens is not None:
            regrouped = finer(batch, self._cut, self.long_tokens)
        if self.words and not self.keeps_tokens:
            regrouped |= coarser(batch, self._cut)
            batch.trims_spaces = bool(self.words.space)
        return read_as(batch, regrouped, lambda own: self._spelt(self.tokenizer.clean_tokens(own)))

    def _as_given(self, inputs: Sequence[Input], kinds: set[type]) -> Batch:
        if kinds <= {list, tuple}:
            read = self.tokenizer.clean_tokens(inputs)  # type: ignore[arg-type]
            return Batch(inputs, read, range(len(inputs)), [False] * len(inputs))
        given, raw = list(map(as_sentence, inputs)), list(map(self.is_raw, inputs))
        cut = self.of_texts([s.located[0] for s, is_raw in zip(given, raw, strict=True) if is_raw])
        if all(raw):
            return Batch(inputs, cut.sentences, cut.owners, raw, (), cut.edges)
        sentences: list[Sequence[str]] = []
        owners: list[int] = []
        columns: list[Columns] = []
        done, read = 0, self.tokenizer.clean_tokens([sentence.tokens for sentence in given])
        for index, sentence in enumerate(given):
            own = [read[index]]
            if raw[index]:
                own = [cut.sentences[s] for s in range(*cut.firsts[done : done + 2])]
                done += 1
            sentences += own
            owners += [index] * len(own)
            columns += [() if raw[index] else sentence.columns] * len(own)
        return Batch(inputs, sentences, owners, raw, columns, cut.edges)

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """The tokens of each text, as features read them."""
        batch = self.of_texts(texts)
        sentences = list(batch.sentences)
        return [list(chain(*sentences[first:last])) for first, last in pairwise(batch.firsts)]

    def locate(self, finder: Finder, sentences: Sequence[Sentence]) -> list[Spans]:
        """What `finder` finds in each sentence, as located spans."""
        batch = self.batch(sentences)
        found = zip(sentences, batch.spans(finder.find(batch)), batch.raw, strict=True)
        return [spans if raw else located_spans(given, spans) for given, spans, raw in found]


def general_splitter(sentences: Sequence[Sentence]) -> Splitter:
    """For a system that keeps no tokenizer of ours. Names often follow a # or precede a hyphen."""
    by_character = is_by_character(sentences[:1000])
    return Splitter(Tokenizer(by_character, hashtags=False, word_hyphens=False), Breaks())
