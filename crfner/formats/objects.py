"""A sentence an object: tokens with tags, or text with entities as annotation tools export them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crfner.corpus.sentence import Document
from crfner.errors import option
from crfner.formats import names
from crfner.formats.fields import Fields, has_marks, is_list_of
from crfner.formats.json_values import Object
from crfner.formats.offsets import MarkedText, sentences_from_marks
from crfner.formats.predictions import labels_or_predictions
from crfner.formats.source import Record, Source, plain_hint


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
    if given.get("answer") in ("reject", "ignore") or given.get("status") == "Discarded":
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
        raise source.error(None, f"{cause}; choose one with {option('label_column')}")
    if found:
        source.options = replace(source.options, label_column=found[0])


def _items(
    source: Source, records: list[Fields]
) -> Iterator[tuple[Record | MarkedText, Document | None]]:
    versions = [(fields, fields.tags(), others) for fields, *others in _versions(source, records)]
    has_tags = any(tags for _, tags, _ in versions)
    unlabelled = []
    for fields, tags, others in versions:
        if tags:
            yield fields.record(tags), fields.document()
            continue
        marks, text = fields.marks(), fields.text()
        if others:
            same = all(set(other.marks() or ()) == set(marks or ()) for other in others)
            cause = "a text has several annotations and no ground truth; the first was used"
            (source.note if same else source.repair)(fields.line, cause)
        # Prodigy, Label Studio's short export and Rasa leave the field out where it would be empty.
        omits = fields.given.keys() & {"answer", "annotation_id", "intent"}
        if (marks is None and not omits) or (has_tags and not marks and fields.tokens()):
            unlabelled.append(fields)
        elif not marks and (fields.tokens() == [] or (text is not None and not text.strip())):
            if not source.is_predicted:  # tag answers an empty line or file too
                source.repair(fields.line, "a record with no text was left out")
        else:
            yield fields.marked_text(marks or []), fields.document()
    if len(unlabelled) == len(versions) > 0:
        remedy = f"{unlabelled[0].where_labels_are()}. {plain_hint()}"
        raise source.error(None, f"has no tags or entities; {remedy}")
    for fields in unlabelled:
        cause = "a record that nobody has labelled was left out; write [] for no entities"
        source.repair(fields.line, cause)


def _customary_counting(source: Source, records: list[Fields]) -> str | None:
    keys = {key for fields in records for key in fields.given}
    if not source.options.offsets and any(f.given.get(names.UNIT) == "utf16" for f in records):
        source.options = replace(source.options, offsets="utf16")
    if "tokenized_text" in keys:  # GLiNER
        return "tokens-inclusive"
    return "utf16" if "Comments" in keys else None  # doccano's own export


def records_from_objects(source: Source, objects: Iterable[tuple[int, Object]]) -> list[Record]:
    records = [Fields(source, *each) for each in labels_or_predictions(source, list(objects))]
    _find_entity_field(source, records)
    items, custom = list(_items(source, records)), _customary_counting(source, records)
    sentences = iter(
        sentences_from_marks(source, [i for i, _ in items if isinstance(i, MarkedText)], custom)
    )
    done = [
        item if isinstance(item, Record) else Record(replace(next(sentences), document=document))
        for item, document in items
    ]
    return [record for record in done if record.sentence.tokens]
