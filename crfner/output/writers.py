"""The formats that `crfner tag` writes. Each imports what it alone needs, for a quick start."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, compress, pairwise, repeat, starmap
from json.encoder import encode_basestring
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from crfner.corpus.schemes import PLAIN, tags_from_spans
from crfner.corpus.sentence import Document, Sentence
from crfner.errors import CrfnerError, option, warn
from crfner.escapes import printable, spreadsheet_cell
from crfner.files import StrPath
from crfner.formats.folders import BRAT, Skip
from crfner.formats.streaming import Documents
from crfner.model.tagger import Entity, Tagger
from crfner.output.tagged import Tagged, as_sentences

if TYPE_CHECKING:
    from crfner.output.gazetteer import Gazetteer, Link

FORMS = ("jsonl", "csv", "geojson", "conll", "html", BRAT)
_LINKED_FORMS = FORMS[:3]

Batches = Iterable[list[Tagged]]
Fields = dict[str, Any]

_HTML_OPENING = """<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font: 16px/2 system-ui, sans-serif; }
p { margin: 0; padding: .4em 0; border-bottom: 1px solid #ddd; white-space: pre-wrap; }
h2 { margin: 1em 0 0; font-size: 1em; }
mark { padding: .15em .3em; border-radius: .3em; background: hsl(var(--hue) 75% 85%); }
mark::after { content: attr(data-type); margin-left: .5em; font-size: .65em; font-weight: 700; }
</style>
"""
_GOLDEN_ANGLE = 137  # degrees; steps of it keep any number of hues far apart
_LONGEST_CELL = 400  # characters; a tweet fits
_CONTEXT = 100  # characters on each side of an entity, in a longer text
_ENTITY_COLUMNS = ("entity", *Entity._fields[1:])
_TOKEN_COLUMNS = ("token", "tag", *Entity._fields[2:])


_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def _entity_json(entity: Entity) -> str:
    """As `_json` writes its fields, in a fifth of the time."""
    text, kind, start, end, confidence = entity
    return (
        f'{{"text": {encode_basestring(text)}, "type": {encode_basestring(kind)}, '
        f'"start": {start}, "end": {end}, "confidence": {confidence}}}'
    )


def _strict_json(value: object) -> str:
    """Python reads NaN from an input and would write it again, but a web map refuses the file."""
    return _json(json.loads(_json(value), parse_constant=lambda _: None))


def _joined(given: Mapping[str, Any], added: Mapping[str, Any], prefix: str) -> Fields:
    """The fields of both. An added one that would replace another gets the prefix."""
    if given.keys().isdisjoint(added):
        return {**given, **added}
    fields = dict(given)
    for name, value in added.items():
        while name in fields:
            name = f"{prefix}_{name}"
        fields[name] = value
    return fields


def _with_link(fields: Fields, link: "Link | None") -> Fields:
    if link is None:
        return fields
    fields = _joined(fields, {"match": link.match, "candidates": link.candidates}, "gazetteer")
    return _joined(fields, link.place, "gazetteer")


def _given_fields(tagged: Tagged) -> Fields:
    """The input's fields, or else the name of the document where it marks those."""
    passage = tagged.document
    return passage.fields or ({"doc_id": str(passage.origin)} if passage.origin else {})


def _own_fields(tagged: Tagged) -> Fields:
    """What tells a row's text from the others: the input's fields, or else its line."""
    passage = tagged.document
    if not passage.fields and not passage.origin:
        return {"line": passage.line, "text": tagged.text}
    given = passage.fields or _given_fields(tagged) | {"line": passage.line}
    if tagged.text in given.values():
        return given
    return _joined(given, {"text": tagged.text}, "predicted")


def _window(text: str, entity: Entity) -> str:
    """The entity among its neighbours, cut between words where there are spaces."""
    start, end = max(entity.start - _CONTEXT, 0), entity.end + _CONTEXT
    before, after = text[start : entity.start], text[entity.end : end]
    if start:
        before = "…" + re.sub(r"\A\S{0,30}\s+", "", before)
    if end < len(text):
        after = re.sub(r"\s+\S{0,30}\Z", "", after) + "…"
    return before + entity.text + after


def _entity_rows(tagged: Tagged, own: Fields) -> Iterator[tuple[Fields, Entity]]:
    """Each entity with its text's fields. Nothing long is repeated, or a table would grow as the
    square of a text's length: the text gives a window, and another field is whole only once."""
    spelt = {k: _json(v) if isinstance(v, (list, dict)) else v for k, v in own.items()}
    long = {k: v for k, v in spelt.items() if isinstance(v, str) and len(v) > _LONGEST_CELL}
    if not long:
        yield from zip(repeat(own), tagged.entities)
        return
    texts = [name for name, value in long.items() if value == tagged.text]
    abridged = own | {name: value[:_CONTEXT] + "…" for name, value in long.items()}
    for entity in tagged.entities:
        yield own | {name: _window(tagged.text, entity) for name in texts}, entity
        own = abridged


def _documents(batches: Batches) -> Iterator[list[Tagged]]:
    """Each document's passages."""
    document: list[Tagged] = []
    for tagged in chain.from_iterable(batches):
        if document and not tagged.document.continues(document[-1].document):
            yield document
            document = []
        document.append(tagged)
    if document:
        yield document


def _with_openings(batches: Batches) -> Iterator[list[tuple[Tagged, Document | None]]]:
    """Each passage with the marked document that it opens, if it opens one."""
    last = None
    for batch in batches:
        marked = []
        for tagged in batch:
            passage = tagged.document
            marked.append((tagged, None if last and passage.continues(last) else passage.origin))
            last = passage
        yield marked


def _csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> object:
        if isinstance(value, (int, float)):
            return value
        return spreadsheet_cell(_json(value) if isinstance(value, (list, dict)) else value)

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return buffer.getvalue()


class Writer:
    """Has a method for each of FORMS. All but brat's give a piece of text for each batch."""

    def __init__(self, tagger: Tagger, gazetteer: "Gazetteer | None" = None) -> None:
        self.tagger, self.gazetteer = tagger, gazetteer

    @property
    def _scheme(self) -> str:
        return self.tagger.labelling.scheme

    def check(self, form: str) -> None:
        """Refuse a form that cannot hold what is asked for."""
        link = option("link")
        if self._scheme == PLAIN and (self.gazetteer or form == "geojson"):
            raise CrfnerError(
                f"the model gives every token a tag; {link} and maps are for entities"
            )
        if self.gazetteer and form not in _LINKED_FORMS:
            forms = option("to", "|".join(_LINKED_FORMS))
            raise CrfnerError(f"{form} has no place for links; give {forms}")
        if form == "geojson" and not (self.gazetteer and self.gazetteer.has_points):
            cause = "the table has no coordinates; " if self.gazetteer else ""
            raise CrfnerError(f"{cause}a map needs {link}, a table with name, lat and lon")

    def _row(self, own: Fields, entity: Iterable[Any], link: "Link | None") -> Fields:
        names = _TOKEN_COLUMNS if self._scheme == PLAIN else _ENTITY_COLUMNS
        return _with_link(_joined(own, dict(zip(names, entity, strict=True)), "predicted"), link)

    def _link(self, mention: str, entity_type: str) -> "Link | None":
        return self.gazetteer.link(mention, entity_type) if self.gazetteer else None

    def jsonl(self, batches: Batches) -> Iterator[str]:
        bare = self.gazetteer is None and self._scheme != PLAIN

        def line(tagged: Tagged, sentence: Sentence | None) -> str:
            document, text, entities = tagged
            if bare and document.sentence is None and not document.stored:
                # The commonest inputs, written as below but several times as fast.
                listed = ", ".join(map(_entity_json, entities)) if entities else ""
                if not (own := document.fields):
                    return f'{{"text": {encode_basestring(text)}, "entities": [{listed}]}}\n'
                if text in own.values() and "entities" not in own:
                    return f'{_json(own)[:-1]}, "entities": [{listed}]}}\n'
            given = _given_fields(tagged)
            repeated: Fields = {"text": document.stored or text}
            found: Fields = {}
            if sentence and (document.sentence is not None or self._scheme == PLAIN):
                repeated["tokens"] = list(sentence.tokens)
                found["tags"] = tags_from_spans(sentence.spans, len(sentence.tokens), self._scheme)
            found["entities"] = [
                _with_link(entity._asdict(), self._link(*entity[:2])) for entity in entities
            ]
            missing = {
                name: value for name, value in repeated.items() if value not in given.values()
            }
            return _json(_joined(given, missing | found, "predicted")) + "\n"

        for batch in batches:
            has_tokens = self._scheme == PLAIN or any(map(attrgetter("document.sentence"), batch))
            sentences = as_sentences(self.tagger, batch) if has_tokens else repeat(None)
            yield "".join(map(line, batch, sentences))

    def conll(self, batches: Batches) -> Iterator[str]:
        from crfner.formats.writing import conll_block, conll_document_mark

        lost = 0

        def block(tagged: Tagged, opened: Document | None, sentence: Sentence) -> str:
            gold = tagged.document.gold
            nonlocal lost
            # Scorers take the last two columns for the gold tags and the predictions.
            depth = self.tagger.inner.depth if self.tagger.inner and not gold else 0
            lost += 0 if depth else len(sentence.inner)
            columns = len(sentence.columns) + bool(gold) + 1 + depth
            mark = conll_document_mark(opened, columns) if opened else ""
            rows = conll_block(sentence, self._scheme, gold, depth) if sentence.tokens else ""
            if rows and tagged.document.stored:  # a file is given as the sentences that were tagged
                lines, starts = rows.split("\n"), self.tagger.splitter.batch([tagged.text]).starts
                rows = "".join("\n".join(lines[a:b]) + "\n\n" for a, b in pairwise(starts))
            return mark + rows

        for batch in _with_openings(batches):
            sentences = as_sentences(self.tagger, [tagged for tagged, _ in batch])
            yield "".join(block(*each, own) for each, own in zip(batch, sentences, strict=True))
        if lost:
            warn(
                f"beside gold tags, conll holds only the outermost of both, and {lost:,} predicted "
                f"inner ones were left out; {option('to', 'jsonl')} keeps them"
            )

    def html(self, batches: Batches) -> Iterator[str]:
        from html import escape

        def as_html(text: str) -> str:
            return escape(printable(text.replace("\r\n", "\n")))

        def paragraph(tagged: Tagged, opened: Document | None) -> str:
            """An entity within another is marked within it. One that runs past it ends with it."""
            heading = f"<h2>{as_html(str(opened))}</h2>\n" if opened else ""
            parts, done = [heading, '<p dir="auto">'], 0
            ends = [len(tagged.text)]  # of the paragraph, and of each mark that is open
            for entity in [*sorted(tagged.entities, key=lambda e: (e.start, -e.end)), None]:
                start = entity.start if entity else ends[0]
                while len(ends) > 1 and ends[-1] <= start:
                    parts += [as_html(tagged.text[done : ends[-1]]), "</mark>"]
                    done = ends.pop()
                parts.append(as_html(tagged.text[done:start]))
                done = start
                if entity:
                    hue = self.tagger.types.index(entity.type) * _GOLDEN_ANGLE % 360
                    parts.append(
                        f'<mark style="--hue:{hue}" data-type="{as_html(entity.type)}" '
                        f'title="confidence {entity.confidence:.2f}">'
                    )
                    ends.append(min(entity.end, ends[-1]))
            return "".join([*parts, "</p>\n"])

        yield _HTML_OPENING
        yield from ("".join(starmap(paragraph, batch)) for batch in _with_openings(batches))
        yield "</html>\n"

    def brat(self, batches: Batches, source: Documents, path: StrPath, skip: Skip) -> int:
        """Writes the folder `path`, and returns how many documents it took."""
        from crfner.formats.brat_writing import Annotated, BratFolder

        def annotated(tagged: Tagged) -> Annotated:
            entities = [(e.type, [(e.start, e.end)]) for e in tagged.entities]
            return Annotated(tagged.document.stored or tagged.text, entities)

        folder = BratFolder(path, self.tagger.types, skip)
        for number, passages in enumerate(_documents(batches), 1):
            origin = passages[0].document.origin
            if origin and source.files:
                name = re.sub(r"(?i)\.txt(\.gz)?\Z", "", origin.name)
            elif origin and source.format == BRAT:
                name = origin.name
            else:
                name = folder.name_for(origin, source.name, number)
            folder.write(name, list(map(annotated, passages)))
        return folder.written

    def csv(self, batches: Batches) -> Iterator[str]:
        """A row for each entity.

        The last JSON object may bring a new field, and the header must name it, so the rows wait in
        a temporary file until the input ends.
        """
        import tempfile

        columns: Fields = {}
        with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
            for batch in batches:
                fields = list(map(_own_fields, batch))
                columns |= dict.fromkeys(chain.from_iterable(fields))
                found = compress(zip(batch, fields, strict=True), (t.entities for t in batch))
                rows = chain.from_iterable(starmap(_entity_rows, found))
                waiting.write(json.dumps(list(rows)) + "\n")
            no_link = None if self.gazetteer is None else self.gazetteer.no_link
            yield _csv_lines([self._row(columns, _ENTITY_COLUMNS, no_link)])
            waiting.seek(0)
            for line in waiting:
                yield _csv_lines(
                    self._row(columns | own, entity, self._link(*entity[:2])).values()
                    for own, entity in json.loads(line)
                )

    def geojson(self, batches: Batches) -> Iterator[str]:
        """A point for each entity that the gazetteer can place, with its CSV row as properties."""
        yield '{"type": "FeatureCollection", "features": ['
        separator = "\n"
        for batch in batches:
            parts = []
            for tagged in batch:
                links = {entity: self._link(*entity[:2]) for entity in tagged.entities}
                placed = {entity: link for entity, link in links.items() if link and link.point}
                on_map = tagged._replace(entities=list(placed))
                for own, entity in _entity_rows(on_map, _own_fields(tagged)) if placed else ():
                    feature = {
                        "type": "Feature",
                        "geometry": {"type": "Point", "coordinates": placed[entity].point},
                        "properties": self._row(own, entity, placed[entity]),
                    }
                    parts += [separator, _strict_json(feature)]
                    separator = ",\n"
            yield "".join(parts)
        yield "\n]}\n"
