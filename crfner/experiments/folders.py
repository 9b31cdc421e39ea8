"""Folders of results. Each remembers whose they are, so that no other corpus replaces them."""

import json
import os
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import checksum
from crfner.errors import error_at
from crfner.files import StrPath, check_writable, make_folder, write_text

_OWNERS = ".crfner.json"  # for each result, the corpus that it is of


def _owner(folder: StrPath, paths: Sequence[str], corpus: Corpus) -> list[str]:
    """A corpus is known by where its files lie, so it stays itself when it is edited or when the
    whole project moves. One from a pipe, or a named data set, is known by its content."""
    if not paths or not all(os.path.isfile(path) or os.path.isdir(path) for path in paths):
        return [checksum(corpus)]
    places, home = sorted(map(os.path.realpath, paths)), os.path.realpath(folder)
    # On Windows no relative path leads to another drive.
    return [os.path.relpath(p, home) if Path(p).drive == Path(home).drive else p for p in places]


def _owners(folder: StrPath) -> dict[str, Any]:
    try:
        return dict(json.loads(Path(folder, _OWNERS).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def free_folder(stem: str, results: Sequence[str], paths: Sequence[str], corpus: Corpus) -> str:
    """The first of `stem`, `stem`-2 and so on that is new, or is this corpus's already."""
    return next(
        folder
        for folder in chain([stem], (f"{stem}-{number}" for number in count(2)))
        if not os.path.lexists(folder)
        or _owners(folder).get(results[0]) == _owner(folder, paths, corpus)
    )


def claim_folder(
    folder: StrPath, results: Sequence[str], paths: Sequence[str], corpus: Corpus
) -> Path:
    """Make a folder ready for those files, which are of the `corpus` that was read from `paths`."""
    owners, owner = _owners(folder), _owner(folder, paths, corpus)
    for name in results:
        if Path(folder, name).exists() and owners.get(name) != owner:
            cause = "is not known to be of this corpus; choose another folder, or delete it"
            raise error_at(Path(folder, name), None, cause)
    made = make_folder(folder)
    for name in results:
        check_writable(made / name)
    write_text(made / _OWNERS, json.dumps(owners | dict.fromkeys(results, owner), indent=1) + "\n")
    return made
