"""Writing files so that a failure never damages what was there, and no result replaces an input.

Whatever opens a user's file calls `note_input`, and whatever will write a result calls
`check_writable` first. Within `guarding_inputs`, as every command is, the later of the two refuses.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from crfner.errors import error_at

StrPath = str | os.PathLike[str]
_GUARDED: ContextVar[tuple[set[int], dict[int, StrPath]]] = ContextVar("guarded")
"""The identities of the inputs, and of the files that results will replace."""
_ALSO_AN_INPUT = "is also an input; write the result elsewhere"


@contextmanager
def guarding_inputs() -> Iterator[None]:
    token = _GUARDED.set((set(), {}))
    try:
        yield
    finally:
        _GUARDED.reset(token)


def _identity(path: StrPath) -> int | None:
    """The same for a file and every link to it. "-" is the file behind stdin, if there is one."""
    try:
        found = os.stat(0 if os.fspath(path) == "-" else path)
    except (OSError, ValueError):
        return None
    # The time tells a new file from a deleted one whose number it was given.
    identity = hash((found.st_dev, found.st_ino, found.st_mtime_ns))
    return identity if stat.S_ISREG(found.st_mode) else None


def note_input(path: StrPath) -> None:
    if (guarded := _GUARDED.get(None)) and (identity := _identity(path)) is not None:
        inputs, results = guarded
        if identity in results:
            raise error_at(results[identity], None, _ALSO_AN_INPUT)
        inputs.add(identity)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")


def _is_stream(path: StrPath) -> bool:
    """Devices and pipes, such as /dev/null, must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def check_writable(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse a result's path now, rather than after the work. `inputs` are yet to be opened."""
    if _is_stream(path):
        return
    _check_place(path)
    if (identity := _identity(path)) is not None:
        opened, results = _GUARDED.get((set(), {}))
        if identity in opened or identity in map(_identity, filter(None, inputs)):
            raise error_at(path, None, _ALSO_AN_INPUT)
        results[identity] = path


def _check_place(path: StrPath) -> None:
    if os.fspath(path) == "-":
        raise error_at(path, None, "this result cannot go to stdout; give a file name")
    target = Path(os.path.realpath(path))
    if target.is_dir() or not os.path.basename(path):
        raise error_at(path, None, "is a folder; give a file name")
    if not target.parent.is_dir():
        raise error_at(path, None, f"the folder {target.parent} does not exist; create it first")
    if target.exists() and not os.access(target, os.W_OK):
        raise error_at(path, None, "is read-only; choose another name")
    scratch = _scratch_beside(target)
    try:
        scratch.touch()
        scratch.unlink()
    except OSError as error:
        raise error_at(path, None, f"cannot be written: {error.strerror}") from error


def make_folder(path: StrPath) -> Path:
    """Create an output folder if need be, and check that it takes files."""
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = _scratch_beside(folder / "probe")
        scratch.touch()
        scratch.unlink()
    except OSError as error:
        raise error_at(path, None, f"cannot be an output folder: {error.strerror}") from error
    return folder


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    if _is_stream(path):
        with open(path, "wb") as stream:
            yield stream
        return
    _check_place(path)
    target = Path(os.path.realpath(path))
    scratch = _scratch_beside(target)
    try:
        with open(scratch, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        os.replace(scratch, target)
    except OSError as error:
        raise error_at(path, None, f"was not written: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    check_writable(path)
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))
