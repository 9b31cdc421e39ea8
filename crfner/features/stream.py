"""Sentences as one stream of word-type ids, on which every feature is an array operation."""

import threading
from array import array
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise, repeat
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from crfner.corpus.cut import Cut
from crfner.crf.rows import aligned_zeros
from crfner.errors import CrfnerError
from crfner.features import _lookup
from crfner.lazy import cached_property

EDGE = "⟨edge⟩"  # what a view sees beyond either end of a sentence
_INT32 = np.dtype(np.int32)
Result = TypeVar("Result")
Tabulator = Callable[[list[str]], np.ndarray]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


class Guess(str):
    """A word in a case that was guessed. It is a type apart from the word that was so written."""

    __slots__ = ()
    case_mark: ClassVar[str]


class Guesser(Protocol):
    """The Casing of casing.py."""

    @property
    def tables(self) -> tuple[Any, ...]: ...


class WordTypes:
    """Numbers the distinct tokens from 1, and keeps what has been worked out about each.

    Type 0 is the edge. Any number of threads may share one.
    """

    def __init__(self) -> None:
        self.words: list[str] = [EDGE]
        self.characters = 0
        self._ids = _lookup.open_types(self.words, hash(EDGE))  # a hash differs in each process
        self._by_code_point: np.ndarray | None = None
        self._tables: dict[Hashable, tuple[np.ndarray, int]] = {}
        self.lock = threading.RLock()

    def ids_of(self, sentences: Sequence[Sequence[str]], tokens: int) -> np.ndarray:
        ids = np.empty(tokens, _INT32)
        with self.lock:
            if type(sentences) is Cut:
                cut = sentences.texts, sentences.lengths, sentences.edges
                self.characters = _lookup.intern_cut(self._ids, *cut, ids)
                return ids
            if sentences and all(map(isinstance, sentences, repeat(str))):
                return self._character_ids("".join(sentences))  # type: ignore[arg-type]
            try:
                self.characters = _lookup.intern(self._ids, list(sentences), ids)
            except TypeError:
                odd = next(t for sentence in sentences for t in sentence if not isinstance(t, str))
                raise CrfnerError(f"tokens must be strings, and {odd!r} is not") from None
            return ids

    def guess_case(
        self, casing: Guesser, lengths: Sequence[int], ids: np.ndarray, forced: int
    ) -> bool:
        """Replace the ids of the sentences whose case says nothing, and of all from `forced` on, by
        those of their guesses. Returns whether there were any. The casing must never change."""
        with self.lock:
            characters = _lookup.guess_case(self._ids, casing.tables, lengths, ids, forced)
            self.characters = characters or self.characters
        return characters is not None

    def _character_ids(self, text: str) -> np.ndarray:
        """Through a table by code point, which spares making a string of each character."""
        if self._by_code_point is None:
            self._by_code_point = np.zeros(0x110000, np.int32)
        ids = np.empty(len(text), np.int32)
        self.characters = _lookup.intern_characters(self._ids, text, self._by_code_point, ids)
        return ids

    def tabulated(self, key: Hashable, tabulate: Tabulator) -> np.ndarray:
        """An array with a row for each type so far, and then at least one spare row.

        `tabulate` gives the rows of a list of words, and is asked about each word once.
        """
        with self.lock:
            table, done = self._tables.get(key, (None, 0))
            count = len(self.words)
            if table is not None and done == count:
                return table
            rows = tabulate(self.words[done:])
            if table is None or len(table) <= count:
                shape = (2 * count, *rows.shape[1:])
                larger = aligned_zeros(*shape).view(rows.dtype)  # float32 or int32
                if table is not None:
                    larger[:done] = table[:done]
                table = larger
            table[done:count] = rows
            self._tables[key] = table, count
            return table

    def facts(self, function: Callable[[str], tuple[int, ...]], ids: np.ndarray) -> np.ndarray:
        """A row of int32 for each of these ids. `function` is asked about no other type, and about
        none twice."""
        width = 1 + len(function(EDGE))  # the first number says that the rest are there
        with self.lock:
            table = self.tabulated(function, lambda words: np.zeros((len(words), width), np.int32))
            if new := list(set(ids[table[:, 0].take(ids) == 0].tolist())):
                table[new] = [(1, *function(self.words[number])) for number in new]
            return table.take(ids, 0)[:, 1:]


class Stream:
    """The sentences end to end in `padded`, with `gap` edges around each, so that no window or
    phrase reaches from one sentence into the next. Token t is at `padded[positions[t]]`.

    `casing` guesses the case of the sentences that need it. In training, the sentences at the
    indices `twinned` follow the others once more, each with its case guessed. `documents`
    has a number for each given sentence, which those of one document share; -1 if it is alone.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[str]],
        types: WordTypes,
        gap: int,
        columns: Sequence[Sequence[Sequence[str]]] = (),
        casing: Guesser | None = None,
        twinned: Sequence[int] = (),
        documents: np.ndarray | None = None,
    ) -> None:
        self.documents = documents
        self.twinned, written = twinned, len(sentences)
        if len(twinned):
            sentences = [*sentences, *map(sentences.__getitem__, twinned)]
            columns = columns and [*columns, *map(columns.__getitem__, twinned)]
        self.given, self.types, self.columns = sentences, types, columns
        if type(sentences) is Cut:
            lengths, tokens = sentences.lengths, len(sentences.edges) // 2
        else:
            lengths = array("i", map(len, sentences))
            tokens = sum(lengths)
        self.size = tokens + gap * (len(lengths) + 1)
        self.ids = types.ids_of(sentences, tokens)
        self._has_guesses = casing and types.guess_case(casing, lengths, self.ids, written)
        self.starts = np.empty(len(lengths) + 1, _INT32)
        self.positions, self.padded = np.empty(tokens, _INT32), np.empty(self.size, _INT32)
        _lookup.lay_out(lengths, self.ids, gap, self.starts, self.positions, self.padded)
        self._remembered: dict[Hashable, Any] = {}

    @cached_property
    def sentences(self) -> Sequence[Sequence[str]]:
        """As features read them."""
        if not self._has_guesses:
            return self.given
        words = list(map(self.types.words.__getitem__, self.ids.tolist()))
        return [words[first:last] for first, last in pairwise(self.starts.tolist())]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def spread(self, per_token: np.ndarray) -> np.ndarray:
        """One code for each token, laid out as the stream is, with 0 at the edges."""
        stream = np.zeros(self.size, np.int32)
        stream[self.positions] = per_token
        return stream

    def by_type(self, key: Hashable, tabulate: Tabulator) -> np.ndarray:
        """A function of the word, at each place in the stream."""
        return self.once(key, lambda: self.types.tabulated(key, tabulate).take(self.padded, 0))

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Work that several views share."""
        if key not in self._remembered:
            self._remembered[key] = work()
        return self._remembered[key]
