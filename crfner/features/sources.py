"""Where a resource comes from.

A source is a path, or one of: "bundled"; "training", for the training corpus itself; hf:NAME;
data:NAME, which `crfner data` can download; prepared:PATH, under $CRFNER_DATA if it is there.
"""

import os
from pathlib import Path

from crfner.errors import Notify
from crfner.files import note_input
from crfner.lazy import lazy_pattern

TRAINING, DATA, PREPARED = "training", "data:", "prepared:"
_NOT_A_PATH = lazy_pattern(r"(bundled|training)$|(hf|data|prepared):")


def absolute(source: str, folder: Path) -> str:
    """The source, made independent of the folder that it was named in."""
    if _NOT_A_PATH.match(source):
        return source
    return os.path.abspath(folder / os.path.expanduser(source))


def _data_file(name: str, notify: Notify) -> Path:
    from crfner.datasets import DATASETS, dataset_files  # tagging must start quickly

    files, dataset = dataset_files(name, notify), DATASETS[name]
    if dataset.format != "lexemes":
        return next(iter(files.values()))
    from crfner.resources.embedding import lexemes_file

    notify(f"Using {DATA}{name}: {dataset.description}.")
    return lexemes_file(files["clusters"], files["probabilities"], dataset.description)


def source_path(source: str, notify: Notify) -> str:
    """The file that a source stands for, downloaded if need be."""
    if source.startswith(DATA):
        source = str(_data_file(source.removeprefix(DATA), notify))
    elif source.startswith(PREPARED):
        from crfner.datasets import prepared_file

        source = str(prepared_file(source.removeprefix(PREPARED)))
    note_input(source)
    return source
