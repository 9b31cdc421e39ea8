"""Linear-chain CRFs for named entities and word segmentation.

The names in `__all__` are the public interface. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from crfner import migrations, privacy  # noqa: F401 (each does its work by being imported)
from crfner.version import VERSION

if TYPE_CHECKING:
    from crfner.corpus.sentence import Sentence, Span
    from crfner.errors import CrfnerError, CrfnerWarning
    from crfner.estimator.crf import CRF, entity_f1_scorer
    from crfner.features.views import Group
    from crfner.formats.reading import read
    from crfner.model import load
    from crfner.model.segmenter import Segmenter
    from crfner.model.tagger import Tagger
    from crfner.text.batch import Entity
    from crfner.training.curriculum import Curriculum
    from crfner.training.pipeline import train

__version__ = VERSION
__all__ = [
    "CRF",
    "CrfnerError",
    "CrfnerWarning",
    "Curriculum",
    "Entity",
    "Group",
    "Segmenter",
    "Sentence",
    "Span",
    "Tagger",
    "entity_f1_scorer",
    "load",
    "read",
    "train",
]

_HOMES = {
    "formats.reading": ("read",),
    "corpus.sentence": ("Sentence", "Span"),
    "errors": ("CrfnerError", "CrfnerWarning"),
    "features.views": ("Group",),
    "training.curriculum": ("Curriculum",),
    "estimator.crf": ("CRF", "entity_f1_scorer"),
    "model": ("load",),
    "model.segmenter": ("Segmenter",),
    "model.tagger": ("Tagger",),
    "text.batch": ("Entity",),
    "training.pipeline": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
