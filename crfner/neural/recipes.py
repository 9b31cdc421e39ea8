"""The settings of each neural system, and the record of a run. Importing this loads no torch."""

import json
import math
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath
from crfner.training.curriculum import Curriculum
from crfner.training.joint import JointSettings

RECORD = "training.json"
CHECKPOINT = "model.neural"


def require_neural() -> None:
    missing = [name for name in ("torch", "transformers") if find_spec(name) is None]
    if missing:
        raise CrfnerError(
            f"neural systems need {' and '.join(missing)}, from the extra crfner[neural]; "
            "in a clone: pip install '.[neural]'"
        )


@dataclass(frozen=True)
class Recipe:
    system: ClassVar[str]
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    curriculum: Curriculum | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not 0 < getattr(self, name) < math.inf:
                raise CrfnerError(f"{name} must be above 0, not {getattr(self, name)}")

    def to_json(self) -> dict[str, Any]:
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        if curriculum := self.curriculum:
            settings["curriculum"] = {
                "name": curriculum.name,
                "start": curriculum.start,
                "full_at": curriculum.full_at,
                "balance": curriculum.balance,
            }
        return {"system": self.system, **settings}


@dataclass(frozen=True)
class TransformerRecipe(Recipe):
    """The defaults are those of Chen et al. (2022)."""

    system = "transformer"
    epochs: int = 50
    batch_size: int = 32
    learning_rate: float = 5e-5
    model: str = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class LstmRecipe(Recipe):
    threshold: float | None = field(default=None, kw_only=True)
    """None tunes it on dev. 0, or None without dev, takes the best path as the papers do."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= (self.threshold or 0) < 1:
            raise CrfnerError(f"threshold must be at least 0 and below 1, not {self.threshold}")


@dataclass(frozen=True)
class BilstmRecipe(LstmRecipe):
    """The defaults are NCRF++'s, as Chen et al. (2022) ran it."""

    system = "bilstm"
    epochs: int = 100
    batch_size: int = 10
    learning_rate: float = 0.015


@dataclass(frozen=True)
class JointRecipe(LstmRecipe):
    """`weight` is lambda in lambda L_seg + L_ner; 0 trains on NER alone."""

    system = "joint"
    epochs: int = 30
    batch_size: int = 8
    learning_rate: float = 0.05
    mode: str = "joint"
    weight: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        JointSettings(self.mode, self.weight)  # checks them


def run_folders(folder: StrPath) -> list[Path]:
    """The seed-N folders of a study over seeds, in order; failing those, the folder itself."""
    found = [path for path in Path(folder).glob("seed-*") if path.name[5:].isdecimal()]
    return sorted(found, key=lambda path: int(path.name[5:])) or [Path(folder)]


def read_record(folder: StrPath) -> dict[str, Any]:
    path = Path(folder, RECORD)
    try:
        record = json.loads(path.read_bytes())
        if isinstance(record["settings"]["system"], str) and isinstance(record["epochs"], list):
            return record
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}") from error
    except (LookupError, RecursionError, TypeError, ValueError):
        pass
    raise error_at(path, None, "is damaged, or was not written by `crfner neural`")
