"""Where a resource comes from.

A source is a path, or one of: "bundled"; "training", for the training corpus itself; hf:NAME;
data:NAME, which `crfner data` can download; prepared:PATH, under $CRFNER_DATA if it is there.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from crfner.datasets import dataset_files, prepared_file

Notify = Callable[[str], None]
TRAINING, DATA, PREPARED = "training", "data:", "prepared:"
_NOT_A_PATH = re.compile(r"(bundled|training)$|(hf|data|prepared):")
_RECIPE = 1  # raise this when the same sources would build something else, to refresh caches


def absolute(source: str, folder: Path) -> str:
    """The source, made independent of the folder that it was named in."""
    if _NOT_A_PATH.match(source):
        return source
    return os.path.abspath(folder / os.path.expanduser(source))


def source_path(source: str, notify: Notify) -> str:
    """The file that a source stands for, downloaded if need be."""
    if source.startswith(DATA):
        return str(next(iter(dataset_files(source.removeprefix(DATA), notify).values())))
    if source.startswith(PREPARED):
        return str(prepared_file(source.removeprefix(PREPARED)))
    return source


def built_name(path: str, recipe: object, suffix: str) -> str:
    """The cache's name for what `recipe`, any JSON value, builds from this file's content."""
    with open(path, "rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(json.dumps([_RECIPE, recipe]).encode())
    return f"built/{digest.hexdigest()[:32]}{suffix}"
