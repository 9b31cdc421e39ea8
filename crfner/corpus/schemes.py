"""Tag schemes: from tags to spans and back."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from crfner.corpus.sentence import UNKNOWN, Span
from crfner.errors import CrfnerError

OUTSIDE = "O"
UNTYPED = "ENTITY"  # the type of spans tagged with a bare B or I
PLAIN = "plain"  # no scheme: each token is a span, whose type is its tag exactly as written


class Prefixes(NamedTuple):
    """The prefix for each place in a span."""

    first: str
    inside: str
    last: str
    only: str


SCHEMES = {
    "iob2": Prefixes("B", "I", "I", "B"),
    "iob1": Prefixes("I", "I", "I", "I"),  # but B where a span touches one of its own type
    "io": Prefixes("I", "I", "I", "I"),
    "ioe2": Prefixes("I", "I", "E", "E"),
    "bioes": Prefixes("B", "I", "E", "S"),
    "bilou": Prefixes("B", "I", "L", "U"),
    "bmes": Prefixes("B", "M", "E", "S"),
}
PREFIXES = frozenset(prefix for prefixes in SCHEMES.values() for prefix in prefixes)
_OPENING = frozenset("BSU")
_CLOSING = frozenset("ELSU")


def check_scheme(scheme: str) -> None:
    if scheme not in SCHEMES and scheme != PLAIN:
        choices = ", ".join([*SCHEMES, PLAIN])
        raise CrfnerError(f"unknown tag scheme {scheme!r}; choose from {choices}")


@lru_cache(maxsize=8192)
def split_tag(tag: str) -> tuple[str, str]:
    """(prefix, type) of a tag other than O. A bare type, as Stanford NER writes, is inside."""
    if tag in PREFIXES:
        return tag, UNTYPED
    if tag[:1] in PREFIXES and tag[1:2] == "-":
        return tag[0], tag[2:] or UNTYPED
    return "I", tag


def spans_from_tags(tags: Sequence[str]) -> tuple[Span, ...]:
    """Spans by conlleval's lenient rules, which need not know the scheme.

    Every tag but O is in a span. It continues the one before if that is open and of its type.
    """
    if tags.count(OUTSIDE) == len(tags):
        return ()
    spans: list[Span] = []
    start = end = 0
    open_type = None
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        prefix, span_type = split_tag(tag)
        if index != end or span_type != open_type or prefix in _OPENING:
            if open_type is not None:
                spans.append(Span(start, end, open_type))
            start, open_type = index, span_type
        end = index + 1
        if prefix in _CLOSING:
            spans.append(Span(start, end, span_type))
            open_type = None
    if open_type is not None:
        spans.append(Span(start, end, open_type))
    return tuple(spans)


def partly_known(tags: Sequence[str], scheme: str) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """From tags of which some are "?": the whole entities, and a sentence's `unknown`.

    An entity is not whole if it could go on into a "?" on either side.
    """
    gaps = {index for index, tag in enumerate(tags) if tag == UNKNOWN}
    whole, unknown = [], [Span(index, index + 1, UNKNOWN) for index in gaps]
    if scheme == PLAIN:
        whole = [Span(i, i + 1, tag) for i, tag in enumerate(tags) if i not in gaps]
        return tuple(whole), tuple(sorted(unknown))
    for start, end, name in spans_from_tags([OUTSIDE if t == UNKNOWN else t for t in tags]):
        begins = start - 1 not in gaps or split_tag(tags[start])[0] in _OPENING
        ends = end not in gaps or split_tag(tags[end - 1])[0] in _CLOSING
        if begins and ends:
            whole.append(Span(start, end, name))
            continue
        first = "BS" if begins else "BIES" if SCHEMES[scheme].first == "I" else "IE"
        for index in range(start, end):
            onwards = "BI" if index < end - 1 else "ES" if ends else "BIES"
            places = "".join(p for p in (first if index == start else "IE") if p in onwards)
            unknown.append(Span(index, index + 1, f"{places}-{name}"))
    return tuple(whole), tuple(sorted(unknown))


def with_unknown(tags: list[str], unknown: Iterable[Span], scheme: str) -> list[str]:
    """The reverse of `partly_known`, given the tags of the whole entities."""
    for start, end, known in unknown:
        places, _, name = known.partition("-")
        prefixes = {SCHEMES[scheme]["BIES".index(place)] for place in places if name}
        tag = f"{prefixes.pop()}-{name}" if len(prefixes) == 1 else UNKNOWN
        tags[start:end] = [tag if old == OUTSIDE else old for old in tags[start:end]]
    return tags


def _touches(previous: Span | None, span: Span) -> bool:
    return previous is not None and previous.end == span.start and previous.type == span.type


def _prefixes(previous: Span | None, span: Span, scheme: str) -> str:
    first, inside, last, only = SCHEMES[scheme]
    if scheme == "iob1" and _touches(previous, span):
        first = only = "B"
    length = span.end - span.start
    return only if length == 1 else first + inside * (length - 2) + last


def tags_from_spans(spans: Iterable[Span], length: int, scheme: str = "iob2") -> list[str]:
    """One tag a token. `spans` are sorted and do not overlap."""
    check_scheme(scheme)
    tags = [OUTSIDE] * length
    previous = None
    for span in spans:
        if scheme == PLAIN:
            tags[span.start : span.end] = [span.type] * (span.end - span.start)
            continue
        for index, prefix in enumerate(_prefixes(previous, span, scheme), span.start):
            tags[index] = f"{prefix}-{span.type}"
        previous = span
    return tags


def malformed_spans(tags: Sequence[str], spans: Sequence[Span], scheme: str) -> tuple[Span, ...]:
    """Those of the spans of `tags` that `scheme` would have tagged otherwise."""
    return tuple(
        span
        for previous, span in zip([None, *spans], spans, strict=False)
        if "".join([split_tag(tag)[0] for tag in tags[span.start : span.end]])
        != _prefixes(previous, span, scheme)
    )


def detect_scheme(tagged: Iterable[tuple[Sequence[str], Sequence[Span]]]) -> str:
    """The scheme of sentences given as (tags, spans), allowing for mistakes in them."""
    counts = dict.fromkeys(PREFIXES, 0)
    opened_by_b = opened_by_i = 0
    for tags, spans in tagged:
        for previous, span in zip([None, *spans], spans, strict=False):
            for tag in tags[span.start : span.end]:
                counts[split_tag(tag)[0]] += 1
            if not _touches(previous, span):
                opening = split_tag(tags[span.start])[0]
                opened_by_b += opening == "B"
                opened_by_i += opening == "I"
    # One mistyped E- or L- must not make every other span of an IOB2 file malformed.
    if 20 * sum(counts[prefix] for prefix in _CLOSING) > opened_by_b + opened_by_i:
        if counts["L"] + counts["U"] > counts["E"] + counts["S"]:
            return "bilou"
        if counts["M"] > counts["I"]:
            return "bmes"
        return "bioes" if counts["B"] or counts["S"] else "ioe2"
    if opened_by_i > 10 * opened_by_b:
        return "iob1" if counts["B"] else "io"
    return "iob2"
