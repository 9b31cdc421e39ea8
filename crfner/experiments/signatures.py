"""Signatures: a record of everything that decides a run's result."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np

from crfner.files import StrPath
from crfner.version import VERSION


def file_checksum(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _function_identity(function: Any) -> str:
    """Changes with its code, the values it has captured, and anything else in its file."""
    if not isinstance(function, FunctionType):
        return repr(function)
    code = function.__code__
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    constants = [constant for constant in code.co_consts if isinstance(constant, str | int | float)]
    facts: list[object] = [code.co_code, code.co_names, constants, function.__defaults__, captured]
    if os.path.isfile(code.co_filename):
        facts += [file_checksum(code.co_filename), code.co_firstlineno]
    return f"{function.__qualname__}@{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _describe(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    if callable(value):
        return _function_identity(value)
    raise TypeError(f"a {type(value).__name__} cannot be part of a signature")


def fingerprint(description: Any) -> str:
    text = json.dumps(description, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sign(context: Mapping[str, Any], configuration: Any, seed: int) -> dict[str, Any]:
    """Everything that decides a run's result, as JSON values, with a hash of it all as "id"."""
    facts = {**context, "configuration": configuration, "seed": seed, "version": VERSION}
    signature = json.loads(json.dumps(facts, default=_describe))
    return {"id": fingerprint(signature), **signature}
