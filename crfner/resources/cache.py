"""Keeping what takes long to build, in files named after everything that decides their content."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.files import StrPath, make_folder


class _Saveable(Protocol):
    def save(self, path: StrPath) -> None: ...


Built = TypeVar("Built", bound=_Saveable)


def cached(path: Path, read: Callable[[Path], Built], build: Callable[[], Built]) -> Built:
    """What `path` holds. If it is missing or damaged, that is built and kept there."""
    with suppress(CrfnerError):
        return read(path)
    built = build()
    try:
        make_folder(path.parent)
        built.save(path)
    except CrfnerError as error:
        warnings.warn(f"this will be rebuilt next time: {error}", CrfnerWarning, stacklevel=2)
    return built
