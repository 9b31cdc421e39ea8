"""Signatures: a record of everything that decides a run's result."""

import dataclasses
import hashlib
import io
import json
import os
import pickle
import warnings
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from crfner.errors import CrfnerWarning
from crfner.files import StrPath
from crfner.version import VERSION

_PLAIN_DATA = str | int | float | tuple | list | set | frozenset | dict


def file_checksum(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _class_facts(kind: type) -> list[object]:
    """Its methods and constants, and those that it inherits."""
    members = [item for base in kind.__mro__ for item in vars(base).items()]
    functions = [getattr(member, "__func__", member) for _, member in members]
    constants = [
        (name, member)
        for name, member in members
        if isinstance(member, _PLAIN_DATA) and not name.startswith("__")
    ]
    return [constants, [each for each in functions if isinstance(each, FunctionType)]]


class _CodePickler(pickle.Pickler):
    """Pickle already takes an object, a partial or a bound method apart. But it writes only the
    names of functions and classes, so here it is given what they are made of instead."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self._described: dict[int, object] = {}

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, set | frozenset):  # their order differs between processes
            return sorted(each if isinstance(each, str) else _digest(each) for each in value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            source = os.path.isfile(value.co_filename) and file_checksum(value.co_filename)
            return [value.co_code, value.co_names, value.co_consts, value.co_firstlineno, source]
        if not isinstance(value, FunctionType | type):
            # What functools.cache makes would be pickled by its name. None leaves it to pickle.
            wrapped = callable(value) and getattr(value, "__wrapped__", None)
            return [wrapped, getattr(value, "__dict__", None)] if wrapped else None
        if id(value) in self._described:  # code may refer to itself
            return value.__qualname__
        self._described[id(value)] = value
        if isinstance(value, type):
            return [value.__qualname__, _class_facts(value)]
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, captured]


def _digest(value: object) -> str:
    """Changes with any code that the value holds, with that code's file, and with its state."""
    stream = io.BytesIO()
    _CodePickler(stream).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()[:16]


def _code_identity(code: object) -> str:
    name = getattr(code, "__qualname__", type(code).__qualname__)
    try:
        return f"{name}@{_digest(code)}"
    except Exception as error:  # pickling runs the user's own methods, so it may raise anything
        message = f"no stored run is reused, as edits to {name} cannot be noticed ({error})"
        warnings.warn(message, CrfnerWarning, stacklevel=2)
        return f"{name}@{os.urandom(8).hex()}"


def _describe(value: Any) -> Any:
    if callable(value):
        return _code_identity(value)
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    raise TypeError(f"a {type(value).__name__} cannot be part of a signature")


def as_json(description: Any) -> Any:
    """Running the user's code may change its state, so describe it once, before the first run."""
    return json.loads(json.dumps(description, default=_describe))


def fingerprint(description: Any) -> str:
    return hashlib.sha256(json.dumps(as_json(description), sort_keys=True).encode()).hexdigest()[
        :16
    ]


def sign(context: Mapping[str, Any], configuration: Any, seed: int) -> dict[str, Any]:
    """Everything that decides a run's result, as JSON values, with a hash of it all as "id"."""
    facts = as_json({**context, "configuration": configuration, "seed": seed, "version": VERSION})
    return {"id": fingerprint(facts), **facts}
