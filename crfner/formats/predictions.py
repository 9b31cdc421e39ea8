"""The output of `crfner tag`, which keeps its input's labels beside its own predictions.

Either, scored against itself, gives a perfect score. So the reader's `Use` chooses between them.
"""

from dataclasses import replace

from crfner.corpus.corpus import Prediction
from crfner.corpus.nesting import is_flat
from crfner.corpus.schemes import PLAIN
from crfner.errors import option
from crfner.formats import names
from crfner.formats.fields import Fields, has_marks, is_list_of
from crfner.formats.json_values import Object
from crfner.formats.source import Source, Use

_PREFIX = "predicted_"
_ENTITY_FIELDS = {"text", "type", "start", "end", "confidence"}
_ROW_FIELDS = {"entity", "type", "start", "end", "confidence"}
# They speak of the labels, and mislead once those are left out.
_ABOUT_LABELS = ("answer", "annotation_id", "_view_id", "_input_hash", "predictions", names.UNIT)


def _newest(given: Object, name: str) -> str:
    """Tagging adds a prefix to the name of its field for as long as the name is taken."""
    while _PREFIX + name in given:
        name = _PREFIX + name
    return name


def _are_tagged(objects: list[Object]) -> bool:
    found = [given.get(_newest(given, "entities")) for given in objects]
    return any(found) and all(
        isinstance(entities, list)
        and is_list_of(entities, dict)
        and all(entity.keys() >= _ENTITY_FIELDS for entity in entities)
        for entities in found
    )


def _found_nothing(objects: list[Object]) -> bool:
    """Whether each ends with no entities, as it would if it were tagged and none were found."""
    return all(list(o.items())[-1:] == [(_newest(o, "entities"), [])] for o in objects)


def _our_keys(given: Object) -> dict[str, str]:
    """The field in which `tag` wrote each of its entities and tags."""
    has_tags = isinstance(given.get("tokens"), list) and isinstance(given.get("tags"), list)
    return {name: _newest(given, name) for name in ("entities", "tags")[: 1 + has_tags]}


def without_labels(given: Object) -> Object:
    kept = {
        k: v for k, v in given.items() if names.bare(k.replace(_PREFIX, "")) not in names.LABELS
    }
    if isinstance(kept.get("data"), dict):  # no longer a Label Studio task
        kept = {**kept.pop("data"), **kept}
    about_labels = {*_ABOUT_LABELS, *(k for k in kept if names.NESTED.fullmatch(names.bare(k)))}
    return {key: value for key, value in kept.items() if key not in about_labels}


def _as_given(objects: list[Object]) -> list[Object]:
    """Before they were tagged, however often that was."""
    pairs = zip(objects, map(_our_keys, objects), strict=True)
    objects = [{k: v for k, v in o.items() if k not in ours.values()} for o, ours in pairs]
    return _as_given(objects) if _are_tagged(objects) else objects


def _predictions(source: Source, line: int, given: Object) -> Object:
    ours = {"text": _newest(given, "text"), **_our_keys(given)}
    kept = without_labels(given)
    own = {k: v for k, v in kept.items() if k not in ("text", "tokens", *ours.values())}
    source.predictions[line] = Prediction(own, [e["confidence"] for e in given[ours["entities"]]])
    extents = [(entity["start"], entity["end"]) for entity in given[ours["entities"]]]
    if all(type(start) is type(end) is int for start, end in extents) and not is_flat(extents):
        ours.pop("tags", None)  # they are of the outermost alone
    return kept | {name: given[key] for name, key in ours.items() if key in given}


def labels_or_predictions(
    source: Source, numbered: list[tuple[int, Object]]
) -> list[tuple[int, Object]]:
    lines, objects = [line for line, _ in numbered], [given for _, given in numbered]
    if objects and {key.replace(_PREFIX, "") for key in objects[0]} >= _ROW_FIELDS:
        cause = "has a row for each entity, as in the CSV of crfner tag, and is no corpus"
        raise source.error(None, f"{cause}; tag with {option('to', 'jsonl')} for one")
    are_tagged = _are_tagged(objects)
    if source.options.label_column is not None or not (are_tagged or _found_nothing(objects)):
        return numbered
    inputs = list(zip(lines, _as_given(objects), strict=True))
    if any(
        Fields(source, line, given).has_usual_labels() or any(map(has_marks, given.values()))
        for line, given in inputs
    ):
        if source.use is not Use.PREDICTIONS:
            source.note(lines[0], "the labels were read, not the predictions beside them")
            return inputs
        cause = "the predictions were read, not the labels beside them"
        source.note(lines[0], f"{cause}; {option('label_column')} chooses")
    elif not are_tagged:  # people also label texts as having no entities
        return numbered
    source.take_predictions(_newest(objects[0], "entities"))
    if source.options.scheme == PLAIN:  # or a field such as upos would be taken first
        source.options = replace(source.options, label_column="tags")
    return [(line, _predictions(source, line, given)) for line, given in numbered]
