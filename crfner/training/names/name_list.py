"""The list of names, from files or from a program."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from crfner.corpus.schemes import OUTSIDE
from crfner.corpus.sentence import UNKNOWN
from crfner.corpus.type_map import TypeMap
from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath
from crfner.resources.lexicon import Lexicon, read_lexicon

Names = StrPath | Iterable[StrPath] | Mapping[str, str | Iterable[str]]


@dataclass
class NameList(Lexicon):
    """A name whose type is not known has the type "?"."""

    source: str = "the list of names"

    @classmethod
    def of(cls, names: "Names | NameList") -> "NameList":
        """From files, from {name: type}, or from {type: names}."""
        if isinstance(names, NameList):
            return names
        if isinstance(names, Mapping):
            return cls._holding(_given_entries(names), cls.source)
        paths = list(names) if isinstance(names, list | tuple) else [names]
        files = [path for path in paths if isinstance(path, str | os.PathLike)]
        if len(files) < len(paths) or not files:
            raise CrfnerError('names are a file, a list of files, or a dict like {"Oslo": "CITY"}')
        entries = (entry for path in files for entry in _read_entries(path))
        return cls._holding(entries, ", ".join(Path(path).name for path in files))

    @classmethod
    def _holding(cls, entries: Iterable[tuple[str, str]], source: str) -> "NameList":
        kept = dict.fromkeys(entry for entry in entries if entry[1] != OUTSIDE)
        if all(kind == UNKNOWN for _, kind in kept):
            raise error_at(source, None, "has no name with a type")
        return cls([name for name, _ in kept], [kind for _, kind in kept], source)

    def mapped(self, new: TypeMap) -> "NameList":
        types = (new.get(kind, kind) for kind in self.types)
        return self._holding(zip(self.phrases, types, strict=True), self.source)


def _read_entries(path: StrPath) -> Iterator[tuple[str, str]]:
    """A file without types is of one type, which is called after it."""
    lexicon = read_lexicon(path)
    usual = UNKNOWN if any(lexicon.types) else Path(os.fspath(path).removesuffix(".gz")).stem
    return zip(lexicon.phrases, (kind or usual for kind in lexicon.types), strict=True)


def _given_entries(names: Mapping[str, str | Iterable[str]]) -> Iterator[tuple[str, str]]:
    for key, value in names.items():
        listed = isinstance(value, Iterable) and not isinstance(value, str)
        for entry in [(name, key) for name in value] if listed else [(key, value)]:
            name, kind = entry
            if not (isinstance(name, str) and isinstance(kind, str) and name.strip() and kind):
                raise CrfnerError(f"a name and its type must be strings of text, unlike {entry!r}")
            yield name.strip(), kind
