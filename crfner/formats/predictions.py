"""The output of `crfner tag`, which keeps its input's labels beside its own predictions.

Reading the input's labels back would score them against themselves, and give a perfect score.
"""

from dataclasses import replace

from crfner.corpus.corpus import Prediction
from crfner.corpus.schemes import PLAIN
from crfner.formats import names
from crfner.formats.json_values import Object
from crfner.formats.source import Source

_PREFIX = "predicted_"


def _newest(given: Object, name: str) -> str:
    """Tagging adds a prefix to the name of its field for as long as the name is taken."""
    while _PREFIX + name in given:
        name = _PREFIX + name
    return name


def _is_tagged(given: Object) -> bool:
    entities = given.get(_newest(given, "entities"))
    return isinstance(entities, list) and all(
        isinstance(entity, dict) and {"type", "confidence"} <= entity.keys() for entity in entities
    )


def _label_keys(given: Object) -> set[str]:
    return {key for key in given if names.bare(key.replace(_PREFIX, "")) in names.LABELS}


def without_labels(given: Object) -> Object:
    labels = _label_keys(given)
    kept = {key: value for key, value in given.items() if key not in labels}
    if isinstance(kept.get("data"), dict):  # no longer a Label Studio task
        kept = {**kept.pop("data"), **kept}
    for key in ("answer", "annotation_id", "_view_id", "_input_hash", "predictions"):
        kept.pop(key, None)  # they speak of the labels that were just left out
    return kept


def _predictions(source: Source, line: int, given: Object) -> Object:
    ours = {name: _newest(given, name) for name in ("text", "tags", "entities")}
    if not isinstance(given.get("tokens"), list) or not isinstance(given.get(ours["tags"]), list):
        del ours["tags"]
    if any(given[key] for key in _label_keys(given) - set(ours.values())):
        cause = "the predictions were read, not the labels beside them; --label-column chooses"
        source.repair(line, cause)
    kept = without_labels(given)
    own = {
        key: value for key, value in kept.items() if key not in ("text", "tokens", *ours.values())
    }
    source.predictions[line] = Prediction(own, [e["confidence"] for e in given[ours["entities"]]])
    return kept | {name: given[key] for name, key in ours.items() if key in given}


def prefer_predictions(
    source: Source, objects: list[tuple[int, Object]]
) -> list[tuple[int, Object]]:
    if source.options.label_column is not None or not all(_is_tagged(o) for _, o in objects):
        return objects
    if source.options.scheme == PLAIN:  # or a field such as upos would be taken first
        source.options = replace(source.options, label_column="tags")
    return [(line, _predictions(source, line, given)) for line, given in objects]
