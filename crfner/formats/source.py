"""What a format's reader is given, and what it yields."""

import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice, starmap
from typing import NamedTuple

from crfner.corpus.corpus import Prediction, Repair
from crfner.corpus.sentence import UNSPACED, Document, Sentence
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.files import StrPath
from crfner.formats.lines import STDIN, blocks_of_lines, display_name, numbered_lines, open_bytes
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_SENTENCE_TOKENS

_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 1_000_000
_SAMPLE_LINE_CHARACTERS = 200_000
_LINES_KEPT = 5  # of each kind of repair
# White space, and what shows as nothing: joiners, direction marks, DOS's end of file.
_BLANK = lazy_pattern(r"[\s\x1a\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
# No tokenizer finds fewer tokens than this does.
_TOKEN = lazy_pattern(rf"{UNSPACED.pattern}|[^\s{UNSPACED.pattern[1:]}+")


class Use(Enum):
    """What a corpus is read for, which matters where it is the output of `crfner tag`."""

    GOLD = auto()
    """To score against: the labels that it kept from its input, and never the predictions."""
    TRAINING = auto()
    """Those labels if it has any, or else the predictions."""
    PREDICTIONS = auto()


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
    offsets: str | None = None
    keep_longest: bool = False
    complete: bool = False
    """Whether the file labels every type, even one of which it has no example."""


class Record(NamedTuple):
    """A sentence as its file gives it. Tags become spans later, once their scheme is known."""

    sentence: Sentence
    tags: Sequence[str] | None = None
    lines: Sequence[int] = ()
    """The line of each token, where they have a line each."""
    layers: Sequence[Sequence[str]] = ()
    """Further columns of tags, whose entities may overlap those of `tags`."""

    def line_of(self, token: int) -> int:
        return self.lines[token] if self.lines else self.sentence.line


class Source:
    """The lines of one file, which can be sampled before they are consumed, even on a pipe."""

    def __init__(
        self,
        path: StrPath,
        options: Options,
        labelled: bool = True,
        tags: Collection[str] = (),
        use: Use = Use.PREDICTIONS,
    ) -> None:
        self.path, self.name, self.options = path, display_name(path), options
        self.use, self.labelled = use, labelled
        """Whether the reader must find labels. Input for tagging need have none."""
        self.tags = frozenset(tags)
        """The plain tags of the model that is to tag it. Nothing else tells them from words."""
        self.live = not labelled and _is_pipe(path)
        """Whether reading ahead could wait on a writer that is itself waiting for an answer."""
        self.share: Callable[[str], str] = sys.intern if labelled else str
        """Makes equal tokens one string. Not in a stream: Python 3.12 never frees them."""
        self.item_name: Callable[[int], str] | None = None
        """How messages name a record, in a file whose records have no line of their own."""
        self.repairs: dict[str, Repair] = {}
        self.is_predicted = False
        """Whether the labels that are read are predictions of `crfner tag`."""
        self.predictions: dict[int, Prediction] = {}
        """What the file says of them, by line."""
        self.arrived = 0
        """The number of the last line that can be had without waiting."""
        self._blocks = self._unread()
        self._lines = chain.from_iterable(starmap(numbered_lines, self._blocks))
        self._sample: list[tuple[int, str]] = []
        self._long_lines: dict[int, str] = {}
        self._first_delivery = 0
        self._marks: deque[tuple[int, str]] = deque()
        self._document: Document | None = None
        self._named: dict[str, Document] = {}
        self._document_count = 0

    def _unread(self) -> Iterator[tuple[int, str]]:
        with open_bytes(self.path) as stream:
            self._first_delivery = stream.peek(1).count(b"\n")
            for first, text in blocks_of_lines(stream, self.name, self.options.encoding):
                self.arrived += text.count("\n")
                yield first, text

    def _read_ahead(self, enough: Callable[[], bool], lines: int = _SAMPLE_LINES) -> None:
        filled = characters = 0
        while filled < lines and characters < _SAMPLE_CHARACTERS and not enough():
            if (numbered := next(self._lines, None)) is None:
                break
            number, line = numbered
            if len(line) > _SAMPLE_LINE_CHARACTERS:
                self._long_lines[number] = line
            self._sample.append((number, line[:_SAMPLE_LINE_CHARACTERS]))
            filled += bool(line.strip())
            characters += len(line) + 1

    def sample(self) -> list[tuple[int, str]]:
        """The first lines, cut short if very long. From a live pipe, those that came first."""
        if not self._sample:
            self._read_ahead(lambda: self.live and len(self._sample) >= (self._first_delivery or 1))
        return self._sample

    def sample_further(self) -> None:
        """Lengthen the sample, to judge something that is rare."""
        self._read_ahead(lambda: False, 20 * _SAMPLE_LINES)

    def await_sentence(self, is_token: Callable[[str], bool]) -> None:
        """Lengthen a live pipe's sample until a blank line follows a token."""

        def has_sentence() -> bool:
            lines = (line for _, line in self.sample())
            return any(map(is_token, lines)) and any(map(is_blank, lines))

        if self.live:
            self._read_ahead(has_sentence)

    def first_line(self) -> tuple[int, str]:
        """The first that is not blank; (0, "") if there is none."""
        return next(((n, line) for n, line in self.sample() if not is_blank(line)), (0, ""))

    def __iter__(self) -> Iterator[tuple[int, str]]:
        whole = ((number, self._long_lines.get(number, line)) for number, line in self._sample)
        return chain(whole, self._lines)

    def blocks(self) -> Iterator[tuple[int, str]]:
        """The lines as they arrive, several at once and each ending in "\\n", after the number of
        the first. For a format whose lines are so short that taking them singly is slow."""
        if begun := "".join([f"{line}\n" for _, line in islice(self, self.arrived)]):
            yield 1, begun
        yield from self._blocks

    def short_lines(self) -> Iterator[tuple[int, str]]:
        """For a format in which a line is at most a sentence."""
        for numbered in self:
            if len(numbered[1]) > MAX_SENTENCE_TOKENS:
                self.check_text(*numbered)
            yield numbered

    def take_predictions(self, column: int | str) -> None:
        """Say that the labels about to be read, in `column`, are a model's."""
        if self.use is Use.GOLD:
            cause = "holds the predictions of crfner tag, and no gold labels to score against"
            remedy = f"if someone has corrected them, give {option('label_column', column)}"
            raise self.error(None, f"{cause}; {remedy}")
        self.is_predicted = True

    def document(self, name: str) -> Document:
        """The document of that name. Without a name, a new one."""
        if name not in self._named:
            if not self.labelled:  # input for tagging must stream in flat memory
                self._named.clear()
            self._document_count += 1
            unnamed = Document("", self.name, self._document_count)
            if name in ("", str(unnamed)):
                return self._named.setdefault(str(unnamed), unnamed)
            self._named[name] = Document(name, self.name, self._document_count)
        return self._named[name]

    def mark_document(self, line: int, name: str = "") -> None:
        self._marks.append((line, name))

    def document_at(self, line: int) -> Document | None:
        """The document of the next sentence, which starts on `line`."""
        names = []
        while self._marks and self._marks[0][0] <= line:
            names.append(self._marks.popleft()[1])
        if names:
            self._document = self.document(next(filter(None, reversed(names)), ""))
        elif self._document is None and not self._document_count:
            self._document_count = 1  # what comes before the first mark, if one is to come
        return self._document

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """For a look at lines that will be read again: their repairs and marks are forgotten."""
        kept, self.repairs, self._marks = (self.repairs, self._marks), {}, deque()
        try:
            yield
        finally:
            self.repairs, self._marks = kept

    def are_known_tags(self, values: Sequence[str]) -> bool:
        """Punctuation is often its own tag, and ends raw text too, so it proves nothing alone."""
        known = [value for value in values if value in self.tags]
        return len(known) > 0.8 * len(values) and any(map(str.isalnum, "".join(known)))

    def error(self, line: int | None, cause: str) -> CrfnerError:
        if self.item_name and line is not None:
            return error_at(self.name, None, f"{self.item_name(line)}: {cause}")
        return error_at(self.name, line, cause)

    def check_length(self, line: int, tokens: int) -> None:
        if tokens > MAX_SENTENCE_TOKENS:
            cause = f"the sentence is over the limit of {MAX_SENTENCE_TOKENS:,} tokens"
            raise self.error(line, f"{cause}; split it into sentences")

    def check_text(self, line: int, text: str) -> None:
        """Refuse a text of too many tokens without the time and memory of making them all."""
        if len(text) > MAX_SENTENCE_TOKENS:
            tokens = islice(_TOKEN.finditer(text), MAX_SENTENCE_TOKENS + 1)
            self.check_length(line, sum(1 for _ in tokens))

    def repair(self, line: int, cause: str) -> None:
        if self.options.strict:
            raise self.error(line, f"{option('strict', True)} refuses this repair: {cause}")
        self.note(line, cause)

    def note(self, line: int, cause: str) -> None:
        """Report a choice that follows from no fault of the file, and so is allowed when strict."""
        repair = self.repairs.setdefault(cause, Repair(cause))
        repair.count += 1
        if len(repair.lines) < _LINES_KEPT and line not in repair.lines:
            repair.lines.append(line)

    def warn_of_repairs(self) -> None:
        for repair in self.repairs.values():
            message = str(self.error(repair.lines[0], repair.cause))
            if repair.count > 1:
                places = ", ".join(map(self.item_name or str, repair.lines))
                more = ", ..." if repair.count > len(repair.lines) == _LINES_KEPT else ""
                noun = "" if self.item_name else "lines " if len(repair.lines) > 1 else "line "
                message += f" ({repair.count:,} times; {noun}{places}{more})"
            warn(message)


def _is_pipe(path: StrPath) -> bool:
    try:
        mode = os.stat(sys.stdin.fileno() if os.fspath(path) == STDIN else path).st_mode
    except (OSError, ValueError):
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def plain_hint() -> str:
    task = option("task", "tags")  # only commands have it
    choice = f"{task} (or --scheme plain)" if task[0] == "-" else option("scheme", "plain")
    return f"For plain tags, such as parts of speech, give {choice}"


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def quoted(value: object) -> str:
    """A piece of the user's file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
