"""From tags as people write them to spans."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from crfner.corpus.incomplete import with_unknown_apart
from crfner.corpus.nesting import in_order
from crfner.corpus.schemes import (
    OUTSIDE,
    PLAIN,
    PREFIXES,
    UNTYPED,
    detect_scheme,
    malformed_spans,
    partly_known,
    spans_from_tags,
)
from crfner.corpus.sentence import UNKNOWN, WORD, Sentence, Span
from crfner.errors import option
from crfner.formats.source import Record, Source, plain_hint, quoted
from crfner.lazy import cached_property, lazy_pattern
from crfner.limits import MAX_LABELS

_PREFIXED = lazy_pattern(r"([BIESLUMbieslum])[-_‐‑–](\S.*)")
_SUFFIXED = lazy_pattern(r"(\S+)[-_]([BIESLUM])")
_INTEGER = lazy_pattern(r"-?[0-9]{1,9}(\.0)?")  # pandas writes 3.0 in a column that has gaps
_OUTSIDE_SPELLINGS = frozenset({"O", "o", "0"})
_SHORT_TAGS = _OUTSIDE_SPELLINGS | PREFIXES | {UNKNOWN}


def is_tag(text: str) -> bool:
    """Whether `text` is O or "?", or has a scheme's prefix. Bare types look like words."""
    text = text.rstrip()
    return text in _SHORT_TAGS or bool(_PREFIXED.fullmatch(text))


def is_integer(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text))


def are_integers(values: Sequence[str]) -> bool:
    """Whether a column is of numbered tags, some of which may be unknown."""
    known = set(values) - {UNKNOWN}
    return bool(known) and all(map(is_integer, known))


def are_tags(values: Sequence[str]) -> bool:
    """Whether a column is made of tags, give or take a few faults, or of O and bare types."""
    if UNKNOWN in values:  # it says nothing either way: a column of words has some too
        values = [value for value in values if value != UNKNOWN] or [OUTSIDE] * (len(values) > 1)
    counts = Counter(values)
    if sum(count for value, count in counts.items() if is_tag(value)) > 0.7 * len(values):
        return True
    outside = counts[OUTSIDE] + counts["o"]
    if 5 * outside < len(values):  # few enough to be the word O, unless all are in capitals
        return OUTSIDE in counts and all(value.isupper() for value in counts)
    return bool(values) and all(value[:1].isalpha() for value in counts)


