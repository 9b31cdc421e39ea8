"""What a format's reader is given, and what it yields."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from crfner.corpus.sentence import Sentence
from crfner.corpus.text import display_name, read_lines
from crfner.errors import CrfnerError, CrfnerWarning, error_at
from crfner.files import StrPath
from crfner.limits import MAX_SENTENCE_TOKENS

SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 1_000_000
_LINES_KEPT = 5  # of each kind of repair


@dataclass(frozen=True)
class Options:
    """The keyword options of `read`, which describes them."""

    format: str | None = None
    encoding: str | None = None
    scheme: str | None = None
    labels: Sequence[str] | None = None
    text_column: int | str | None = None
    label_column: int | str | None = None
    strict: bool = False


@dataclass
class Repair:
    """One kind of fault that was put right, how often, and the first lines that had it."""

    cause: str
    count: int = 0
    lines: list[int] = field(default_factory=list)


class Record(NamedTuple):
    """A sentence as its file gives it. Tags become spans later, once their scheme is known."""

    sentence: Sentence
    tags: Sequence[str] | None = None
    lines: Sequence[int] = ()
    """The line of each token, where they have a line each."""

    def line_of(self, token: int) -> int:
        return self.lines[token] if self.lines else self.sentence.line


class Source:
    """The lines of one file, which can be looked at before they are consumed, even on a pipe."""

    def __init__(self, path: StrPath, options: Options, labelled: bool = True) -> None:
        self.name = display_name(path)
        self.options = options
        self.labelled = labelled
        """Whether the reader must find labels. Input for tagging need have none."""
        self.share: Callable[[str], str] = sys.intern if labelled else str
        """Makes equal tokens one string. Not in a stream: Python 3.12 never frees them."""
        self.counts_items = False
        """Whether places are items of a list, because the whole of it is on one line."""
        self.repairs: dict[str, Repair] = {}
        self._lines = read_lines(path, options.encoding, self.repair)
        self._ahead: list[tuple[int, str]] = []
        self._characters_ahead = 0
        self._filled_ahead = 0

    def _read_ahead(self) -> bool:
        numbered = next(self._lines, None) if self._characters_ahead < _SAMPLE_CHARACTERS else None
        if numbered is not None:
            self._ahead.append(numbered)
            self._characters_ahead += len(numbered[1]) + 1
            self._filled_ahead += bool(numbered[1].strip())
        return numbered is not None

    def peek(self, count: int = SAMPLE_LINES) -> list[tuple[int, str]]:
        """The first lines: at least up to the `count`th that is not blank."""
        while self._filled_ahead < count and self._read_ahead():
            pass
        return self._ahead

    def look_ahead(self) -> Iterator[tuple[int, str]]:
        """The first lines, none of them read before it is asked for."""
        index = 0
        while index < len(self._ahead) or self._read_ahead():
            yield self._ahead[index]
            index += 1

    def stop_looking_ahead(self) -> None:
        self._characters_ahead = _SAMPLE_CHARACTERS

    def first_line(self) -> tuple[int, str]:
        """The first that is not blank; (0, "") if there is none."""
        return next(((number, line) for number, line in self.look_ahead() if line.strip()), (0, ""))

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return chain(self._ahead, self._lines)

    def error(self, line: int | None, cause: str) -> CrfnerError:
        if self.counts_items and line is not None:
            return error_at(self.name, None, f"item {line}: {cause}")
        return error_at(self.name, line, cause)

    def check_length(self, line: int, tokens: int) -> None:
        if tokens > MAX_SENTENCE_TOKENS:
            cause = f"the sentence is over the limit of {MAX_SENTENCE_TOKENS:,} tokens"
            raise self.error(line, f"{cause}; split it into sentences")

    def repair(self, line: int, cause: str) -> None:
        if self.options.strict:
            raise self.error(line, f"--strict refuses this repair: {cause}")
        repair = self.repairs.setdefault(cause, Repair(cause))
        repair.count += 1
        if len(repair.lines) < _LINES_KEPT and line not in repair.lines:
            repair.lines.append(line)

    def warn_of_repairs(self) -> None:
        for repair in self.repairs.values():
            message = str(self.error(repair.lines[0], repair.cause))
            if repair.count > 1:
                lines = ", ".join(map(str, repair.lines))
                more = ", ..." if repair.count > len(repair.lines) == _LINES_KEPT else ""
                noun = ("item" if self.counts_items else "line") + "s" * (len(repair.lines) > 1)
                message += f" ({repair.count:,} times; {noun} {lines}{more})"
            warnings.warn(message, CrfnerWarning, stacklevel=3)


def quoted(value: object) -> str:
    """A piece of the user's file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
