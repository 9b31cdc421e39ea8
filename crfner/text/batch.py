"""The batch: what every model reads, in training, scoring and tagging alike."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from math import nan
from typing import NamedTuple, Protocol

from crfner.corpus.cut import Cut, Numbers
from crfner.corpus.nesting import still_apart
from crfner.corpus.sentence import Offsets, Sentence, Span, documents_in
from crfner.lazy import cached_property
from crfner.text.located import Spans, holders

Input = str | Sequence[str] | Sentence
"""A raw text, a list of tokens, or a sentence of a corpus."""
Columns = Sequence[Sequence[str]]


class Entity(NamedTuple):
    """`text` is characters `start` up to `end` of the document."""

    text: str
    type: str
    start: int
    end: int
    confidence: float
    """The model's probability of exactly this span and type."""


class Found(NamedTuple):
    """The spans that a model found in a batch, in order: each before any within it."""

    spans: list[tuple[int, int, int, int, float]]
    """Each has its sentence, its begin and end among all the batch's tokens, its index in `types`,
    and its probability."""
    types: Sequence[str]


class Finder(Protocol):
    """Anything that labels text: a CRF, a checkpoint, an LSTM or a file of predictions."""

    def find(self, batch: "Batch") -> Found: ...


def lengths_of(sentences: Sequence[Sequence[str]]) -> Iterable[int]:
    return sentences.lengths if isinstance(sentences, Cut) else map(len, sentences)


def runs_of(lengths: Iterable[int], most: int) -> Iterator[slice]:
    """Runs of whole items, whose lengths add up to about `most`."""
    ends = list(accumulate(lengths))
    start = 0
    while start < len(ends):
        reached = bisect_left(ends, most + (ends[start - 1] if start else 0), start)
        # Empty sentences take room too, for the edges between them.
        end = min(reached + 1, start + most)
        yield slice(start, end)
        start = end


def as_sentence(given: Input) -> Sentence:
    if isinstance(given, str):
        return Sentence((), text=given, offsets=())
    return given if isinstance(given, Sentence) else Sentence(given)


