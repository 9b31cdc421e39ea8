"""An estimator's weights, and the forms of them that are made when first needed."""

import os
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crfner.crfsuite.model_file import crfsuite_bytes
from crfner.crfsuite.weights import STATE, TRANSITION, NamedWeights
from crfner.estimator.predictor import Predictor
from crfner.files import StrPath
from crfner.lazy import cached_property


class ModelFile:
    def __init__(self, find: Callable[[], StrPath | None]) -> None:
        self._find = find

    @property
    def name(self) -> StrPath | None:
        return self._find()


class Fitted:
    """Only the weights are pickled."""

    def __init__(self, model: NamedWeights, keep_file: bool) -> None:
        self.model, self._keep_file = model, keep_file

    def __reduce__(self) -> tuple[type, tuple[NamedWeights, bool]]:
        return Fitted, (self.model, self._keep_file)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model)

    @cached_property
    def state_features(self) -> dict[tuple[str, str], float]:
        return self.model.by_name(STATE)

    @cached_property
    def transition_features(self) -> dict[tuple[str, str], float]:
        return self.model.by_name(TRANSITION)

    @cached_property
    def path(self) -> str:
        """A temporary CRFsuite file that lasts as long as this object, unless it is to be kept."""
        descriptor, path = tempfile.mkstemp(".crfsuite", "model")
        if not self._keep_file:
            weakref.finalize(self, Path(path).unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(crfsuite_bytes(self.model))
        return path

    @cached_property
    def tagger(self) -> Any:
        """Opened on a file of our own writing, as CRFsuite trusts every offset in one."""
        import pycrfsuite

        tagger = pycrfsuite.Tagger()
        tagger.open(self.path)
        return tagger
