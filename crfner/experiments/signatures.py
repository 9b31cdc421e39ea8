"""Signatures: a record of everything that decides a run's result."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crfner.corpus.sentence import Sentence, checksum
from crfner.files import StrPath
from crfner.version import VERSION


def file_checksum(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _describe(value: Any) -> Any:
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


def _as_json(description: Any) -> Any:
    return json.loads(json.dumps(description, default=_describe))


def fingerprint(description: Any) -> str:
    text = json.dumps(_as_json(description), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sign(context: Mapping[str, Any], configuration: Any, seed: int) -> dict[str, Any]:
    """Everything that decides a run's result, as JSON values, with a hash of it all as "id"."""
    facts = _as_json({**context, "configuration": configuration, "seed": seed, "version": VERSION})
    return {"id": fingerprint(facts), **facts}


def sign_score(gold: Iterable[Sentence], **facts: Any) -> dict[str, Any]:
    """What one score depends on. A fact that was not given, such as an empty map, is left out."""
    given = {name: fact for name, fact in facts.items() if fact not in (None, {})}
    return {"data": checksum(gold), **given, "version": VERSION}
