"""The formats that `crfner tag` writes."""

import csv
import io
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from json.encoder import encode_basestring
from typing import Any

from crfner.corpus.schemes import PLAIN, tags_from_spans
from crfner.escapes import printable, spreadsheet_cell
from crfner.formats.writing import conll_block
from crfner.model.tagger import Entity, Tagger
from crfner.output.gazetteer import Gazetteer, Link
from crfner.output.tagged import Tagged

FORMS = ("jsonl", "csv", "geojson", "conll", "html")
LINKED_FORMS = FORMS[:3]

Batches = Iterable[list[Tagged]]
Fields = dict[str, Any]

_HTML_OPENING = """<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font: 16px/2 system-ui, sans-serif; }
p { margin: 0; padding: .4em 0; border-bottom: 1px solid #ddd; white-space: pre-wrap; }
mark { padding: .15em .3em; border-radius: .3em; background: hsl(var(--hue) 75% 85%); }
mark::after { content: attr(data-type); margin-left: .5em; font-size: .65em; font-weight: 700; }
</style>
"""
_GOLDEN_ANGLE = 137  # degrees; steps of it keep any number of hues far apart
_ENTITY_COLUMNS = ("entity", *Entity._fields[1:])
_TOKEN_COLUMNS = ("token", "tag", *Entity._fields[2:])


_json = json.JSONEncoder(ensure_ascii=False).encode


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
    fields = dict(given)
    for name, value in added.items():
        while name in fields:
            name = f"{prefix}_{name}"
        fields[name] = value
    return fields


def _with_link(fields: Fields, link: Link | None) -> Fields:
    if link is None:
        return fields
    fields = _joined(fields, {"match": link.match, "candidates": link.candidates}, "gazetteer")
    return _joined(fields, link.place, "gazetteer")


def _own_fields(tagged: Tagged) -> Fields:
    """What tells a row's document from the others: the input's fields, or else its line."""
    given = tagged.document.fields or {"line": tagged.document.line}
    if tagged.text in given.values():
        return given
    return _joined(given, {"text": tagged.text}, "predicted")


def _csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> object:
        return spreadsheet_cell(_json(value) if isinstance(value, list | dict) else value)

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return buffer.getvalue()


def _html_text(text: str) -> str:
    return escape(printable(text.replace("\r\n", "\n")))


@dataclass(frozen=True)
class Writer:
    """Has a method for each of FORMS, which gives a piece of text for each batch as it comes."""

    tagger: Tagger
    gazetteer: Gazetteer | None = None

    @property
    def _scheme(self) -> str:
        return self.tagger.labelling.scheme

    def _row(self, own: Fields, entity: Iterable[Any], link: Link | None) -> Fields:
        names = _TOKEN_COLUMNS if self._scheme == PLAIN else _ENTITY_COLUMNS
        return _with_link(_joined(own, dict(zip(names, entity, strict=True)), "predicted"), link)

    def _link(self, mention: str) -> Link | None:
        return self.gazetteer.link(mention) if self.gazetteer else None

    def jsonl(self, batches: Batches) -> Iterator[str]:
        bare = self.gazetteer is None and self._scheme != PLAIN

        def line(tagged: Tagged) -> str:
            document, text, entities = tagged
            if bare and not document.fields and document.sentence is None:
                listed = ", ".join(map(_entity_json, entities)) if entities else ""
                return f'{{"text": {encode_basestring(text)}, "entities": [{listed}]}}\n'
            given = document.fields or {}
            repeated: Fields = {"text": text}
            found: Fields = {}
            if document.sentence is not None or self._scheme == PLAIN:
                sentence = tagged.sentence(self.tagger)
                repeated["tokens"] = list(sentence.tokens)
                found["tags"] = tags_from_spans(sentence.spans, len(sentence.tokens), self._scheme)
            found["entities"] = [
                _with_link(entity._asdict(), self._link(entity.text)) for entity in entities
            ]
            missing = {
                name: value for name, value in repeated.items() if value not in given.values()
            }
            return _json(_joined(given, missing | found, "predicted")) + "\n"

        return ("".join(map(line, batch)) for batch in batches)

    def conll(self, batches: Batches) -> Iterator[str]:
        for batch in batches:
            sentences = ((tagged.sentence(self.tagger), tagged.document.gold) for tagged in batch)
            yield "".join(
                conll_block(each, self._scheme, gold) for each, gold in sentences if each.tokens
            )

    def html(self, batches: Batches) -> Iterator[str]:
        def paragraph(tagged: Tagged) -> str:
            parts, done = ['<p dir="auto">'], 0
            for entity in tagged.entities:
                hue = self.tagger.types.index(entity.type) * _GOLDEN_ANGLE % 360
                parts += [
                    _html_text(tagged.text[done : entity.start]),
                    f'<mark style="--hue:{hue}" data-type="{_html_text(entity.type)}" '
                    f'title="confidence {entity.confidence:.2f}">{_html_text(entity.text)}</mark>',
                ]
                done = entity.end
            return "".join([*parts, _html_text(tagged.text[done:]), "</p>\n"])

        yield _HTML_OPENING
        yield from ("".join(map(paragraph, batch)) for batch in batches)
        yield "</html>\n"

    def csv(self, batches: Batches) -> Iterator[str]:
        """A row for each entity.

        The last JSON object may bring a new field, and the header must name it, so the rows wait in
        a temporary file until the input ends.
        """
        columns: Fields = {}
        with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
            for batch in batches:
                documents = [(_own_fields(tagged), tagged.entities) for tagged in batch]
                columns |= {name: None for own, _ in documents for name in own}
                waiting.write(json.dumps([each for each in documents if each[1]]) + "\n")
            no_link = None if self.gazetteer is None else self.gazetteer.no_link
            yield _csv_lines([self._row(columns, _ENTITY_COLUMNS, no_link)])
            waiting.seek(0)
            for line in waiting:
                yield _csv_lines(
                    self._row(columns | own, entity, self._link(entity[0])).values()
                    for own, entities in json.loads(line)
                    for entity in entities
                )

    def geojson(self, batches: Batches) -> Iterator[str]:
        """A point for each entity that the gazetteer can place, with its CSV row as properties."""
        yield '{"type": "FeatureCollection", "features": ['
        separator = "\n"
        for batch in batches:
            parts = []
            for tagged in batch:
                for entity in tagged.entities:
                    if (link := self._link(entity.text)) and link.point:
                        feature = {
                            "type": "Feature",
                            "geometry": {"type": "Point", "coordinates": link.point},
                            "properties": self._row(_own_fields(tagged), entity, link),
                        }
                        parts += [separator, _strict_json(feature)]
                        separator = ",\n"
            yield "".join(parts)
        yield "\n]}\n"
