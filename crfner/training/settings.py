"""Training settings: the [training] table of a feature set."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from crfner.errors import CrfnerError, warn
from crfner.model.decoder import MOST_VOTES
from crfner.model.tasks import Task

ALGORITHMS = ("adagrad", "lbfgs")
SPLITS = ("spaces", "punctuation")
_USED_ONLY_BY = {
    "adagrad": ("rate", "dropout", "margin", "tying", "damping", "temperature", "pruning"),
    "lbfgs": ("l1", "l2", "iterations"),
}
_MOST_STEPS = 1_000_000
_WHOLE_NUMBERS = ("epochs", "iterations", "patience")
_SHARES = ("dropout", "threshold", "caseless")


@dataclass(frozen=True)
class Settings:
    """None leaves a setting to be chosen from the corpus."""

    algorithm: str = "adagrad"
    split: str | None = None
    """Whether raw text is split only at spaces, or at punctuation too."""
    epochs: int | None = None
    """The most stages: passes over the data, or budgets of L-BFGS iterations."""
    patience: int = 10
    """Stop after this many stages without a better dev F1. With 0, dev chooses nothing."""
    threshold: float | None = None
    """Entities likelier than this are found; 0 takes the single best path."""
    caseless: float | None = None
    """The share of sentences that a stage reads without their case; 0 trusts case everywhere."""
    votes: float | None = None
    """How much a word's labels elsewhere in its document count; 0 makes no second pass."""
    # AdaGrad
    rate: float = 0.15
    dropout: float = 0.4
    margin: float | None = None
    """By how much a token's entity label should beat outside."""
    tying: float = 1.0
    """How much labels of one type, or of one place in a span, share their updates."""
    damping: float = 1.0
    temperature: float = 1.3
    """Divides the trained weights, whose probabilities are otherwise too sure."""
    pruning: float = 0.003
    """Smaller weights are dropped from the model."""
    # L-BFGS
    l1: float = 0.0
    l2: float = 0.3
    iterations: int = 5
    """In each stage."""

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise CrfnerError(f"algorithm must be adagrad or lbfgs, not {self.algorithm!r}")
        if self.split is not None and self.split not in SPLITS:
            raise CrfnerError(f"split must be spaces or punctuation, not {self.split!r}")
        for field in fields(self)[2:]:
            name, value = field.name, getattr(self, field.name)
            if value is None and field.default is None:
                continue
            whole = name in _WHOLE_NUMBERS
            if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
                raise CrfnerError(f"{name} must be a {'whole ' * whole}number, not {value!r}")
            value = int(value) if isinstance(value, Integral) else float(value)
            object.__setattr__(self, name, value)  # NumPy's numbers cannot be stored as JSON
            if name in ("epochs", "iterations", "rate", "damping", "temperature") and not value > 0:
                raise CrfnerError(f"{name} must be above 0, not {value}")
            if not 0 <= value < (1 if name in _SHARES else math.inf):
                limit = "below 1" if name in _SHARES else "finite"
                raise CrfnerError(f"{name} must be at least 0 and {limit}, not {value}")
            if name in ("epochs", "iterations") and value > _MOST_STEPS:
                raise CrfnerError(f"{name} must be at most {_MOST_STEPS:,}, not {value}")

        if self.votes is not None and self.votes > MOST_VOTES:
            raise CrfnerError(f"votes must be at most {MOST_VOTES}, not {self.votes}")

    def updated(self, changes: Mapping[str, Any]) -> "Settings":
        names = [field.name for field in fields(self)]
        for name in changes:
            if name not in names:
                raise CrfnerError(f"no training setting is called {name!r}; see {', '.join(names)}")
        return replace(self, **changes)

    def to_table(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def warn_of_idle(names: Iterable[str], algorithms: Collection[str], task: type[Task]) -> None:
    """Say which of the settings that a user named will change nothing in these `algorithms`."""
    for name in names:
        user = next((key for key, own in _USED_ONLY_BY.items() if name in own), None)
        if user is not None and user not in algorithms:
            warn(f"{name} has no effect here: it is a setting of algorithm={user}")
        elif name in task.idle_settings:
            warn(f"{name} has no effect on the task {task.name}")
