"""Writing a folder that brat opens. No file that is already there is ever changed."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Document, Offsets, Sentence, documents_in
from crfner.errors import CrfnerError, error_at, warn
from crfner.files import StrPath, make_folder
from crfner.formats.folders import BRAT, Skip, stop
from crfner.lazy import lazy_pattern

_CONFIGURATION = "annotation.conf"
# brat wants all four sections, and calls an entity within another an error unless it is allowed.
_OTHER_SECTIONS = """
[relations]
<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>

[events]

[attributes]
"""
_LINE = lazy_pattern("\\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\\S)?")
_UNSAFE = lazy_pattern(r"[^\w.-]+")
# What brat hides, what a command takes for an option, and Windows' devices.
_RESERVED = lazy_pattern(r"(?i)[.-]|hidden_|(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_NAME_CHARACTERS = 60  # of up to 4 bytes each, where a name may have 255


class Annotated(NamedTuple):
    """A text and its entities, which may overlap. Each is a type and the extents of its parts."""

    text: str
    entities: Sequence[tuple[str, Offsets]]

    @classmethod
    def of(cls, sentence: Sentence) -> "Annotated":
        text, offsets = sentence.located
        entities = [
            (parts[0].type, [(offsets[part.start][0], offsets[part.end - 1][1]) for part in parts])
            for parts in sorted(
                [*zip(sentence.marks), *sentence.discontinuous], key=lambda p: p[0].start
            )
        ]
        return cls(text, entities)


def _stored_type(name: str) -> str:
    return "_".join(name.split())


def _annotations(pieces: Iterable[Annotated]) -> Iterator[str]:
    """brat has a line for each entity, so one that crosses a line end is given in parts."""
    number = shift = 0
    for text, entities in pieces:
        for name, parts in entities:
            if lines := [line for part in parts for line in _LINE.finditer(text, *part)]:
                number += 1
                extents = ";".join(f"{shift + m.start()} {shift + m.end()}" for m in lines)
                mention = " ".join(line[0] for line in lines)
                yield f"T{number}\t{_stored_type(name)} {extents}\t{mention}\n"
        shift += len(text) + 1


def _is_missing(path: Path, content: bytes) -> bool:
    """False if the file already holds just this."""
    if not os.path.lexists(path):
        return True
    if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
        return False
    held = "annotations" if path.suffix == ".ann" else "text, or is not UTF-8 as brat needs"
    cause = f"was left as it is, since it holds other {held}"
    raise error_at(path, None, f"{cause}; for this document's result, write to another folder")


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    stream = open(path, "xb")  # noqa: SIM115 (only a file that this made may be removed)
    try:
        with stream:
            stream.write(content)
    except BaseException:
        path.unlink()  # or the next run would keep half a file as someone's work
        raise


class BratFolder:
    """Takes documents one at a time, and writes NAME.txt and NAME.ann for each."""

    def __init__(self, path: StrPath, types: Iterable[str], skip: Skip = stop) -> None:
        self._folder, self._skip = make_folder(path), skip
        self._types = sorted(types)
        self._uses: Counter[str] = Counter()
        self.written = 0

    def name_for(self, document: Document | None, source: str, number: int) -> str:
        """A name that is safe on any system, and that no earlier call gave in any case."""
        stem = Path(source).stem.strip("<>")
        name = document and document.name.removesuffix(".txt")
        name = name or f"{stem[:40]}-{document.number if document else number:05}"
        name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name))[:_NAME_CHARACTERS]
        base = name = "_" * bool(_RESERVED.match(name)) + name
        while self._uses[name.casefold()]:
            self._uses[base.casefold()] += 1
            name = f"{base}-{self._uses[base.casefold()]}"
        self._uses[name.casefold()] = 1
        return name

    def write(self, name: str, pieces: Sequence[Annotated]) -> None:
        """Each piece starts a line of the text. `name` may lead into a subfolder."""
        texts = {".txt": "\n".join(p.text for p in pieces), ".ann": "".join(_annotations(pieces))}
        files = {
            self._folder / (name + suffix): text.encode("utf-8", "replace")
            for suffix, text in texts.items()
        }
        try:
            for path in [path for path, content in files.items() if _is_missing(path, content)]:
                _create(path, files[path])
        except CrfnerError as error:
            self._skip(error)
        except OSError as error:
            place = error.filename or self._folder / name
            self._skip(error_at(place, None, f"was not written: {error.strerror}"))
        else:
            if not self.written:
                self._configure()
            self.written += 1

    def _configure(self) -> None:
        """brat takes its types from the nearest annotation.conf, here or in a folder above."""
        types = list(map(_stored_type, self._types))
        own = self._folder / _CONFIGURATION
        above = (folder / _CONFIGURATION for folder in self._folder.resolve().parents)
        nearest = next(filter(os.path.isfile, [own, *above]), None)
        listed = nearest.read_text("utf-8", "replace").split() if nearest else []
        missing = [name for name in types if name not in listed]
        causes = [
            f"brat allows no space in a type, so {old!r} is written as {new}"
            for old, new in zip(self._types, types, strict=True)
            if old != new
        ]
        if missing and os.path.lexists(own):
            causes.append(f"add {', '.join(missing)} under [entities] in its {_CONFIGURATION}")
        elif missing:
            _create(own, "\n".join(["[entities]", *types, _OTHER_SECTIONS]).encode())
        for cause in causes:
            warn(error_at(self._folder, None, cause))


def write_brat(corpus: Corpus, path: StrPath, skip: Skip = stop) -> int:
    """Returns how many documents were written."""
    types = {name for sentence in corpus for name, _ in Annotated.of(sentence).entities}
    folder = BratFolder(path, types, skip)
    for number, indices in enumerate(documents_in(corpus), 1):
        document = corpus[indices[0]].document
        if document and corpus.format == BRAT:  # already a file's name
            name = document.name
        else:
            name = folder.name_for(document, corpus.path, number)
        folder.write(name, [Annotated.of(corpus[index]) for index in indices])
    return folder.written
