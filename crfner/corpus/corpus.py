"""A corpus: sentences, with what their reader learnt about their files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload

from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError, error_at


@dataclass
class Repair:
    """One kind of fault that was put right, how often, and the first lines that had it."""

    cause: str
    count: int = 0
    lines: list[int] = field(default_factory=list)


class Prediction(NamedTuple):
    """What goes with a sentence whose entities are a model's guesses."""

    fields: Mapping[str, Any]
    """The input's own fields, such as its id, without its labels."""
    confidences: Sequence[float] = ()
    """One for each entity, where they are known."""


@dataclass(frozen=True, repr=False)
class Corpus(Sequence[Sentence]):
    """The sentences of one file, or of several end to end."""

    sentences: list[Sentence]
    path: str
    format: str
    scheme: str | None = None
    """None where the file gives spans rather than tags."""
    repairs: tuple[Repair, ...] = ()
    predictions: tuple[Prediction, ...] | None = None
    """One for each sentence, where the file is the output of `crfner tag`."""

    def part(self, indices: Sequence[int], name: str) -> "Corpus":
        """Those sentences, which messages will call `name`."""
        return replace(self, sentences=[self[i] for i in indices], path=name, predictions=None)

    def __len__(self) -> int:
        return len(self.sentences)

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)

    @overload
    def __getitem__(self, index: int) -> Sentence: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sentence]: ...
    def __getitem__(self, index: int | slice) -> Sentence | list[Sentence]:
        return self.sentences[index]

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} sentences from {self.path} ({self.format})>"


def joined(corpora: Sequence[Corpus]) -> Corpus:
    """One corpus of them all, with the first one's format and scheme."""
    if not corpora:
        raise CrfnerError("there are no files to read; give at least one")
    first, *others = corpora
    for other in others:
        if (other.format == "segmented") != (first.format == "segmented"):
            words, tagged = (first, other) if first.format == "segmented" else (other, first)
            cause = f"is segmented text and {tagged.path} is not, so they cannot be one corpus"
            raise error_at(words.path, None, cause)
    if not others:
        return first
    rest = others[0].path if len(others) == 1 else f"{len(others):,} more files"
    return replace(
        first,
        sentences=[sentence for corpus in corpora for sentence in corpus],
        path=f"{first.path} and {rest}",
        repairs=tuple(repair for corpus in corpora for repair in corpus.repairs),
        predictions=None,
    )
