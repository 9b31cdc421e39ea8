"""spaCy's .spacy files, which hold a DocBin."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from crfner.corpus.schemes import PLAIN
from crfner.formats.json_values import Object
from crfner.formats.layout import DOCUMENT_MARKER
from crfner.formats.lines import open_bytes
from crfner.formats.source import Source

_start = attrgetter("start")


def _parts(document: Any) -> list[Any]:
    """A document's sentences, if it marks them and no entity crosses from one to the next."""
    if not document.has_annotation("SENT_START"):
        return [document[:]]
    spans = [*document.ents, *(span for group in document.spans.values() for span in group)]
    crossing = any(token.is_sent_start for span in spans for token in span[1:])
    return [document[:]] if crossing else list(document.sents)


def _objects(document: Any, parts: list[Any]) -> Iterator[Object]:
    """A document that was made from tokens alone has no text to count characters in."""
    is_raw = not document.has_unknown_spaces
    groups = {**document.spans, "entities": document.ents}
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
            if name != "entities" or any(token.ent_iob for token in part):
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
        if source.labelled and not plain and len({bool(token.ent_iob) for token in document}) > 1:
            source.repair(number, "tokens that spaCy marks as unlabelled were read as O")
        # spacy convert can leave CoNLL's marker in as a token.
        parts = [p[1:] if p[:1].text == DOCUMENT_MARKER else p for p in _parts(document)]
        parts = list(filter(None, parts))
        source.check_length(number, max(map(len, parts), default=0))
        for fields in map(_tagged_object, parts) if plain else _objects(document, parts):
            yield number, {"doc_id": f"document {number}", **fields}
