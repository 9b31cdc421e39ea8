"""Reading a labelled corpus, in any format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

from crfner.corpus.formats.detection import READERS, detect_format
from crfner.corpus.formats.segmented import segmented_sentence
from crfner.corpus.formats.source import Options, Record, Repair, Source
from crfner.corpus.formats.tags import TagReader
from crfner.corpus.schemes import check_scheme
from crfner.corpus.sentence import WORD, Sentence
from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath
from crfner.limits import MAX_LABELS

FORMATS = tuple(READERS)


@dataclass(frozen=True, repr=False)
class Corpus(Sequence[Sentence]):
    """The sentences of one file."""

    sentences: list[Sentence]
    path: str
    format: str
    scheme: str | None = None
    """None where the file gives spans rather than tags."""
    repairs: tuple[Repair, ...] = ()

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


def read(
    path: StrPath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    scheme: str | None = None,
    labels: Sequence[str] | None = None,
    text_column: int | str | None = None,
    label_column: int | str | None = None,
    strict: bool = False,
) -> Corpus:
    """Read a labelled corpus from a file, which may be gzipped, or from stdin ("-").

    `format` and the tag `scheme` are detected unless given. `encoding` is for files that are not
    UTF-8 and have no byte-order mark. `labels` names integer tags, in order. `text_column` and
    `label_column` pick the tokens (or text) and the labels: by name, or by number from 1, or from
    -1 at the right. Faults with one sensible reading are repaired with a warning, unless `strict`.

    `format="segmented"` asks for words: it also takes them from CoNLL-U and from tagged text.
    """
    options = Options(format, encoding, scheme, labels, text_column, label_column, strict)
    return read_source(Source(path, options))


def check_options(options: Options) -> None:
    if options.format not in (None, *FORMATS):
        raise CrfnerError(f"unknown format {options.format!r}; choose from {', '.join(FORMATS)}")
    if options.scheme is not None:
        check_scheme(options.scheme)
    if isinstance(options.labels, str):
        raise CrfnerError("labels must be a list of tag names, not one string")


def read_source(source: Source) -> Corpus:
    check_options(source.options)
    if not source.first_line()[0]:
        raise source.error(None, "is empty; a corpus needs at least one sentence")
    name = source.options.format
    if name in (None, "segmented"):
        name = detect_format(source) or name
    if name is None and (source.options.text_column or source.options.label_column):
        name = "csv" if re.search("[,;]", source.first_line()[1]) else "conll"
    if name is None:
        raise source.error(
            None,
            "has no labels in any format that crfner detects; if it is labelled, name its "
            f"--format ({', '.join(FORMATS)})",
        )
    corpus = corpus_from_records(source, name, list(READERS[name](source)))
    return as_segmented(corpus) if source.options.format == "segmented" else corpus


def corpus_from_records(source: Source, name: str, records: Sequence[Record]) -> Corpus:
    if not records:
        raise source.error(None, "is empty of sentences; a corpus needs at least one")
    reader = TagReader(source, records)
    sentences = [reader.sentence(record) for record in records]
    if name != "segmented" and len({span.type for s in sentences for span in s.spans}) > MAX_LABELS:
        raise source.error(None, f"has more than the limit of {MAX_LABELS:,} entity types")
    source.warn_of_repairs()
    return Corpus(sentences, source.name, name, reader.scheme, tuple(source.repairs.values()))


def as_segmented(corpus: Corpus) -> Corpus:
    """The corpus as characters and words. Its words are its WORD spans, or else its tokens."""
    if corpus.format == "segmented":
        return corpus
    if {span.type for sentence in corpus for span in sentence.spans} == {WORD}:
        words = [["".join(s.mention(span)) for span in s.spans] for s in corpus]
    elif any(len(token) > 1 for sentence in corpus for token in sentence.tokens):
        words = [list(sentence.tokens) for sentence in corpus]
    else:
        cause = "has single characters and no word boundaries; give text with spaces between words"
        raise error_at(corpus.path, None, cause)
    sentences = [
        segmented_sentence(" ".join(its_words).split(), sentence.line)
        for sentence, its_words in zip(corpus, words, strict=True)
    ]
    sentences = [sentence for sentence in sentences if sentence.tokens]
    return replace(corpus, sentences=sentences, format="segmented", scheme=None)
