"""A view is one way of looking at a token: its suffix, its cluster, the phrase that it begins.

Its value for a token is a string, a list of strings, a number, a vector, or None for nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from crfner import _engine
from crfner.errors import CrfnerError, error_at
from crfner.features.stream import EDGE, Stream, WordTypes

Values = Sequence[Any] | np.ndarray


class Coded(NamedTuple):
    """The value at each place in a stream is `values[codes[place]]`."""

    codes: np.ndarray
    values: Values


class View(Protocol):
    def __call__(self, stream: Stream) -> Coded: ...


@dataclass(frozen=True)
class WordView:
    """A view of the token's text alone, which is therefore worked out once for each word type."""

    describe: Callable[[list[str]], Values]

    def values_for(self, words: list[str]) -> Values:
        """As `describe`, for a list that may open with the edge."""
        if not words or words[0] is not EDGE:
            return self.describe(words)
        # Even with no other word, one is needed to learn whether this view gives vectors.
        values = self.describe(words[1:] or ["a"])[: len(words) - 1]
        if isinstance(values, np.ndarray):
            return np.vstack([np.zeros((1, values.shape[1]), np.float32), values])
        return [EDGE, *values]

    @property
    def marks_guesses(self) -> bool:
        """Whether a word whose case was guessed can have other values than if it was written so."""
        return False

    def __call__(self, stream: Stream) -> Coded:
        if self.marks_guesses:
            return Coded(stream.padded, self.values_for(stream.types.words[:]))
        codes, texts = stream.texts
        return Coded(codes, self.values_for(texts[:]))


TEXT_RULES = (
    *("bias", "word", "lower", "shape", "longshape", "digits", "length", "case", "tweet", "humps"),
    *("tokenkind", "prefix", "suffix", "grams", "unmarked shape", "none"),
)
"""The values that csrc/engine/views.c makes from a word's text."""
_OF_CASE = ("word", "shape", "longshape", "case")
THE_COLUMNS, ITS_FORM, ITS_END_PARTS = range(3)
"""Which of its row's codes a word gets. csrc/engine/rules.h describes them."""


class Listing(NamedTuple):
    """A resource's table of codes, with a row for each of its words, and what they stand for."""

    index: object  # type: ignore[assignment]
    finder: int
    codes: np.ndarray
    """int32 or uint16."""
    values: Sequence[Any]
    """A string, or a list of them, for each code."""
    first_column: int = 0
    columns: int = 1
    missing: int = -1
    """The code of a word that is not found, if it has one."""
    choice: int = THE_COLUMNS
    by_column: bool = False
    """Whether `codes` is transposed."""


class Rule(NamedTuple):
    """A word gets the values that are listed for it, or else those of one of the TEXT_RULES."""

    text: int = TEXT_RULES.index("none")
    size: int = 0
    listing: Listing | None = None


@dataclass(frozen=True)
class RuleView(WordView):
    """One that the engine works out, for training and for tagging alike."""

    rule: Rule

    @property
    def marks_guesses(self) -> bool:
        text, _, listing = self.rule
        return TEXT_RULES[text] in _OF_CASE or (listing is not None and listing.choice == ITS_FORM)

    @classmethod
    def of(cls, rule: Rule) -> "RuleView":
        return cls(lambda words: _engine.describe(rule, tuple(words)), rule)


@dataclass(frozen=True)
class VectorView(WordView):
    """Tagging needs no vectors, only their products with the weights, which it makes from the
    `table`: a VectorTable of resources/vectors.py."""

    table: Callable[[], Any]


def coded_strings(stream: Stream, sentences: Sequence[Sequence[str]]) -> Coded:
    """A string for each token of the stream."""
    types = WordTypes()
    return Coded(stream.spread(types.ids_of(sentences)), types.words)


@dataclass(frozen=True)
class ColumnView:
    number: int
    """Counts the columns between the token and the label, from 1."""

    def __call__(self, stream: Stream) -> Coded:
        columns = stream.columns or [()] * len(stream.sentences)
        for tokens, own in zip(stream.sentences, columns, strict=True):
            if tokens and (len(own) < self.number or len(own[self.number - 1]) != len(tokens)):
                raise CrfnerError(
                    f"the features use column{self.number}, which this input lacks; give it in "
                    "the columns of a corpus, or train without that feature"
                )
        return coded_strings(stream, [own[self.number - 1] for own in columns if own])


