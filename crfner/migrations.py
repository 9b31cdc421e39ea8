"""Opening the pickles of earlier releases.

A pickle names each class by the module that it was in, and is opened by importing that module. So
the modules that have gone are made here, with only those classes. They are not for programs.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Old module: {old name: where it is now}
_MOVED: dict[str, dict[str, str]] = {
    "crfner.corpus.formats": {},
    "crfner.corpus.formats.source": {
        "Prediction": "crfner.corpus.corpus.Prediction",
        "Repair": "crfner.corpus.corpus.Repair",
    },
    "crfner.corpus.reading": {"Corpus": "crfner.corpus.corpus.Corpus"},
    "crfner.features.encoder": {"Encoder": "crfner.features.space.FeatureSpace"},
    "crfner.features.phrases": {"Phrases": "crfner.features.kinds.lexicon.Phrases"},
    "crfner.features.variety": {"Variety": "crfner.features.kinds.variety.Variety"},
    "crfner.features.word_resources": {
        "EmbeddingViews": "crfner.features.kinds.embedding.EmbeddingViews",
        "WordLists": "crfner.features.kinds.lists.WordLists",
    },
    "crfner.model.base": {"Parts": "crfner.migrations.Parts"},
    "crfner.model.curriculum": {"Curriculum": "crfner.training.curriculum.Curriculum"},
    "crfner.model.labels": {"Labels": "crfner.migrations.Labels"},
}


class Labels:
    """As pickled: `types`, and whether there was an `outside` label."""


class Parts:
    """The inside of a pickled model, which unpickles with today's names for the model to take."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        tasks, labels = importlib.import_module("crfner.model.tasks"), state.pop("labels")
        task = tasks.EntityTask if labels.outside else tasks.WordTask
        labelling, weights = task(labels.types), importlib.import_module("crfner.crf.weights")
        state["weights"] = weights.StateWeights.whole(state["weights"], len(labelling))
        vars(self).update(labelling=labelling, space=state.pop("encoder"), **state)


class _Finder:
    """Makes each old module when it is first imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """None asks for an ordinary empty module."""

    def exec_module(self, module: ModuleType) -> None:
        for old_name, place in _MOVED[module.__name__].items():
            home, _, name = place.rpartition(".")
            setattr(module, old_name, getattr(importlib.import_module(home), name))


sys.meta_path.append(_Finder())
