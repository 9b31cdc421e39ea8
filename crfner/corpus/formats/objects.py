"""A sentence an object: tokens with tags, or text with entities as annotation tools export them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from crfner.corpus.formats import names
from crfner.corpus.formats.json_values import Object, json_objects
from crfner.corpus.formats.offsets import Mark, MarkedText, locate, sentences_from_marks
from crfner.corpus.formats.predictions import prefer_predictions
from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import is_integer, is_tag
from crfner.corpus.sentence import Sentence

_START = ("start", "start_offset", "startOffset", "start_idx", "begin")
_END = ("end", "end_offset", "endOffset", "end_idx")
_TYPE = ("label", "labels", "type", "entity_group", "entity_type", "tag", "entity")


def _first(fields: Object, keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _is_list_of(value: object, kind: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


class Fields:
    """One object, with its fields found by their usual names."""

    def __init__(self, source: Source, line: int, given: Object) -> None:
        self.source, self.line, self.given = source, line, given
        self.is_task = isinstance(given.get("data"), dict)  # Label Studio's full export
        self._data: Object = given["data"] if self.is_task else given
        self._by_name = {names.plain(name): value for name, value in self._data.items()}

    def fault(self, cause: str) -> Exception:
        return self.source.error(self.line, cause)

    def _candidates(self, choice: int | str | None, usual: Iterable[str]) -> list[Any]:
        if choice is None:
            return [self._by_name[name] for name in usual if name in self._by_name]
        name = names.plain(str(choice))
        return [self._data.get(str(choice), self._by_name[name])] if name in self._by_name else []

    def _lacks(self, what: str, option: str) -> Exception:
        found = quoted(", ".join(self._data))
        return self.fault(f"has no {what} among its fields ({found}); name it with {option}")

    def tokens(self) -> list[str] | None:
        usual = (*names.TOKENS, *names.TEXT)
        for value in self._candidates(self.source.options.text_column, usual):
            if _is_list_of(value, str | int | float):
                return [self.source.share(str(token)) for token in value]
        return None

    def text(self) -> str | None:
        choice = self.source.options.text_column
        values = self._candidates(choice, (*names.TEXT, *names.TOKENS))
        if not values and choice is None and self.is_task:
            values = [value for value in self._data.values() if isinstance(value, str)]
            values = values if len(values) == 1 else []
        text = next((value for value in values if isinstance(value, str)), None)
        return "" if text is None and None in values else text

    def required_text(self) -> str:
        text = self.text()
        if text is None:
            raise self._lacks("text or list of tokens", "--text-column")
        return text

    def _labels(self) -> list[Any]:
        return self._candidates(self.source.options.label_column, names.LABELS)

    def tags(self) -> list[str] | None:
        for value in self._labels():
            if isinstance(value, str):
                value = value.replace(",", " ").split()
                if not all(is_tag(tag) or is_integer(tag) for tag in value):
                    continue
            if value and _is_list_of(value, str | int | float | None):
                if None in value:
                    raise self.fault(f"tag {value.index(None) + 1} is missing; write O or a tag")
                if self.tokens() is None and not any(
                    is_tag(str(v)) or is_integer(str(v)) for v in value
                ):
                    continue  # the classes of the whole text
                return [self.source.share(str(tag).strip()) for tag in value]
        return None

    def sentence(self, tokens: list[str]) -> Sentence:
        self.source.check_length(self.line, len(tokens))
        if not all(tokens):
            raise self.fault(f"token {tokens.index('') + 1} is empty; remove it and its tag")
        extra = [value for name, value in self._by_name.items() if names.EXTRA.fullmatch(name)]
        if isinstance(self._data.get("columns"), list):
            extra += self._data["columns"]
        columns = tuple(
            tuple(self.source.share(str(value)) for value in column)
            for column in extra
            if isinstance(column, list) and len(column) == len(tokens)
        )
        sentence = Sentence(tuple(tokens), columns=columns, line=self.line)
        if (text := self.text()) and (offsets := locate(tokens, text)):
            return replace(sentence, text=text, offsets=offsets)
        return sentence

    def record(self, tokens: list[str] | None, tags: list[str]) -> Record:
        if tokens is None:
            text = self.required_text()
            tokens = list(text) if len(text) == len(tags) > len(text.split()) else text.split()
        if len(tokens) != len(tags):
            raise self.fault(f"has {len(tokens)} tokens but {len(tags)} tags; give one tag a token")
        return Record(self.sentence(tokens), tags)

    def entities(self) -> list[Any] | None:
        """The list of entities, under whatever name; None if there is no such field."""
        values = self._labels()
        if self.source.options.label_column is None:
            # Label Studio's short export names the field after the project's own control.
            values += [v for v in self._data.values() if _is_list_of(v, dict) and _has_labels(v)]
        for value in values:
            if isinstance(value, dict):
                value = value["entities"] if "entities" in value else _flatten(value)
            if isinstance(value, list) and value and not _is_list_of(value, str):
                return value
        empty_list = any(value == [] or isinstance(value, dict) for value in values)
        if any(values) and not empty_list and "answer" not in self.given:
            cause = f"the labels {quoted(next(filter(None, values)))} are neither tags nor spans"
            raise self.fault(f"{cause}; name the field that has them with --label-column")
        return [] if values else None

    def mark(self, entity: Any) -> Mark:
        match entity:
            case [start, end, entity_type]:
                mention = None
            case dict():
                start, end, entity_type = (_first(entity, keys) for keys in (_START, _END, _TYPE))
                mention = entity.get("text") if isinstance(entity.get("text"), str) else None
            case _:
                start = end = entity_type = mention = None
        if isinstance(entity_type, list) and len(entity_type) > 1:
            raise self.fault(f"the types {quoted(entity_type)} overlap on one entity; keep one")
        if isinstance(entity_type, list) and entity_type:
            entity_type = entity_type[0]
        if type(entity_type) is int:
            labels = self.source.options.labels or ()
            if not 0 <= entity_type < len(labels):
                remedy = "give --labels the types' names, in order from 0"
                raise self.fault(f"the entity type {entity_type} is an integer; {remedy}")
            entity_type = labels[entity_type]
        named = isinstance(entity_type, str) and entity_type.strip()
        if not (named and is_integer(str(start)) and is_integer(str(end))):
            raise self.fault(f"{quoted(entity)} is not an entity; give its start, end and label")
        return Mark(int(float(start)), int(float(end)), entity_type.strip(), mention)

    def task_entities(self) -> list[Any] | None:
        """The entities of a Label Studio task; None if nobody has labelled it."""
        annotations = _first(self.given, ("annotations", "completions")) or []
        if not _is_list_of(annotations, dict):
            raise self.fault("the annotations are not a list of objects; export the file again")
        done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
        done = [a for a in done if a.get("ground_truth")] or done
        control = self.source.options.label_column
        versions = []
        for annotation in done:
            results = annotation.get("result") or []
            if not _is_list_of(results, dict):
                raise self.fault("a result is not a list of objects; export the file again")
            values = [r.get("value") for r in results if control in (None, r.get("from_name"))]
            regions = [v for v in values if isinstance(v, dict) and "start" in v]
            if any(key.endswith("labels") and key != "labels" for v in regions for key in v):
                raise self.fault("labels HTML or dialogue; only Text with Labels can be read")
            versions.append([region for region in regions if "labels" in region])
        if len({frozenset(self.mark(value)[:3] for value in v) for v in versions}) > 1:
            cause = "a task has annotations that differ and no ground truth; the first was used"
            self.source.repair(self.line, cause)
        return versions[0] if versions else None

    def marked_text(self, entities: list[Any]) -> MarkedText:
        text, tokens = self.text(), self.tokens()
        if text is None and tokens is not None:
            if entities:
                raise self.fault("has entities but no text to count in; add it, or give tags")
            raise self._lacks("list of tags", "--label-column")
        text = self.required_text()
        if _is_list_of(self._data.get("tokens"), dict):  # Prodigy
            tokens = [str(token.get("text", "")) for token in self._data["tokens"]]
        kept = [e for e in entities if not (isinstance(e, dict) and e.get("answer") == "reject")]
        offsets = locate(filter(str.strip, tokens), text) if tokens else None
        return MarkedText(self.line, text, list(map(self.mark, kept)), offsets)


def _has_labels(entities: list[Object]) -> bool:
    return bool(entities) and {"start", "end", "labels"} <= entities[0].keys()


def _flatten(by_type: Object) -> list[Any]:
    """CLUENER's {type: {mention: [[start, end], ...]}}. Anything else is left to be refused."""
    try:
        return [
            {"start": start, "end": end, "label": entity_type, "text": mention}
            for entity_type, mentions in by_type.items()
            for mention, places in mentions.items()
            for start, end in places
        ]
    except (AttributeError, TypeError, ValueError):
        return [by_type]


