"""Making a model of trained weights, with the record of how they were trained."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crfner.corpus.sentence import checksum
from crfner.model.model_file import MODEL_CLASSES
from crfner.model.predictor import Model
from crfner.scoring.seen import Seen
from crfner.training.data import TrainingData
from crfner.training.loop import FitResult
from crfner.training.words import finished
from crfner.version import VERSION


def assemble(
    data: TrainingData, result: FitResult, notes: Mapping[str, Any], init: Model | None = None
) -> Any:
    """A model of the class that suits the task. `notes` join its provenance."""
    inner = result.inner
    space, states, *added = data.space.compacted(
        result.weights.states, *([inner.weights] if inner else [])
    )
    inner = inner and replace(inner, weights=added[0])
    seen = Seen.of(data.train.split.gold).holding_out(data.dev.split.given if data.dev else ())
    provenance = {
        "version": VERSION,
        "features": data.features.name,
        "prepared_resources": data.features.prepared_files(),
        "groups": list(space.groups),
        "label_lexicons": list(data.label_resources),
        "requested": data.settings.to_table(),
        "settings": result.settings.to_table(),
        "data": checksum(data.train.split.given),
        "dev": checksum(data.dev.split.given) if data.dev else None,
        "entities": dict(data.entities),
        "stages": result.stages,
        "kept_stage": result.kept_stage,
        "dev_f1": result.dev_f1,
        **notes,
    }
    if init:
        seen = seen.union(init.seen)
        prepared = {*init.provenance["prepared_resources"], *data.features.prepared_files()}
        provenance["prepared_resources"] = sorted(prepared)
        provenance["continued_from"] = init.provenance["data"]
        for origin in ("model_labelled", "names"):
            if origin in init.provenance:
                provenance.setdefault(origin, init.provenance[origin])
    weights = states, result.weights.transitions, result.threshold
    tokenizer, breaks = data.splitter.tokenizer, data.splitter.breaks
    model_class = MODEL_CLASSES[data.task.name]
    model = model_class(
        data.task, space, *weights, tokenizer, seen, provenance, breaks, inner=inner
    )
    return replace(
        model,
        words=finished(data.splitter.words),
        long_tokens=data.splitter.long_tokens,
        votes=data.votes(result.settings),
    )
