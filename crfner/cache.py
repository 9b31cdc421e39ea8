"""Files that were slow to fetch or build, each named after everything that decides its content.

The cache only ever saves time. What it holds damaged is made again, and what it cannot take goes
into a temporary folder that lasts as long as the process.
"""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from crfner.errors import CrfnerError, warn
from crfner.files import StrPath, make_folder


class _Saveable(Protocol):
    def save(self, path: StrPath) -> None: ...


Built = TypeVar("Built", bound=_Saveable)
_RECIPE = 1  # raise this when the same sources would build something else, to refresh caches
_temporary: list[Path] = []
_warned_of: set[tuple[Path, str]] = set()


def cache_folder() -> Path:
    """$CRFNER_CACHE, or else the system's place for a user's caches. It may not exist yet."""
    if chosen := os.environ.get("CRFNER_CACHE"):
        return Path(os.path.expanduser(chosen))
    from platformdirs import user_cache_path

    return user_cache_path("crfner", appauthor=False)


def temporary_folder() -> Path:
    """It stands in for a cache that cannot be written, until the process ends."""
    import atexit
    import shutil
    import tempfile

    if not _temporary:
        _temporary.append(Path(tempfile.mkdtemp(prefix="crfner-")))
        atexit.register(shutil.rmtree, _temporary[0], ignore_errors=True)
    return _temporary[0]


def built_name(path: StrPath, recipe: object, suffix: str) -> str:
    """The name for what `recipe`, any JSON value, builds from this file's content."""
    with open(path, "rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(json.dumps([_RECIPE, recipe]).encode())
    return f"built/{digest.hexdigest()[:32]}{suffix}"


def places(name: str) -> list[Path]:
    """Where a file that was kept under this name may be."""
    return [folder / name for folder in (cache_folder(), *_temporary)]


def is_intact(file: Path | bytes, checksum: str) -> bool:
    """`checksum` is a SHA-256 or, if it has 40 digits, the hash of a git blob."""
    size = len(file) if isinstance(file, bytes) else file.stat().st_size
    blob = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    digest = blob if len(checksum) == 40 else hashlib.sha256()
    with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == checksum


def warn_not_kept(what: str, error: Exception, variable: str = "CRFNER_CACHE") -> None:
    """Once, though every batch of a long job may fail alike."""
    if (key := (cache_folder(), what)) in _warned_of:
        return
    _warned_of.add(key)
    warn(f"the cache cannot keep {what} for next time ({error}); {variable} can move it")


def _written(path: Path, write: Callable[[Path], None]) -> Path:
    make_folder(path.parent)
    write(path)
    return path


def keep(name: str, write: Callable[[Path], None]) -> Path:
    """The file that `write` makes: in the cache if it can be, and else in the temporary folder."""
    try:
        return _written(cache_folder() / name, write)
    except (CrfnerError, OSError) as error:
        warn_not_kept(name, error)
    return _written(temporary_folder() / name, write)


def cached_file(name: str, read: Callable[[Path], object], build: Callable[[], _Saveable]) -> Path:
    """A file that `read` accepts. If there is none, it is built."""
    for path in places(name):
        with suppress(CrfnerError, OSError):
            read(path)
            return path
    return keep(name, build().save)


def cached(name: str, read: Callable[[Path], Built], build: Callable[[], Built]) -> Built:
    """What the file of this name holds. If that is missing or damaged, it is built."""
    for path in places(name):
        with suppress(CrfnerError, OSError):
            return read(path)
    built = build()
    with suppress(CrfnerError, OSError):  # `keep` has warned, and the result is at hand
        keep(name, built.save)
    return built