@dataclass(frozen=True)
class Group:
    """A feature group of your own. Give one of two functions.

    `token` takes a token and runs once for each distinct one. `sentence` takes a sentence's tokens
    and returns a value for each, or a matrix with a row for each. A value is a string, a list of
    strings, a bool, a number, a vector or None. It is a feature of the tokens at each of `offsets`:
    -1 is "the token before".
    """

    name: str
    token: Callable[[str], Any] | None = None
    sentence: Callable[[Sequence[str]], Sequence[Any]] | None = None
    offsets: Sequence[int] = (0,)

    def __post_init__(self) -> None:
        if (self.token is None) == (self.sentence is None) or not callable(
            self.sentence if self.token is None else self.token
        ):
            raise CrfnerError(f"group {self.name!r} needs one function: token= or sentence=")
        if not isinstance(self.name, str) or not self.name.isidentifier():
            raise CrfnerError(f"a group's name is letters, digits and _, unlike {self.name!r}")
        offsets = tuple(self.offsets) if isinstance(self.offsets, Iterable) else ()
        if not offsets or not all(isinstance(offset, Integral) for offset in offsets):
            raise CrfnerError(f"group {self.name!r} must list its offsets, as in offsets=(-1, 0)")
        object.__setattr__(self, "offsets", tuple(map(int, offsets)))


def checked_groups(groups: Iterable[Group]) -> tuple[Group, ...]:
    """Each once, though a file may define one under two names."""
    given = list(groups) if isinstance(groups, Iterable) else [None]
    if not all(isinstance(group, Group) for group in given):
        raise CrfnerError("groups must be a list of crfner.Group(name, token=function)")
    distinct = tuple({id(group): group for group in given}.values())
    names = [group.name for group in distinct]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise CrfnerError(f"two of your groups are called {repeated[0]!r}; rename one")
    return distinct


def _called(name: str, function: Callable[[Any], Any], argument: Any) -> Any:
    """A user's function, whose failure is reported with its line and its input."""
    try:
        return function(argument)
    except Exception as error:
        cause = f"group {name!r} failed on {repr(argument)[:80]}: {type(error).__name__}: {error}"
        inner = error.__traceback__ and error.__traceback__.tb_next
        if inner is None:  # a built-in function
            raise CrfnerError(cause) from error
        raise error_at(inner.tb_frame.f_code.co_filename, inner.tb_lineno, cause) from error


def view_of(group: Group) -> View:
    def describe(words: list[str]) -> Values:
        assert group.token is not None
        return _checked(group.name, [_called(group.name, group.token, w) for w in words], words)

    def by_sentence(stream: Stream) -> Coded:
        assert group.sentence is not None
        values: list[Any] = [None]
        for tokens in stream.sentences:
            result = _called(group.name, group.sentence, tokens) if tokens else ()
            own = _called(group.name, list, result) if isinstance(result, Iterable) else []
            if len(own) != len(tokens):
                raise CrfnerError(
                    f"group {group.name!r} gave {len(own)} values for the {len(tokens)} tokens "
                    f"of {' '.join(tokens)[:80]!r}"
                )
            values += own
        words = [EDGE, *(token for tokens in stream.sentences for token in tokens)]
        return Coded(stream.spread(np.arange(1, len(values))), _checked(group.name, values, words))

    return WordView(describe) if group.token else by_sentence


def _checked(name: str, values: list[Any], words: list[str]) -> Values:
    """A user's values as all strings, or as one matrix of finite numbers."""
    strings: list[Any] = []
    vectors: dict[int, np.ndarray | list[Any]] = {}
    for index, (value, word) in enumerate(zip(values, words, strict=True)):
        if isinstance(value, np.ndarray):
            if value.ndim == 1 and value.size and value.dtype.kind in "fiu":
                vectors[index] = value  # its type vouches for every number in it
                continue
            value = value.tolist()
        parts = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        if value is None or isinstance(value, bool | np.bool_) or not parts:
            strings.append("yes" if parts and value else None)
        elif all(isinstance(part, str) for part in parts):
            strings.append(str(parts[0]) if len(parts) == 1 else sorted(set(parts)))
        elif all(isinstance(part, Real) for part in parts):
            vectors[index] = parts
        else:
            raise CrfnerError(
                f"group {name!r} gave {value!r} for the token {word!r}; return a string, a list "
                "of strings, a bool, a number, a vector or None"
            )
    if not vectors:
        return strings
    sizes = {len(vector) for vector in vectors.values()}
    if len(sizes) > 1 or any(value is not None for value in strings):
        raise CrfnerError(f"group {name!r} must give only strings, or only vectors of one length")
    matrix = np.zeros((len(values), sizes.pop()), np.float32)
    with np.errstate(over="ignore"):
        for index, vector in vectors.items():
            matrix[index] = vector
    if len(faulty := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise CrfnerError(f"group {name!r} gave NaN or infinity for the token {words[faulty[0]]!r}")
    return matrix
