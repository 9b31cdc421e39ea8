"""spaCy's .spacy files, which hold a DocBin."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import UNKNOWN
from crfner.errors import option
from crfner.formats.json_values import Object
from crfner.formats.layout import DOCUMENT_MARKER
from crfner.formats.lines import open_bytes
from crfner.formats.source import Source, quoted

_ENTITY_GROUPS = ("sc", "crfner_inner")
"""The span groups that are read along with `doc.ents`: spancat's, and our own component's."""
_start = attrgetter("start")


def _parts(document: Any) -> list[Any]:
    """A document's sentences, if it marks them and no entity crosses from one to the next."""
    if not document.has_annotation("SENT_START"):
        return [document[:]]
    spans = [*document.ents, *(span for group in document.spans.values() for span in group)]
    crossing = any(token.is_sent_start for span in spans for token in span[1:])
    return [document[:]] if crossing else list(document.sents)


def _unknown(parts: list[Any]) -> Iterator[Any]:
    """A span of the type "?" for each run of tokens whose labels are marked as missing."""
    for part in parts:
        for is_missing, run in groupby(part, lambda token: not (token.ent_iob or token.is_space)):
            if is_missing:
                first, last = (tokens := list(run))[0], tokens[-1]
                yield part.doc.char_span(first.idx, last.idx + len(last), UNKNOWN)


def _inner(source: Source, number: int, document: Any) -> list[Any]:
    """The spans of the usual groups that lie within its entities. A group may hold anything."""
    holders = {token.i: entity for entity in document.ents for token in entity}
    taken = {(span.start, span.end, span.label): None for span in document.ents}
    for name, group in document.spans.items():
        for span in group:
            holder = holders.get(span.start)
            if name in _ENTITY_GROUPS and holder is not None and span.end <= holder.end:
                taken.setdefault((span.start, span.end, span.label), span)
            elif source.labelled and (span.start, span.end, span.label) not in taken:
                cause = f"a span of the group {quoted(name)} was left out, and doc.ents was read"
                source.note(number, f"{cause}; {option('label_column')} chooses a group")
    return [span for span in taken.values() if span is not None]


def _objects(source: Source, number: int, document: Any, parts: list[Any]) -> Iterator[Object]:
    """A document that was made from tokens alone has no text to count characters in."""
    is_raw = not document.has_unknown_spaces
    groups = {name: list(spans) for name, spans in document.spans.items()}
    if document.has_annotation("ENT_IOB"):
        groups["entities"] = [*document.ents, *_unknown(parts)]
        if source.options.label_column is None and document.ents:
            groups["entities"] += _inner(source, number, document)
    groups = {name: sorted(spans, key=_start) for name, spans in groups.items()}

    def entity(span: Any, part: Any) -> Object:
        start, end = span.start - part.start, span.end - part.start
        if is_raw:
            start, end = span.start_char - part.start_char, span.end_char - part.start_char
        return {"start": start, "end": end, "label": span.label_, "text": span.text}

    for part in parts:
        fields: Object = {"text": part.text} if is_raw else {"tokens": [t.text for t in part]}
        for name, spans in groups.items():
            first, last = (bisect_left(spans, edge, key=_start) for edge in (part.start, part.end))
            fields[name] = [entity(span, part) for span in spans[first:last]]
        yield fields


def _tagged_object(part: Any) -> Object:
    """Its tokens, with each kind of part of speech that they all have."""
    words = [token for token in part if not token.is_space]
    fields = {"upos": [word.pos_ for word in words], "xpos": [word.tag_ for word in words]}
    return {"tokens": [word.text for word in words]} | {n: t for n, t in fields.items() if all(t)}


def spacy_objects(source: Source) -> Iterator[tuple[int, Object]]:
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError as error:
        raise source.error(None, "reading a .spacy file needs spaCy: pip install spacy") from error
    plain = source.options.scheme == PLAIN
    source.item_name = "document {}".format
    with open_bytes(source.path) as stream:
        content = stream.read()
    try:
        documents = DocBin().from_bytes(content).get_docs(Vocab())
    except (ValueError, KeyError, TypeError) as error:
        raise source.error(None, "is not a whole spaCy DocBin; save it again") from error
    for number, document in enumerate(documents, 1):
        # spacy convert can leave CoNLL's marker in as a token.
        parts = [p[1:] if p[:1].text == DOCUMENT_MARKER else p for p in _parts(document)]
        parts = list(filter(None, parts))
        source.check_length(number, max(map(len, parts), default=0))
        for fields in (
            map(_tagged_object, parts) if plain else _objects(source, number, document, parts)
        ):
            yield number, {"doc_id": f"document {number}", **fields}
