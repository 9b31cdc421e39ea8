"""Lexicons matched as phrases, by a trie over folded tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.corpus.characters import plain_lower
from crfner.corpus.sentence import Sentence
from crfner.crf.rows import starts_of
from crfner.errors import CrfnerError
from crfner.features.handcrafted import bundled_abbreviations
from crfner.features.pairs import PairTable
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.sources import TRAINING, source_path
from crfner.features.stream import EDGE, Stream, WordTypes
from crfner.features.views import Coded, Group, View
from crfner.lazy import cached_property
from crfner.resources.lexicon import read_lexicon

LENGTH_CLASSES = 8  # as in csrc/engine/phrases.h
FOLDS = 10
NAMES = "names"
"""The option of a spec that holds, as a Lexicon, the list by which the corpus was labelled."""
_NAMES_HIDDEN = 0.8
SIDES = ("begin", "inside", "end", "tag")


def match_form(word: str, abbreviations: Mapping[str, str]) -> str:
    """St, ST. and #street are all street."""
    word = plain_lower(word)
    if len(word) < 2:
        return word if not word.isascii() else abbreviations.get(word, word)
    word = word.removeprefix("#").removesuffix(".")
    return abbreviations.get(word, word)


def _commonest(nodes: np.ndarray, kinds: np.ndarray, size: int) -> np.ndarray:
    """For each node, the kind listed with it most often (the first kind, in a tie); else 0."""
    span = int(kinds.max(initial=0)) + 1
    keys, counts = np.unique(nodes.astype(np.int64) * span + kinds, return_counts=True)
    keys = keys[np.lexsort((-keys, counts))]
    best = np.zeros(size, np.int32)
    best[keys // span] = keys % span  # of several writes to one node, the last stands
    return best


@dataclass(frozen=True, eq=False)
class Phrases(Resource):
    """Offers the longest phrase that begins at, lies around or ends at a token: type and length."""

    symbols: list[str]
    trie: PairTable
    kinds: np.ndarray
    """For each node that ends a phrase, 1 + its index in `types`; otherwise 0."""
    types: list[str]
    abbreviations: Mapping[str, str]
    held_out: tuple[np.ndarray, list[np.ndarray]] | None = None
    """While training data is encoded: each sentence's fold, and `kinds` without each fold."""
    kind = "lexicon"
    takes_several_sources = True

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        if TRAINING in spec.sources:
            if len(spec.sources) > 1:
                raise CrfnerError('a lexicon of "training" takes no files; list those apart')
            return cls.from_labels(context.sentences, None)
        if names := spec.options.get(NAMES):
            return cls.from_names(context.split_many(names.phrases), names.types, context.sentences)
        phrases: list[Sequence[str]] = []
        types = []
        for source in spec.sources:
            lexicon, stem = read_lexicon(source_path(source, context.notify)), Path(source).stem
            phrases += context.split_many(lexicon.phrases)
            types += [kind or stem for kind in lexicon.types]
        return cls.build(phrases, types)

    @classmethod
    def usual_groups(cls, name: str, source: str) -> dict[str, list[str]]:
        return {name: [f"{name}.tag @ -1..1", f"{name}.tag+shape"]}

    @classmethod
    def build(
        cls, phrases: Sequence[Sequence[str]], types: Sequence[str], *, abbreviated: bool = True
    ) -> Self:
        return cls._with_ends(phrases, types, bundled_abbreviations() if abbreviated else {})[0]

    @classmethod
    def _with_ends(
        cls, phrases: Sequence[Sequence[str]], types: Sequence[str], short: Mapping[str, str]
    ) -> tuple[Self, np.ndarray, np.ndarray]:
        """Also each phrase's last node and its kind. The trie grows a whole level at a time."""
        lengths = np.fromiter(map(len, phrases), np.int32, len(phrases))
        starts, words = starts_of(lengths), WordTypes()
        tokens = words.ids_of(phrases)
        symbols: dict[str, int] = {}
        numbers = [symbols.setdefault(match_form(w, short), len(symbols)) for w in words.words[1:]]
        tokens = np.array([-1, *numbers], np.int32)[tokens]
        trie, ends = PairTable(), np.full(len(phrases), -1, np.int32)
        growing = np.flatnonzero(lengths)
        for depth in range(int(lengths.max(initial=0))):
            growing = growing[lengths[growing] > depth]
            ends[growing] = trie.add(ends[growing] + 1, tokens[starts[growing] + depth])
        kind_of = {name: index + 1 for index, name in enumerate(dict.fromkeys(types))}
        kinds = np.fromiter(map(kind_of.__getitem__, types), np.int32, len(types))
        best = _commonest(ends[ends >= 0], kinds[ends >= 0], len(trie))
        return cls(list(symbols), trie, best, list(kind_of), short), ends, kinds

    @classmethod
    def from_labels(cls, sentences: Sequence[Sentence], earlier: "Phrases | None") -> Self:
        """The labelled mentions, ready to encode these same sentences leave-fold-out.

        A lexicon that held a sentence's own mentions would be right every time in training and be
        trusted far too much. Folds are runs of sentences, since neighbours share their names, and
        copies of a sentence share its fold.
        """
        first_copy: dict[str, int] = {}
        firsts = [first_copy.setdefault("\0".join(s.tokens), i) for i, s in enumerate(sentences)]
        folds = np.array(firsts) * FOLDS // len(sentences)
        phrases, types = earlier.entries() if earlier else ([], [])
        owners = np.repeat([-1, *folds], [len(phrases), *(len(s.spans) for s in sentences)])
        phrases += [s.tokens[start:end] for s in sentences for start, end, _ in s.spans]
        types += [span.type for sentence in sentences for span in sentence.spans]
        short = earlier.abbreviations if earlier else bundled_abbreviations()
        whole, ends, kinds = cls._with_ends(phrases, types, short)
        without = [
            _commonest(ends[owners != part], kinds[owners != part], len(whole.trie))
            for part in range(FOLDS)
        ]
        return replace(whole, held_out=(folds, without))

    @classmethod
    def from_names(
        cls, phrases: Sequence[Sequence[str]], types: Sequence[str], sentences: Sequence[Sentence]
    ) -> Self:
        """The list that labelled these sentences. Each fold of them sees only a part of it, so that
        a model learns both to trust the list and to find names without it."""
        whole = cls.build(phrases, types)
        shown = np.random.default_rng(0).random((FOLDS, len(whole.kinds))) >= _NAMES_HIDDEN
        folds = np.arange(len(sentences)) % FOLDS
        return replace(whole, held_out=(folds, [whole.kinds * own for own in shown]))

    @property
    def hides_labels(self) -> bool:
        return self.held_out is not None

    def whole(self) -> Self:
        return replace(self, held_out=None)

    def continued(self, sentences: Sequence[Sentence]) -> Self:
        return self.from_labels(sentences, self)

    def entries(self) -> tuple[list[Sequence[str]], list[str]]:
        """The folded phrases and their types."""
        paths: list[tuple[str, ...]] = [()]
        for parent, symbol in self.trie.pairs().T.tolist():
            paths.append((*paths[parent], self.symbols[symbol]))
        ends = np.flatnonzero(self.kinds).tolist()
        return [paths[end + 1] for end in ends], [self.types[self.kinds[end] - 1] for end in ends]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.symbols)}

    @cached_property
    def _names(self) -> tuple[str, ...]:
        lengths = range(LENGTH_CLASSES)
        typed = [f"{name}/{length}" for name in self.types for length in lengths]
        return ("none",) * LENGTH_CLASSES + tuple(typed)

    @cached_property
    def _tag_names(self) -> tuple[str, ...]:
        return ("none",) * 4 + tuple(f"{place}-{name}" for name in self.types for place in "BIES")

    def _symbols_of(self, words: list[str]) -> np.ndarray:
        number, short = self._numbers.get, self.abbreviations
        return np.array(
            [-1 if w is EDGE else number(match_form(w, short), -1) for w in words], np.int32
        )

    def marks(self, stream: Stream) -> np.ndarray:
        """Shape (4, stream): kind * LENGTH_CLASSES + length, for begin, inside and end; and then
        kind * 4 + the token's place in the longest phrase that covers it."""
        return stream.once((self, "marks"), lambda: self._match(stream))

    def _first_steps(self, words: list[str]) -> np.ndarray:
        """Each word's symbol, and the node that it leads to from the root."""
        symbols = self._symbols_of(words)
        return np.column_stack([symbols, self.trie.find(np.zeros_like(symbols), symbols)])

    def _marks_with(self, kinds: np.ndarray, steps: np.ndarray) -> np.ndarray:
        marks = np.empty((len(SIDES), len(steps)), np.int32)
        marks[0] = steps[:, 1]
        _engine.match_phrases(self.trie.slots, kinds, steps[:, 0].copy(), marks)
        return marks

    def _match(self, stream: Stream) -> np.ndarray:
        steps = stream.by_type(self, self._first_steps)
        if self.held_out is None:
            return self._marks_with(self.kinds, steps)
        folds, without = self.held_out
        folds = np.concatenate([folds, folds[list(stream.twinned)]])
        fold_at = stream.spread(folds.repeat(stream.lengths))[:, None]
        combined = np.zeros((len(SIDES), len(steps)), np.int32)
        for part, kinds in enumerate(without):
            combined += self._marks_with(kinds, np.where(fold_at == part, steps, -1))
        return combined

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        return {name: PhraseView(self, side) for side, name in enumerate(SIDES)}

    def to_tree(self, used: set[str]) -> Tree:
        return {
            "symbols": self.symbols,
            "trie": self.trie.pairs(),
            "kinds": self.kinds,
            "types": self.types,
            "abbreviations": list(self.abbreviations.items()),
        }

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        trie, kinds, types = PairTable(tree["trie"]), tree["kinds"], tree["types"]
        if kinds.shape != (len(trie),) or not ((kinds >= 0) & (kinds <= len(types))).all():
            raise ValueError("a lexicon's types do not fit its trie")
        short = dict(tree["abbreviations"])
        return cls(tree["symbols"], trie, kinds.astype(np.int32), types, short)


class PhraseView(NamedTuple):
    phrases: Phrases
    side: int
    """Its row of the marks."""

    @property
    def values(self) -> tuple[str, ...]:
        return self.phrases._tag_names if SIDES[self.side] == "tag" else self.phrases._names

    def __call__(self, stream: Stream) -> Coded:
        return Coded(self.phrases.marks(stream)[self.side], self.values)


class PhraseVectorView(NamedTuple):
    phrases: Phrases
    side: int
    table: np.ndarray
    """Zeros, and then a vector for each of the phrases' types."""

    def __call__(self, stream: Stream) -> Coded:
        return Coded(self.phrases.marks(stream)[self.side] // LENGTH_CLASSES, self.table)
