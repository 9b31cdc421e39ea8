"""One object of a JSON file or table, with its tokens, text and labels found by their names."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Document, Sentence, Span
from crfner.errors import option
from crfner.formats import names
from crfner.formats.json_values import Object
from crfner.formats.layout import has_language, without_language
from crfner.formats.offsets import Mark, MarkedText, locate
from crfner.formats.source import Record, Source, quoted
from crfner.formats.tags import is_integer, is_tag

_PLACES = ("", "offset", "idx", "index", "char", "pos", "position")
_START, _END = (
    [name for edge in edges for place in _PLACES for name in (edge + place, place + edge)]
    for edges in (("start", "begin"), ("end", "stop"))
)
_BOTH = ("span", "offset", "offsets", "position", "pos", "range", "charspan")
_TYPE = ("label", "labels", "type", "entitygroup", "entitytype", "tag", "entity", "category")
_TOKENS_FIRST, _TEXT_FIRST = names.TOKENS + names.TEXT, names.TEXT + names.TOKENS
_DOCUMENT = (*names.DOCUMENT, "id")


# The records of one file nearly all have the same keys, so these two are worked out only once.
@lru_cache(maxsize=64)
def _bare_names(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(names.bare, keys))


@lru_cache(maxsize=256)
def _present(wanted: tuple[str, ...], bare_names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in wanted if name in bare_names)


def is_list_of(value: object, kind: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _first(fields: Object, keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _mark(entity: Any) -> Mark | None:
    """An entity in any of the usual shapes. Its type is as given: a name, a number or a list."""
    start = end = kind = mention = None
    match entity:
        case [str(), int(), int()]:
            kind, start, end = entity
        case [_, _, _] | [_, _, _, str()]:
            start, end, kind = entity[:3]
        case {"points": [dict() as place], "label": label}:  # Dataturks
            return _mark({**place, "label": label})
        case dict():
            named = {names.bare(key): value for key, value in entity.items()}
            start, end, kind, mention = (_first(named, k) for k in (_START, _END, _TYPE, ["text"]))
            match _first(named, _BOTH):
                case [[a, b]] | [a, b] if start is None:
                    start, end = a, b
                case int() as offset if start is None and isinstance(named.get("length"), int):
                    start, end = offset, offset + named["length"]
    if kind is None or not (is_integer(str(start)) and is_integer(str(end))):
        return None
    edges = (int(float(str(edge))) for edge in (start, end))
    return Mark(next(edges), next(edges), kind, mention if isinstance(mention, str) else None)


def _parts(entity: Any) -> list[Any]:
    """An entity whose offsets are a list of pairs, as an entity for each pair."""
    places = entity.get("offsets") if isinstance(entity, dict) else None
    if not (isinstance(places, list) and len(places) > 1 and all(map(_is_pair, places))):
        return [entity]
    texts = entity.get("text")
    if isinstance(texts, str):  # brat joins them with spaces
        ends = list(accumulate((end - start + 1 for start, end in places), initial=0))
        texts = [texts[a : b - 1] for a, b in pairwise(ends)] if ends[-1] == len(texts) + 1 else []
    texts = texts if isinstance(texts, list) and len(texts) == len(places) else [None] * len(places)
    return [entity | {"offsets": p, "text": t} for p, t in zip(places, texts, strict=True)]


def _is_pair(value: Any) -> bool:
    return is_list_of(value, int) and len(value) == 2


def _listed(value: Any) -> Any:
    """Entities that are kept in an object, as a list. Anything else is left to be refused."""
    if not isinstance(value, dict) or "entities" in value:
        return value["entities"] if isinstance(value, dict) else value
    try:
        if is_list_of(list(value.values()), list):  # Hugging Face keeps a list for each field
            return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
        return [  # CLUENER's {type: {mention: [[start, end], ...]}}
            {"start": start, "end": end, "label": entity_type, "text": mention}
            for entity_type, mentions in value.items()
            for mention, places in mentions.items()
            for start, end in places
        ]
    except (AttributeError, TypeError, ValueError):
        return [value]


def has_marks(value: Any) -> bool:
    """Whether a field of any name holds entities. Three bare numbers could be anything."""
    value = _listed(value)
    first = value[0] if isinstance(value, list) and value else None
    return not is_list_of(first, int) and _mark(_parts(first)[0]) is not None


class Fields:
    def __init__(self, source: Source, line: int, given: Object) -> None:
        self.source, self.line, self.given = source, line, given
        self.is_task = isinstance(given.get("data"), dict)  # Label Studio's full export
        self._data: Object = given["data"] if self.is_task else given
        self._names = _bare_names(tuple(self._data))
        self._by_name = dict(zip(self._names, self._data.values(), strict=True))

    def fault(self, cause: str) -> Exception:
        return self.source.error(self.line, cause)

    def _candidates(self, choice: int | str | None, usual: tuple[str, ...]) -> list[Any]:
        if choice is None:
            return [self._by_name[name] for name in _present(usual, self._names)]
        name = names.bare(str(choice))
        return [self._data.get(str(choice), self._by_name[name])] if name in self._by_name else []

    def _lacks(self, what: str, keyword: str) -> Exception:
        found = quoted(", ".join(self._data))
        return self.fault(
            f"has no {what} among its fields ({found}); name it with {option(keyword)}"
        )

    def tokens(self) -> list[str] | None:
        for value in self._candidates(self.source.options.text_column, _TOKENS_FIRST):
            if isinstance(value, list):
                self.source.check_length(self.line, len(value))
                if is_list_of(value, str | int | float):
                    return [self.source.share(str(token)) for token in value]
        return None

    def text(self) -> str | None:
        choice = self.source.options.text_column
        values = self._candidates(choice, _TEXT_FIRST)
        if not values and choice is None and self.is_task:
            values = [value for value in self._data.values() if isinstance(value, str)]
            values = values if len(values) == 1 else []
        for value in values:
            if isinstance(value, str):
                return value
        return "" if None in values else None

    def required_text(self) -> str:
        text = self.text()
        if text is None:
            raise self._lacks("text or list of tokens", "text_column")
        return text

    def document(self) -> Document | None:
        """A field that names the document, or else the record's own id."""
        meta = self.given.get("meta") or self.given.get("metadata")
        within = {names.bare(k): v for k, v in meta.items()} if isinstance(meta, dict) else {}
        fields = {"id": self.given.get("id"), **within, **self._by_name}
        for key in _present(_DOCUMENT, tuple(fields)):
            value = fields[key]
            is_name = type(value) is int or (type(value) is str and value != self.text())
            if is_name and (name := str(value).strip()):
                return self.source.document(name)
        return None

    def _labels(self) -> list[Any]:
        options = self.source.options
        return self._candidates(options.label_column, names.labels(options.scheme))

    def has_usual_labels(self) -> bool:
        return self.is_task or bool(self.tags()) or any(map(has_marks, self._labels()))

    def tags(self) -> list[str] | None:
        plain = self.source.options.scheme == PLAIN
        for value in self._labels():
            if written_out := isinstance(value, str):
                self.source.check_text(self.line, value)
                value = (value if plain else value.replace(",", " ")).split()
            if not value or not is_list_of(value, str | int | float | None):
                continue
            self.source.check_length(self.line, len(value))
            if None in value:
                raise self.fault(f"tag {value.index(None) + 1} is missing; write O or a tag")
            tags = [self.source.share(str(tag).strip()) for tag in value]
            known = (is_tag(tag) or is_integer(tag) for tag in tags)
            # Anything else is the classes of the whole text.
            if plain or (all(known) if written_out else self.tokens() is not None or any(known)):
                return tags
        return None

    def sentence(self, tokens: list[str]) -> Sentence:
        self.source.check_length(self.line, len(tokens))
        if not all(tokens):
            raise self.fault(f"token {tokens.index('') + 1} is empty; remove it and its tag")
        if has_language(tokens):
            tokens = list(without_language(self.source, self.line, tokens))
        extra = [value for name, value in self._by_name.items() if names.EXTRA.fullmatch(name)]
        extra = [column for column in extra if all(column is not own for own in self._labels())]
        if isinstance(self._data.get("columns"), list):
            extra += self._data["columns"]
        columns = tuple(
            tuple(self.source.share(str(value)) for value in column)
            for column in extra
            if isinstance(column, list) and len(column) == len(tokens)
        )
        sentence = Sentence(
            tuple(tokens), columns=columns, line=self.line, document=self.document()
        )
        if (text := self.text()) and (offsets := locate(tokens, text)):
            return replace(sentence, text=text, offsets=offsets)
        return sentence

    def record(self, tags: list[str]) -> Record:
        if (tokens := self.tokens()) is None:
            self.source.check_text(self.line, text := self.required_text())
            tokens = list(text) if len(text) == len(tags) > len(text.split()) else text.split()
        if len(tokens) != len(tags):
            raise self.fault(f"has {len(tokens)} tokens but {len(tags)} tags; give one tag a token")
        try:
            entities = self.given.get("discontinuous") or ()
            gapped = tuple(tuple(Span(*part) for part in parts) for parts in entities)
            if not all(0 <= a < b <= len(tags) and name.strip() for a, b, name in chain(*gapped)):
                raise TypeError
        except (TypeError, AttributeError):
            raise self.fault(
                "each discontinuous entity must list [start, end, type] parts"
            ) from None
        sentence = replace(self.sentence(tokens), discontinuous=gapped)
        return Record(sentence, tags, layers=self._layers(len(tags)))

    def _layers(self, length: int) -> list[list[str]]:
        """The tags of inner entities. A field has one layer of them, or a list of layers."""
        if self.source.options.label_column is not None or self.source.options.scheme == PLAIN:
            return []
        fields = (v for name, v in self._by_name.items() if names.NESTED.fullmatch(name) and v)
        layers = [layer for v in fields for layer in (v if is_list_of(v, list) else [v])]
        if not all(is_list_of(layer, str | int) and len(layer) == length for layer in layers):
            raise self.fault(f"each layer of nested tags must be a list of {length} tags")
        return [[self.source.share(str(tag).strip()) for tag in layer] for layer in layers]

    def marks(self) -> list[Mark] | None:
        """The entities; None if their field is missing or null."""
        values = list(map(_listed, self._labels()))
        for value in values:
            if isinstance(value, list) and not is_list_of(value, str):
                kept = (e for e in value if not isinstance(e, dict) or e.get("answer") != "reject")
                return [
                    mark._replace(entity=number * (len(parts) > 1))
                    for number, parts in enumerate(map(_parts, kept), 1)
                    for part in parts
                    for mark in self._typed_marks(part)
                ]
        if any(values) and [] not in values and "answer" not in self.given:
            cause = f"the labels {quoted(next(filter(None, values)))} are neither tags nor spans"
            raise self.fault(f"{cause}; {self.where_labels_are()}")
        return [] if any(value is not None for value in values) else None

    def where_labels_are(self) -> str:
        """What to do about a record in which none were found."""
        strings = (value for value in self.given.values() if isinstance(value, str))
        text = self.text() or max(strings, key=len, default="")
        spelled = json.dumps(self.given, ensure_ascii=False)[:10_000]
        values = re.findall(r'[\[ ]"([^\W\d][^"]{2,})"[,\]}]', spelled)
        if any(value in text and value != text for value in values):
            return "if it lists entities by their text alone, add the start and end of each"
        return f"label it, or name the field of labels with {option('label_column')}"

    def _typed_marks(self, entity: Any) -> list[Mark]:
        """Label Studio can give one stretch of text several types."""
        mark, labels = _mark(entity), self.source.options.labels or ()
        given: Any = mark and mark.type
        types = []
        for name in given if given and isinstance(given, list) else [given]:
            if type(name) is int and not 0 <= name < len(labels):
                remedy = f"give {option('labels')} the types' names, in order from 0"
                raise self.fault(f"the entity type {name} is an integer; {remedy}")
            types.append(labels[name] if type(name) is int else name)
        if mark is None or not all(isinstance(name, str) and name.strip() for name in types):
            raise self.fault(f"{quoted(entity)} is not an entity; give its start, end and label")
        if mark.text is None and isinstance(entity, dict):
            # A field such as "name" may hold anything. If it holds the text, it shows the end.
            text = (self.text() or "")[mark.start : mark.end + 1]
            quotes = (quote for quote in (text[:-1], text) if quote in entity.values())
            mark = mark._replace(text=next(quotes, None))
        return [mark._replace(type=name.strip()) for name in types]

    def annotations(self) -> list["Fields"]:
        """A Label Studio task's finished annotations, or its ground truth, as plain objects."""
        annotations = _first(self.given, ("annotations", "completions")) or []
        if not is_list_of(annotations, dict):
            raise self.fault("the annotations are not a list of objects; export the file again")
        done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
        options, versions = self.source.options, []
        for annotation in [a for a in done if a.get("ground_truth")] or done:
            if not is_list_of(results := annotation.get("result") or [], dict):
                raise self.fault("a result is not a list of objects; export the file again")
            chosen = [r for r in results if options.label_column in (None, r.get("from_name"))]
            regions = [v for r in chosen if isinstance(v := r.get("value"), dict) and "start" in v]
            if any(key.endswith("labels") and key != "labels" for v in regions for key in v):
                raise self.fault("labels HTML or dialogue; only Text with Labels can be read")
            plain = {
                **({"doc_id": str(document)} if (document := self.document()) else {}),
                str(options.text_column or "text"): self.required_text(),
                str(options.label_column or "label"): [v for v in regions if "labels" in v],
            }
            versions.append(Fields(self.source, self.line, plain))
        return versions

    def marked_text(self, marks: list[Mark]) -> MarkedText:
        text, tokens = self.text(), self.tokens()
        if is_list_of(self._data.get("tokens"), dict):  # Prodigy
            tokens = [str(token.get("text", "")) for token in self._data["tokens"]]
        if text is None and tokens:
            return MarkedText.of_tokens(self.line, tokens, marks)
        self.source.check_text(self.line, text := self.required_text())
        offsets = locate(filter(str.strip, tokens), text) if tokens else None
        return MarkedText(self.line, text, marks, tokens or (), offsets)
