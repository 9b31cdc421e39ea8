"""Reading a labelled corpus, in any format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from crfner.corpus.corpus import Corpus, Prediction, joined
from crfner.corpus.incomplete import as_complete
from crfner.corpus.schemes import PLAIN, check_scheme
from crfner.corpus.sentence import WORD, Document
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.files import StrPath
from crfner.formats.detection import FORMATS, TEXT, TOKEN_READERS, detect_format, objects_in
from crfner.formats.objects import records_from_objects
from crfner.formats.offsets import COUNTINGS
from crfner.formats.segmented import segmented_sentence
from crfner.formats.source import Options, Record, Source, plain_hint
from crfner.formats.tags import TagReader
from crfner.limits import MAX_LABELS


def read(
    path: StrPath | Iterable[StrPath],
    *,
    format: str | None = None,
    encoding: str | None = None,
    scheme: str | None = None,
    labels: Sequence[str] | None = None,
    text_column: int | str | None = None,
    label_column: int | str | None = None,
    strict: bool = False,
    offsets: str | None = None,
    keep_longest: bool = False,
) -> Corpus:
    """Read a labelled corpus from a file, which may be gzipped, or from stdin ("-").

    A list of files gives one corpus, in that order. Their formats may differ.

    `format` and the tag `scheme` are detected unless given. `encoding` is for files that are not
    UTF-8 and have no byte-order mark. `labels` names integer tags, in order. `text_column` and
    `label_column` pick the tokens (or text) and the labels: by name, or by number from 1, or from
    -1 at the right. Faults with one sensible reading are repaired with a warning, unless `strict`.
    `offsets` says what the offsets of entities count, such as "graphemes" or "tokens".
    Entities may nest. `keep_longest` leaves out each that overlaps a longer one.

    `format="segmented"` asks for words: it also takes them from CoNLL-U and from tagged text.
    `scheme="plain"` makes each token a span, whose type is its label exactly as written.
    """
    options = Options(
        format, encoding, scheme, labels, text_column, label_column, strict, offsets, keep_longest
    )
    paths = [path] if isinstance(path, str | bytes | os.PathLike) else path
    return joined([read_source(Source(each, options)) for each in paths])


def check_options(options: Options) -> None:
    if options.format not in (None, *FORMATS):
        raise CrfnerError(f"unknown format {options.format!r}; choose from {', '.join(FORMATS)}")
    if options.scheme is not None:
        check_scheme(options.scheme)
    if options.offsets not in (None, *COUNTINGS):
        raise CrfnerError(f"offsets count one of {', '.join(COUNTINGS)}; not {options.offsets!r}")
    if isinstance(options.labels, str):
        raise CrfnerError("labels must be a list of tag names, not one string")


def read_source(source: Source) -> Corpus:
    check_options(source.options)
    asked = source.options.format
    name = asked if asked and asked != "segmented" else detect_format(source)
    if name == TEXT and not source.first_line()[0]:
        raise source.error(None, "is empty; a corpus needs at least one sentence")
    if name == TEXT and asked is None:
        raise source.error(
            None,
            "has no labels in any format that crfner detects; if it is labelled, name its "
            f"{option('format')} ({', '.join(FORMATS)}). {plain_hint()}",
        )
    name = "segmented" if name == TEXT else name
    objects = objects_in(source, name)
    records = (
        TOKEN_READERS[name](source) if objects is None else records_from_objects(source, objects)
    )
    corpus = corpus_from_records(source, name, list(records))
    return as_segmented(corpus) if asked == "segmented" else corpus


def corpus_from_records(source: Source, name: str, records: Sequence[Record]) -> Corpus:
    if not records:
        raise source.error(None, "is empty of sentences; a corpus needs at least one")
    reader = TagReader(source, records)
    sentences = [reader.sentence(record) for record in records]
    first = next((i for i, s in enumerate(sentences) if s.document), 0)
    if name in TOKEN_READERS:  # what comes before the first mark is a document too
        sentences[:first] = (
            replace(s, document=Document("", source.name, 1)) for s in sentences[:first]
        )
    if (
        name != "segmented"
        and len({span.type for s in sentences for span in s.all_spans}) > MAX_LABELS
    ):
        raise source.error(None, f"has more than the limit of {MAX_LABELS:,} entity types")
    if reader.scheme == PLAIN and (bare := [s for s in sentences if not s.has_plain_tags]):
        cause = "has no tag for each token, as plain tags need"
        raise source.error(
            bare[0].line, f"{cause}; name the tags' column with {option('label_column')}"
        )
    source.warn_of_repairs()
    for sentence in sentences:  # they are new, and copying each would slow reading by a third
        object.__setattr__(sentence, "source", source.name)
    if source.options.complete:
        sentences = as_complete(sentences)
    corpus = Corpus(sentences, source.name, name, reader.scheme, tuple(source.repairs.values()))
    if source.is_predicted:
        predictions = (source.predictions.get(s.line) or Prediction({}) for s in sentences)
        return replace(corpus, predictions=tuple(predictions))
    return corpus


def looks_like_plain_tags(corpus: Corpus) -> bool:
    """Whether a corpus that was read as entities has a label, such as NOUN, for every token."""
    if not any(sentence.spans for sentence in corpus):
        return corpus.format in ("conllu", "slash") and bool(corpus[0].columns)
    covered = sum(span.end - span.start for sentence in corpus for span in sentence.spans)
    # A tag set may well have an O among its tags, but entities leave most tokens outside.
    return corpus.scheme == "io" and covered > 0.9 * sum(len(s.tokens) for s in corpus)


def warn_if_plain_tags(corpus: Corpus) -> None:
    if looks_like_plain_tags(corpus):
        cause = "was read for entities, but has a label such as a part of speech on every token"
        warn(f"{corpus.path} {cause}. {plain_hint()}")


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
        replace(segmented_sentence(" ".join(own).split(), s.line, s.document), source=s.source)
        for s, own in zip(corpus, words, strict=True)
    ]
    sentences = [sentence for sentence in sentences if sentence.tokens]
    return replace(corpus, sentences=sentences, format="segmented", scheme=None)
