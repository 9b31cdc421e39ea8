"""A sentence an object: tokens with tags, or text with entities as annotation tools export them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crfner.corpus.sentence import Document
from crfner.formats.fields import Fields, has_marks, is_list_of
from crfner.formats.json_values import Object
from crfner.formats.offsets import MarkedText, sentences_from_marks
from crfner.formats.predictions import prefer_predictions
from crfner.formats.source import PLAIN_HINT, Record, Source


def _is_verdict(given: Object) -> bool:
    """Whether Prodigy asked only if one suggested span is right, as ner.teach and ner.match do."""
    if "_view_id" in given:
        return given["_view_id"] == "ner"
    spans = given["spans"] if is_list_of(given.get("spans"), dict) else []
    judged = any(span.keys() & {"answer", "score", "priority"} for span in spans)
    return judged and "answer" in given


def _why_unfinished(fields: Fields, has_annotation_ids: bool) -> str | None:
    given = fields.given
    if _is_verdict(given):
        return (
            "an example with Prodigy's accept or reject answer to single spans was left out, since "
            "it may have other entities; ner.silver-to-gold completes such examples"
        )
    if given.get("answer") in ("reject", "ignore"):
        return "an example that was rejected or ignored was left out"
    # Label Studio's short exports list every task, and tell the labelled ones by their id.
    skipped = given.get("annotation_id") in (None, "") or given.get("was_cancelled") is True
    finished = (
        bool(fields.annotations()) if fields.is_task else not (has_annotation_ids and skipped)
    )
    return None if finished else "a task with no finished annotation was left out"


def _versions(source: Source, records: list[Fields]) -> Iterable[list[Fields]]:
    """Each text's finished annotations. Some exports have a record for each annotator."""
    has_annotation_ids = any("annotation_id" in fields.given for fields in records)
    versions: dict[object, list[Fields]] = {}
    for index, fields in enumerate(records):
        if cause := _why_unfinished(fields, has_annotation_ids):
            source.repair(fields.line, cause)
        elif fields.is_task:
            versions[index] = fields.annotations()
        else:
            task = fields.given.get("id" if has_annotation_ids else "_input_hash")
            key = index if task is None else (str(task), fields.text())
            versions.setdefault(key, []).append(fields)
    if source.repairs and not versions:
        raise source.error(None, f"has no tags or entities to read: {list(source.repairs)[-1]}")
    return versions.values()


def _find_entity_field(source: Source, records: list[Fields]) -> None:
    """Where no field has a usual name, take the one that holds entities."""
    if source.options.label_column is not None or any(f.has_usual_labels() for f in records):
        return
    keys = {key for fields in records for key, value in fields.given.items() if has_marks(value)}
    found = sorted(keys - {"tokens", "sents", "sentences"})
    if len(found) > 1:
        cause = f"has entities in the fields {', '.join(found)}"
        raise source.error(None, f"{cause}; choose one with --label-column")
    if found:
        source.options = replace(source.options, label_column=found[0])


def _items(
    source: Source, records: list[Fields]
) -> Iterator[tuple[Record | MarkedText, Document | None]]:
    labelled, unlabelled = not records, []
    for fields, *others in _versions(source, records):
        if tags := fields.tags():
            labelled = True
            yield fields.record(tags), fields.document()
            continue
        marks = fields.marks()
        # Prodigy and Label Studio's short export leave the field out of a text with no entities.
        if marks is not None or fields.given.keys() & {"answer", "annotation_id"}:
            labelled = True
        else:
            unlabelled.append(fields.line)
        if others:
            same = all(set(other.marks() or ()) == set(marks or ()) for other in others)
            cause = "a text has several annotations and no ground truth; the first was used"
            (source.note if same else source.repair)(fields.line, cause)
        text = fields.text()
        if not marks and (fields.tokens() == [] or (text is not None and not text.strip())):
            source.repair(fields.line, "a record with no text was left out")
        else:
            yield fields.marked_text(marks or []), fields.document()
    if not labelled:
        remedy = "label it first, or name the field that has them with --label-column"
        raise source.error(None, f"has no tags or entities; {remedy}. {PLAIN_HINT}")
    for line in unlabelled:
        source.repair(line, "a record with no field of labels was read as having no entities")


def records_from_objects(source: Source, objects: Iterable[tuple[int, Object]]) -> list[Record]:
    records = [Fields(source, *each) for each in prefer_predictions(source, list(objects))]
    _find_entity_field(source, records)
    items = list(_items(source, records))
    sentences = iter(
        sentences_from_marks(source, [i for i, _ in items if isinstance(i, MarkedText)])
    )
    done = [
        item if isinstance(item, Record) else Record(replace(next(sentences), document=document))
        for item, document in items
    ]
    return [record for record in done if record.sentence.tokens]