class _Spellings(dict[str, str]):
    """Maps each tag of a file to its standard form, noting in `repairs` why any differs."""

    def __init__(self, source: Source, counts: Counter[str]) -> None:
        self.source = source
        self.repairs: dict[str, str] = {}
        counts = Counter({tag: n for tag, n in counts.items() if tag.strip() != UNKNOWN})
        inside = {
            tag: count for tag, count in counts.items() if tag.strip() not in _OUTSIDE_SPELLINGS
        }
        prefixed = sum(n for tag, n in inside.items() if is_tag(tag))
        self.prefixed = prefixed > 0 and 2 * prefixed >= sum(inside.values())
        self.suffixed = not self.prefixed and all(map(_SUFFIXED.fullmatch, inside))
        self.plain = source.options.scheme == PLAIN
        self.numbered = not self.plain and all(map(is_integer, counts))
        # Of types that differ only in case, the commonest spelling stands for them all.
        self.types: dict[str, str] = {}
        for tag, _ in counts.most_common():
            match = _PREFIXED.fullmatch(tag.strip())
            if match and match[1].isupper():
                self.types.setdefault(match[2].casefold(), match[2])

    def learn(self, tag: str, line: int) -> None:
        if len(self) >= MAX_LABELS:
            cause = f"there are more than the limit of {MAX_LABELS:,} different tags"
            raise self.source.error(line, f"{cause}; is {option('label_column')} right?")
        if tag.strip() == UNKNOWN:
            self[tag] = UNKNOWN
        elif self.numbered or (self.source.options.labels and is_integer(tag)):
            self[tag] = self._named(tag, line)
        elif self.plain and tag.strip():
            self[tag] = tag.strip()
        else:
            self[tag] = self._standard(tag.strip(), line)
            if self[tag] != tag.strip() and not self.suffixed:
                self.repairs[tag] = _describe_respelling(tag, self[tag])

    def _named(self, tag: str, line: int) -> str:
        labels = self.source.options.labels
        if not labels:
            remedy = f"give their names in order with {option('labels')}, such as O,B-PER,I-PER"
            raise self.source.error(line, f"the tags are integers; {remedy}")
        if not is_integer(tag) or not 0 <= int(float(tag)) < len(labels):
            cause = f"the tag {quoted(tag)} is not an integer from 0 to {len(labels) - 1}"
            raise self.source.error(
                line, f"{cause}; give {option('labels')} every tag's name, in order"
            )
        name = labels[int(float(tag))]
        is_standard = self.plain or name == UNKNOWN or not is_tag(name)
        return name if is_standard else self._standard(name, line)

    def _standard(self, tag: str, line: int) -> str:
        if tag in _OUTSIDE_SPELLINGS:
            return OUTSIDE
        if self.suffixed and (match := _SUFFIXED.fullmatch(tag)):
            return f"{match[2]}-{match[1]}"
        if match := _PREFIXED.fullmatch(tag):
            prefix, name = match.groups()
            if re.search("[,|;+# ][BI]-", name):
                raise self.source.error(line, f"the tags {quoted(tag)} overlap; keep one of them")
            usual = name if prefix.isupper() else name.upper()
            return f"{prefix.upper()}-{self.types.get(name.casefold(), usual)}"
        if tag.upper() in PREFIXES:
            return tag.upper()
        if self.prefixed or not tag[:1].isalpha():
            cause = f"{quoted(tag)} is not a tag" if tag else "the tag is missing"
            remedy = "add it" if self.plain else "write O, or a prefix and a type as in B-LOC"
            hint = f". {plain_hint()}" if tag and not self.prefixed else ""
            raise self.source.error(line, f"{cause}; {remedy}{hint}")
        return tag


def _describe_respelling(tag: str, standard: str) -> str:
    if tag == "0":
        return "the tag 0 (zero) was read as the letter O"
    if tag[0].islower():
        return "a lower-case tag was read in upper case"
    if tag[1:2] != "-":
        return f"the {tag[1]!r} after a tag's prefix was read as a hyphen"
    return f"the type {quoted(tag[2:])} was read as {quoted(standard[2:])}"


@dataclass
class _Tags:
    standard: list[str]

    @cached_property
    def clear_spans(self) -> tuple[Span, ...]:
        """Those that show the scheme: beside a "?", an I- tag may or may not open its entity."""
        tags = self.standard
        if UNKNOWN not in tags:
            return spans_from_tags(tags)
        spans = spans_from_tags([OUTSIDE if tag == UNKNOWN else tag for tag in tags])
        return tuple(span for span in spans if not span.start or tags[span.start - 1] != UNKNOWN)


