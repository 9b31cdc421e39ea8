"""sklearn-crfsuite's constructor arguments: who takes each, and which values make sense."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from crfner.errors import CrfnerError

ALGORITHMS = ("lbfgs", "l2sgd", "ap", "pa", "arow")
_LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
_LINE_SEARCHES = ("MoreThuente", "Backtracking", "StrongBacktracking")


class _Option(NamedTuple):
    crfsuite_name: str
    kind: type
    lowest: float = 0
    algorithms: tuple[str, ...] = ALGORITHMS


_OPTIONS = {
    "min_freq": _Option("feature.minfreq", float, -math.inf),
    "all_possible_states": _Option("feature.possible_states", bool),
    "all_possible_transitions": _Option("feature.possible_transitions", bool),
    "c1": _Option("c1", float, 0, ("lbfgs",)),
    "c2": _Option("c2", float, 0, ("lbfgs", "l2sgd")),
    "max_iterations": _Option("max_iterations", int),
    "num_memories": _Option("num_memories", int, 1, ("lbfgs",)),
    "epsilon": _Option("epsilon", float, 0, ("lbfgs", "ap", "pa", "arow")),
    "period": _Option("period", int, 0, ("lbfgs", "l2sgd")),
    "delta": _Option("delta", float, 0, ("lbfgs", "l2sgd")),
    "linesearch": _Option("linesearch", str, 0, ("lbfgs",)),
    "max_linesearch": _Option("max_linesearch", int, 1, ("lbfgs",)),
    "calibration_eta": _Option("calibration.eta", float, 0, ("l2sgd",)),
    "calibration_rate": _Option("calibration.rate", float, 0, ("l2sgd",)),
    "calibration_samples": _Option("calibration.samples", int, 1, ("l2sgd",)),
    "calibration_candidates": _Option("calibration.candidates", int, 1, ("l2sgd",)),
    "calibration_max_trials": _Option("calibration.max_trials", int, 1, ("l2sgd",)),
    "pa_type": _Option("type", int, 0, ("pa",)),
    "c": _Option("c", float, 0, ("pa",)),
    "error_sensitive": _Option("error_sensitive", bool, 0, ("pa",)),
    "averaging": _Option("averaging", bool, 0, ("pa",)),
    "variance": _Option("variance", float, 0, ("arow",)),
    "gamma": _Option("gamma", float, 0, ("arow",)),
}


def checked_algorithm(algorithm: object) -> str:
    name = "lbfgs" if algorithm is None else str(algorithm).lower()
    name = _LONG_NAMES.get(name, name)
    if name not in ALGORITHMS:
        raise CrfnerError(f"algorithm is {algorithm!r}; choose from {', '.join(ALGORITHMS)}")
    return name


def _checked(name: str, value: Any) -> Any:
    _, kind, lowest, _ = _OPTIONS[name]
    if kind is str:
        if value not in _LINE_SEARCHES:
            raise CrfnerError(f"{name} is {value!r}; choose from {', '.join(_LINE_SEARCHES)}")
        return value
    number = float(value) if isinstance(value, Real | np.bool_) else math.nan
    if kind is bool and number not in (0, 1):
        raise CrfnerError(f"{name} is {value!r}; give True or False")
    if not (math.isfinite(number) and number >= lowest and kind(number) == number):
        wanted = "a whole number" if kind is int else "a finite number"
        bound = f" of at least {lowest}" if lowest > -math.inf else ""
        raise CrfnerError(f"{name} is {value!r}; give {wanted}{bound}")
    return min(int(number), 2**31 - 1) if kind is int else kind(number)


def checked_options(arguments: Mapping[str, Any], algorithm: str) -> dict[str, Any]:
    """Those of the arguments that set a training option, as plain Python values."""
    options = {}
    for name, option in _OPTIONS.items():
        if arguments[name] is None:
            continue
        if algorithm not in option.algorithms:
            takers = " or ".join(option.algorithms)
            raise CrfnerError(f"{name} is for the algorithm {takers}, not {algorithm}; unset it")
        options[name] = _checked(name, arguments[name])
    return options


def for_crfsuite(options: Mapping[str, Any]) -> dict[str, Any]:
    return {_OPTIONS[name].crfsuite_name: value for name, value in options.items()}
