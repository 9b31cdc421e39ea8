"""Writing files so that a failure never damages what was there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from crfner.errors import error_at

StrPath = str | os.PathLike[str]


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")


def _is_stream(path: StrPath) -> bool:
    """Devices and pipes, such as /dev/null, must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def check_writable(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse an output path now, rather than after the work that would fill it from `inputs`."""
    if _is_stream(path):
        return
    if os.fspath(path) == "-":
        raise error_at(path, None, "this result cannot go to stdout; give a file name")
    target = Path(os.path.realpath(path))
    if target.exists() and any(i and os.path.exists(i) and target.samefile(i) for i in inputs):
        raise error_at(path, None, "is also an input; write the result elsewhere")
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
    check_writable(path)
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
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))