def records_from_objects(source: Source, objects: Iterable[tuple[int, Object]]) -> list[Record]:
    items: list[Record | MarkedText] = []
    labelled, unlabelled = False, []
    for line, given in objects:
        fields = Fields(source, line, given)
        if given.get("answer") in ("reject", "ignore"):
            source.repair(line, "an example that was rejected or ignored was left out")
            continue
        tokens = fields.tokens()
        if not fields.is_task and (tags := fields.tags()):
            items.append(fields.record(tokens, tags))
            labelled = True
            continue
        entities = fields.task_entities() if fields.is_task else fields.entities()
        # Prodigy and Label Studio's short export leave the field out of a text with no entities.
        if entities is not None or given.keys() & {"answer", "annotation_id"}:
            labelled = True
        elif not fields.is_task:
            unlabelled.append(line)
        if fields.is_task and entities is None:
            source.repair(line, "a task with no finished annotation was left out")
        elif not entities and (
            tokens == [] or (fields.text() or "").isspace() or fields.text() == ""
        ):
            source.repair(line, "a record with no text was left out")
        else:
            items.append(fields.marked_text(entities or []))
    if not labelled and (items or source.repairs):
        remedy = "label it first, or name the field that has them with --label-column"
        raise source.error(None, f"has no tags or entities; {remedy}")
    for line in unlabelled:
        source.repair(line, "a record with no field of labels was read as having no entities")
    sentences = iter(sentences_from_marks(source, [i for i in items if isinstance(i, MarkedText)]))
    records = [item if isinstance(item, Record) else Record(next(sentences)) for item in items]
    return [record for record in records if record.sentence.tokens]


def read_json(source: Source) -> Iterator[Record]:
    yield from records_from_objects(source, prefer_predictions(source, list(json_objects(source))))


def json_flavour(source: Source) -> str:
    """A name for the kind of JSON file. One reader takes them all."""
    sample = "".join(line[:10_000] for _, line in source.peek(100))
    if '"from_name"' in sample or '"annotation_id"' in sample:
        return "labelstudio"
    if '"spans"' in sample or '"_input_hash"' in sample:
        return "prodigy"
    return "jsonl" if any(f'"{name}"' in sample for name in names.TOKENS) else "doccano"
