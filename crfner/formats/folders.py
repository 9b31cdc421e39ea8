"""The text files in a folder of documents."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from crfner.errors import CrfnerError, error_at, warn
from crfner.files import StrPath

BRAT = "brat"
_BRAT_PAIR = (".txt", ".ann")

Skip = Callable[[CrfnerError], None]
"""Takes the fault of one file, so that the others can still be done."""


def stop(error: CrfnerError) -> None:
    """The Skip of a job that must be done whole."""
    raise error


def _walk(folder: StrPath, skip: Skip) -> Iterator[tuple[str, list[str], list[str]]]:
    """As os.walk, but in order of name, without what is hidden, and through each link once."""

    def unlisted(error: OSError) -> None:
        skip(error_at(error.filename, None, f"cannot be read: {error.strerror}"))

    visited = set()
    for parent, subfolders, files in os.walk(folder, onerror=unlisted, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            subfolders.clear()
        else:
            visited.add(real)
            subfolders[:] = sorted(name for name in subfolders if name[0] != ".")
            yield parent, subfolders, sorted(name for name in files if name[0] != ".")


def text_files(folder: StrPath, skip: Skip = stop, output: StrPath | None = None) -> list[str]:
    """The .txt files, as paths from `folder`: its own, and then each subfolder's.

    A subfolder that is the job's `output` is left out.
    """
    names: list[str] = []
    others: list[str] = []
    for parent, subfolders, files in _walk(folder, skip):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        if prefix and output and os.path.realpath(parent) == os.path.realpath(output):
            if files or subfolders:
                warn(error_at(parent, None, "is the output folder, so its files were not read"))
            subfolders.clear()
            continue
        for name in files:
            if name.lower().endswith(".txt"):
                names.append(prefix + name)
            elif not name.endswith((".ann", ".conf")):  # brat's
                others.append(prefix + name)
    if not names:
        raise error_at(folder, None, "holds no .txt file; give a folder of those, or one file")
    if others:
        more = f" and {len(others) - 1:,} more" * (len(others) > 1)
        warn(error_at(folder, None, f"only .txt files were read, and not {others[0]}{more}"))
    return names


def annotation_files(folder: StrPath) -> list[Path]:
    """The .ann files, in the order in which `text_files` gives their texts."""
    return [
        Path(parent, name)
        for parent, _, files in _walk(folder, stop)
        for name in sorted(files, key=lambda name: name.removesuffix(".ann") + ".txt")
        if name.endswith(".ann")
    ]


def files_behind(path: str) -> Iterator[str]:
    """Every file that reading `path` may open, and that an output must therefore not replace."""
    if os.path.isdir(path):
        for parent, _, names in _walk(path, skip=lambda _: None):
            read = (n for n in names if n.lower().endswith(_BRAT_PAIR))
            yield from (os.path.join(parent, name) for name in read)
    else:
        stem, suffix = os.path.splitext(path)
        yield from [stem + each for each in _BRAT_PAIR] if suffix in _BRAT_PAIR else [path]