class TagReader:
    """Turns records into sentences. `sample` settles the file's spellings and scheme."""

    def __init__(self, source: Source, sample: Sequence[Record]) -> None:
        self._source = source
        columns = (tags for record in sample for tags in (record.tags or (), *record.layers))
        counts = Counter(chain.from_iterable(columns))
        self._spellings = _Spellings(source, counts)
        self._known: dict[tuple[str, ...], _Tags] = {}
        tagged = [self._read(record) for record in sample if record.tags is not None]
        self.scheme = source.options.scheme or (
            detect_scheme((tags.standard, tags.clear_spans) for tags in tagged) if tagged else None
        )
        # Some sets of plain tags give each mark of punctuation itself as its tag.
        self._is_a_tag = self.scheme == PLAIN and not any(
            tag == UNKNOWN and any(map(str.isalnum, token))
            for record in sample
            for token, tag in zip(record.sentence.tokens, record.tags or (), strict=False)
        )
        # B, M, E and S with no types and no O are how columns hold a word segmentation.
        used = set(self._spellings.values()) - {UNKNOWN}
        self.segments = used <= PREFIXES and bool(used & {"E", "S"})

    def _read(self, record: Record) -> _Tags:
        """Each sentence's tags are needed twice, and most sentences without entities share them."""
        written = tuple(record.tags or ())
        if (tags := self._known.get(written)) is None:
            tags = self._known[written] = _Tags(self._standard_tags(record))
        return tags

    def _standard_tags(self, record: Record) -> list[str]:
        tags = record.tags or ()
        try:
            return list(map(self._spellings.__getitem__, tags))
        except KeyError:
            for index, tag in enumerate(tags):
                if tag not in self._spellings:
                    self._spellings.learn(tag, record.line_of(index))
            return self._standard_tags(record)

    def sentence(self, record: Record) -> Sentence:
        if record.tags is None:
            sentence = with_unknown_apart(record.sentence)
        else:
            sentence = self._layered(record) if record.layers else self._of_tags(record)
        if self._source.options.keep_longest and (sentence.inner or sentence.crossing):
            kept = keep_longest(self._source, record.line_of(0), sentence.all_spans)
            malformed = tuple(span for span in sentence.malformed if span in kept)
            return replace(sentence, spans=kept, malformed=malformed, inner=(), crossing=())
        for _ in sentence.crossing:
            cause = "an entity that crosses the end of another is scored, but not learnt"
            self._source.note(record.line_of(0), cause)
        return sentence

    def _layered(self, record: Record) -> Sentence:
        """A "?" in a later column speaks only of what lies within an entity."""
        columns = (record.tags, *record.layers)
        layers = [self._of_tags(Record(record.sentence, c, record.lines)) for c in columns]
        first, others = layers[0], layers[1:]
        if not any(layer.spans or layer.unknown for layer in others):
            return first
        whole = first.with_spans(in_order(span for layer in layers for span in layer.spans))
        unknown = first.unknown
        if any(layer.unknown for layer in layers):
            within = {index for start, end, _ in whole.spans for index in range(start, end)}
            gaps = within & {index for layer in layers for index, _, _ in layer.unknown}
            # What a tag says of a token's place holds only among the entities of its own column.
            if not gaps.isdisjoint(index for index, _, _ in unknown):
                unknown = tuple(span._replace(type=UNKNOWN) for span in unknown)
            unknown = tuple(sorted({*unknown, *(Span(i, i + 1, UNKNOWN) for i in gaps)}))
        malformed = tuple(span for layer in layers for span in layer.malformed)
        return replace(
            whole, unknown=unknown, malformed=malformed, discontinuous=first.discontinuous
        )

    def _of_tags(self, record: Record) -> Sentence:
        read = self._read(record)
        tags = read.standard
        if UNKNOWN in tags and not (self.scheme == PLAIN and self._is_a_tag):
            whole, unknown = partly_known(tags, self.scheme or "iob2")
            return replace(record.sentence, spans=whole, unknown=unknown)
        if self.scheme == PLAIN:
            return record.sentence.with_tags(tags)
        if self._spellings.repairs:
            for index, tag in enumerate(record.tags or ()):
                if tag in self._spellings.repairs:
                    self._source.repair(record.line_of(index), self._spellings.repairs[tag])
        spans = read.clear_spans
        if not spans:
            return record.sentence
        scheme = self.scheme or "iob2"
        malformed = malformed_spans(tags, spans, scheme)
        for span in malformed:
            self._source.repair(
                record.line_of(span.start),
                f"an entity whose tags are not valid {scheme.upper()} was kept, as conlleval does",
            )
        if self.segments:
            spans, malformed = _as_words(spans), _as_words(malformed)
        return replace(record.sentence, spans=spans, malformed=malformed)


def _as_words(spans: Iterable[Span]) -> tuple[Span, ...]:
    return tuple(span._replace(type=WORD) if span.type == UNTYPED else span for span in spans)


def keep_longest(source: Source, line: int, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Spans in order, without overlaps. Of two equally long ones, the first is kept."""
    kept: list[Span] = []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.start - span.end, span.start)):
        place = bisect(kept, span)
        neighbours = kept[max(place - 1, 0) : place + 1]
        if any(other.start < span.end and span.start < other.end for other in neighbours):
            source.note(line, "an entity that overlaps one at least as long was left out")
        else:
            kept.insert(place, span)
    return tuple(kept)
