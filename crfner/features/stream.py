"""Sentences as one stream of word-type ids, on which every feature is an array operation."""

from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from crfner import _engine
from crfner.crf.rows import aligned_zeros
from crfner.lazy import cached_property

EDGE = "⟨edge⟩"  # what a view sees beyond either end of a sentence
Result = TypeVar("Result")
Tabulator = Callable[[list[str]], np.ndarray]


class Guess(str):
    """A word in a case that was guessed. It is a type apart from the word that was so written."""

    __slots__ = ()
    case_mark: ClassVar[str]


class UsualGuess(Guess):
    __slots__ = ()
    case_mark = "(usual)"


class NewGuess(Guess):
    """A word of which the training corpus does not show the case."""

    __slots__ = ()
    case_mark = "(new)"


class Guesser(Protocol):
    """The Casing of casing.py."""

    @property
    def native(self) -> object: ...


class WordTypes:
    """Numbers the distinct tokens from 1, and keeps what has been worked out about each.

    Type 0 is the edge. One is used by one thread at a time.
    """

    def __init__(self, native: object = None) -> None:
        self.native = native or _engine.open_types()
        self._words: list[str] = [EDGE]
        self._tables: dict[Hashable, tuple[np.ndarray, int]] = {}

    @property
    def words(self) -> list[str]:
        """The engine holds them as bytes. They become strings only when they are asked for."""
        self._words += _engine.words_of(self.native, len(self._words), UsualGuess, NewGuess)
        return self._words

    def ids_of(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        return Stream(sentences, self, 0).ids

    def tabulated(self, key: Hashable, tabulate: Tabulator) -> np.ndarray:
        """An array with a row for each type so far, and then at least one spare row.

        `tabulate` gives the rows of a list of words, and is asked about each word once.
        """
        table, done = self._tables.get(key, (None, 0))
        count = len(self.words)
        if table is not None and done == count:
            return table
        rows = tabulate(self._words[done:])
        if table is None or len(table) <= count:
            shape = (2 * count, *rows.shape[1:])
            larger = aligned_zeros(*shape).view(rows.dtype)  # float32 or int32
            if table is not None:
                larger[:done] = table[:done]
            table = larger
        table[done:count] = rows
        self._tables[key] = table, count
        return table

    def table(self, key: Hashable) -> np.ndarray:
        """One that has been `tabulated`."""
        return self._tables[key][0]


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
        arrays, self._has_guesses = _engine.read_stream(
            types.native, sentences, gap, casing and casing.native, written
        )
        self._take(arrays)

    def _take(self, arrays: Sequence[bytearray]) -> None:
        numbers = (np.frombuffer(each, np.int32) for each in arrays)
        self.ids, self.starts, self.positions, self.padded = numbers
        self.size = len(self.padded)
        self._remembered: dict[Hashable, Any] = {}

    @cached_property
    def sentences(self) -> Sequence[Sequence[str]]:
        """As features read them."""
        return self._spelt() if self._has_guesses else self.given

    def _spelt(self) -> list[list[str]]:
        words = list(map(self.types.words.__getitem__, self.ids.tolist()))
        return [words[first:last] for first, last in pairwise(self.starts.tolist())]

    @cached_property
    def texts(self) -> tuple[np.ndarray, list[str]]:
        """As `padded` and the types' words, but a guess is one with the word that is written so."""
        texts = list(map(str.__str__, self.types.words[1:]))
        number_of = {text: number for number, text in enumerate(dict.fromkeys(texts), 1)}
        numbers = np.array([0, *map(number_of.__getitem__, texts)], np.int32)
        return numbers.take(self.padded), [EDGE, *number_of]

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


class EngineStream(Stream):
    """A run of sentences that the engine has read, for the views that are worked out in Python."""

    def __init__(
        self,
        arrays: Sequence[bytearray],
        types: WordTypes,
        columns: Sequence[Sequence[Sequence[str]]],
        documents: np.ndarray | None,
    ) -> None:
        self.types, self.columns, self.documents, self.twinned = types, columns, documents, ()
        self._take(arrays)

    @cached_property
    def sentences(self) -> Sequence[Sequence[str]]:
        return self._spelt()