@dataclass(eq=False)
class Batch:
    """Inputs as sentences of tokens, with the way back. Only a `Splitter` makes one."""

    inputs: Sequence[Input]
    sentences: Sequence[Sequence[str]]
    """As features read them."""
    owners: Sequence[int]
    """The input that each sentence is from. Every input has at least one."""
    raw: Sequence[bool]
    """For each input, whether its text was split here; if not, it keeps its tokens."""
    columns: Sequence[Columns] = ()
    """For each sentence, if any has them."""
    cut_edges: "Numbers | None" = None
    """As `edges`, for the tokens of the raw inputs alone."""
    regrouped: Mapping[int, Offsets] = field(default_factory=dict)
    """The inputs whose given words are read as characters, or the reverse, and where those lie."""
    trims_spaces: bool = False
    """Whether spaces in raw text are tokens, and are to be left off the ends of what is found."""

    @cached_property
    def starts(self) -> list[int]:
        """Each sentence's first token, and then the number of tokens."""
        return list(accumulate(lengths_of(self.sentences), initial=0))

    @cached_property
    def firsts(self) -> list[int]:
        """Each input's first sentence, and then the number of sentences."""
        return [bisect_left(self.owners, index) for index in range(len(self.inputs) + 1)]

    @cached_property
    def document_starts(self) -> list[int]:
        """Each document's first sentence, and then the number of sentences."""
        documents = documents_in(list(map(as_sentence, self.inputs)))
        return [*(self.firsts[document.start] for document in documents), len(self.sentences)]

    @cached_property
    def texts(self) -> Sequence[str]:
        """What each input's offsets count: its raw text, or else its tokens joined."""
        return [
            each if isinstance(each, str) else as_sentence(each).located[0] for each in self.inputs
        ]

    @cached_property
    def edges(self) -> Numbers:
        """Token t is characters `edges[2 * t]` up to `edges[2 * t + 1]` of its input's text."""
        cut, used, edges = self.cut_edges or array("q"), 0, array("q")
        if all(self.raw):
            return cut
        for index, (first, last) in enumerate(pairwise(self.firsts)):
            if self.raw[index]:
                edges += cut[used : (used := used + 2 * (self.starts[last] - self.starts[first]))]
            else:
                own = self.regrouped.get(index) or as_sentence(self.inputs[index]).located[1]
                edges.extend(chain.from_iterable(own))
        return edges

    def offsets(self, first: int, last: int) -> list[tuple[int, int]]:
        """Of the tokens of those sentences."""
        own = self.edges[2 * self.starts[first] : 2 * self.starts[last]]
        return list(zip(own[::2], own[1::2], strict=True))

    def found(self, spans_of_each: Iterable[Iterable[Span]]) -> Found:
        """From a system that gives each sentence's spans, and no probabilities."""
        types: dict[str, int] = {}
        spans = [
            (index, shift + start, shift + end, types.setdefault(name, len(types)), nan)
            for index, (shift, own) in enumerate(zip(self.starts, spans_of_each, strict=False))
            for start, end, name in own
        ]
        return Found(spans, list(types))

    @cached_property
    def given_tokens(self) -> dict[int, tuple[int, int]]:
        """For each regrouped token, the first and the last of its input's tokens that it has."""
        found: dict[int, tuple[int, int]] = {}
        for index, offsets in self.regrouped.items():
            given = as_sentence(self.inputs[index]).located[1]
            lasts = holders(given, [(end - 1, end) for _, end in offsets])
            extents = zip(holders(given, offsets), lasts, strict=True)
            found.update(enumerate(extents, self.starts[self.firsts[index]]))
        return found

    def _trimmed(self, found: Found) -> Found:
        edges, spans = self.edges, dict[tuple[int, int, int], tuple[int, int, int, int, float]]()
        for sentence, first, last, kind, chance in found.spans:
            if self.raw[owner := self.owners[sentence]]:
                first += self.texts[owner][edges[2 * first]].isspace()
                last -= self.texts[owner][edges[2 * last - 2]].isspace()
            if first < last:  # an inner entity may now be a copy of the one around it
                spans.setdefault((first, last, kind), (sentence, first, last, kind, chance))
        return Found(list(spans.values()), found.types)

    def _on_given_tokens(self, found: Found) -> Found:
        """A span that has part of a given word takes all of it, unless the span before has."""
        given = self.given_tokens

        def widened() -> Iterator[tuple[int, int, tuple[int, int, int, int, float]]]:
            for sentence, begin, end, kind, chance in found.spans:
                first, last = begin, end
                if self.owners[sentence] in self.regrouped:
                    while first > self.starts[sentence] and given[first - 1] == given[first]:
                        first -= 1
                    while last < self.starts[sentence + 1] and given[last] == given[last - 1]:
                        last += 1
                yield begin, end, (first, last, kind, sentence, chance)

        spans = [(own, a, b, kind, chance) for a, b, kind, own, chance in still_apart(widened())]
        return Found(spans, found.types)

    def _fitted(self, found: Found) -> Found:
        """To the inputs, where those differ from what was read."""
        found = self._trimmed(found) if self.trims_spaces else found
        return self._on_given_tokens(found) if self.regrouped else found

    def entities(self, found: Found) -> list[list[Entity]]:
        """Those of each input."""
        edges, owners, texts, types = self.edges, self.owners, self.texts, found.types
        entities: list[list[Entity]] = [[] for _ in texts]
        for sentence, first, last, kind, chance in self._fitted(found).spans:
            owner, start, end = owners[sentence], edges[2 * first], edges[2 * last - 1]
            entities[owner].append(Entity(texts[owner][start:end], types[kind], start, end, chance))
        return entities

    def spans(self, found: Found) -> list[Spans]:
        """Those of each input. They count characters if it is raw, and its own tokens if not."""
        spans: list[list[Span]] = [[] for _ in self.inputs]
        for sentence, first, last, kind, _ in self._fitted(found).spans:
            owner = self.owners[sentence]
            if self.raw[owner]:
                start, end = self.edges[2 * first], self.edges[2 * last - 1]
            elif owner in self.regrouped:
                start, end = self.given_tokens[first][0], self.given_tokens[last - 1][1] + 1
            else:
                shift = self.starts[self.firsts[owner]]
                start, end = first - shift, last - shift
            spans[owner].append(Span(start, end, found.types[kind]))
        return list(map(tuple, spans))
