"""How long each model took to train on this machine.

The time is kept in the cache, under the model's checksum. In the model it would make two trainings
with the same seed give different files.
"""

import math
from contextlib import suppress
from pathlib import Path

from crfner.cache import cache_folder
from crfner.errors import CrfnerError
from crfner.experiments.signatures import file_checksum
from crfner.files import StrPath, make_folder, write_text


def _record_of(model_path: StrPath) -> Path:
    return cache_folder() / "training-times" / file_checksum(model_path)


def remember_cpu_seconds(model_path: StrPath, seconds: float) -> None:
    """The first time is kept, since a repeat may find its vectors ready in the cache."""
    with suppress(OSError, CrfnerError):  # no reason to fail a finished training
        if Path(model_path).is_file() and recalled_cpu_seconds(model_path) is None:
            record = _record_of(model_path)
            make_folder(record.parent)
            write_text(record, f"{seconds:.3f}\n")


def recalled_cpu_seconds(model_path: StrPath) -> float | None:
    try:
        seconds = float(_record_of(model_path).read_text())
    except (OSError, ValueError):
        return None
    return seconds if 0 < seconds < math.inf else None
