"""Reading word2vec, GloVe and fastText files, as text or binary, plain or gzipped.

fastText's binary format is read by gensim. Its other readers refuse files that are in common use:
the text reader any word with a space, as GloVe has, and the binary reader the first part of a file
in which a word repeats.
"""

import gzip
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from io import BufferedIOBase
from itertools import chain, islice, pairwise, takewhile

import numpy as np

from crfner.errors import CrfnerError, error_at, option, warn
from crfner.files import StrPath, note_input
from crfner.formats.lines import read_lines
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_VECTOR_DIMENSIONS
from crfner.resources.vectors import Vectors

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_HEADER = lazy_pattern(r"[ \t]*([0-9]{1,12})[ \t]+([0-9]{1,12})[ \t\r]*")
_NUMBER = lazy_pattern(r"(?i)[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_LONGEST_WORD = 10_000  # bytes; only damage gives a longer one

Entries = Iterator[tuple[int | None, str, np.ndarray]]  # line, word, vector


@contextmanager
def _opened(path: StrPath) -> Iterator[BufferedIOBase]:
    note_input(path)
    try:
        with open(path, "rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise error_at(path, None, f"cannot be read: {cause}") from error


def binary_format(path: StrPath) -> str | None:
    """The tool whose binary format this is: "fasttext", "word2vec" or None."""
    with _opened(path) as stream:
        head = stream.read(4096)
    if head.startswith(_FASTTEXT_MAGIC):
        return "fasttext"
    first, _, rest = head.partition(b"\n")
    if not _HEADER.fullmatch(first.decode("latin-1")):
        return None
    values = rest.lstrip().partition(b"\n")[0].decode("latin-1").split(" ")[1:]
    if any(_NUMBER.fullmatch(value.strip()) and len(value) > 2 for value in values):
        return None
    return "word2vec" if _CONTROL_BYTE.search(rest) or not "".join(values).isascii() else None


def _fields(line: str) -> list[str]:
    """Only spaces and tabs separate: published files have keys made of other white space."""
    fields = line.replace("\t", " ").strip(" ").split(" ")
    return [field for field in fields if field] if "" in fields else fields


def _trailing_numbers(fields: list[str]) -> int:
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, fields[:0:-1]))


def looks_like_vectors(lines: list[str]) -> bool:
    """Whether these opening lines are meant as vectors, even if some are malformed."""
    rows = [_fields(line.replace(",", ".")) for line in lines]
    numeric = sum(sum(map(bool, map(_NUMBER.fullmatch, row))) > len(row) / 2 for row in rows)
    return 2 * numeric >= len(rows) > 0


def _check_dimensions(path: StrPath, line: int, dim: int) -> None:
    if not 0 < dim <= MAX_VECTOR_DIMENSIONS:
        cause = f"expected a word and 1 to {MAX_VECTOR_DIMENSIONS:,} numbers a line, not {dim:,}"
        raise error_at(path, line, cause)


def _text_entries(path: StrPath, encoding: str | None) -> Entries:
    lines = ((number, line) for number, line in read_lines(path, encoding) if line.strip())
    opening = list(islice(lines, 20))
    if not opening:
        return
    first_line, expected = opening[0][0], None
    if header := _HEADER.fullmatch(opening[0][1]):
        expected, dim = int(header[1]), int(header[2])
        del opening[0]
    else:
        # The commonest width, so that the fault is found on the odd line even if it is the first.
        widths = [_trailing_numbers(_fields(line)) for _, line in opening]
        dim = max(widths, key=widths.count)
    _check_dimensions(path, first_line, dim)

    count = 0
    for number, line in chain(opening, lines):
        fields = _fields(line)
        key, values = fields[:-dim], fields[-dim:]
        if len(fields) == dim and line[0] == " ":
            key = [" "]  # character-level files have a vector for the space
        # A key may hold spaces, as "route 66" does, but a fraction there is one value too many.
        if not key or (len(key) > 1 and _NUMBER.fullmatch(key[-1]) and not key[-1].isdigit()):
            cause = f"expected a word and {dim} numbers, but found {len(fields)} fields in all"
            raise error_at(path, number, f"{cause}; repair or remove this line")
        try:
            with np.errstate(over="ignore"):
                vector = np.array(values, np.float32)
        except ValueError:
            value = next(value for value in values if not _NUMBER.fullmatch(value))
            cause = f"expected a word and {dim} numbers, but {value[:40]!r} is not a number"
            raise error_at(path, number, f"{cause}; repair or remove this line") from None
        count += 1
        yield number, " ".join(key), vector
    if expected is not None and count != expected:
        cause = f"the header promises {expected:,} vectors but the file holds {count:,}"
        raise error_at(path, first_line, f"{cause}; copy it again, or remove the header line")


def _word2vec_entries(path: StrPath, encoding: str | None) -> Entries:
    with _opened(path) as stream:
        count, dim = map(int, stream.readline().split())
        _check_dimensions(path, 1, dim)
        beyond_ascii = misread = 0
        for index in range(count):
            word = bytearray()
            while (byte := stream.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
                word += byte
            content = stream.read(4 * dim)
            if byte != b" " or len(content) < 4 * dim:
                cause = f"is cut short or damaged at vector {index + 1:,} of {count:,}"
                raise error_at(path, None, f"{cause}; copy it again")
            # The original tool cuts long words in the middle of a character.
            text = word.lstrip(b"\n").decode(encoding or "utf-8", "replace")
            beyond_ascii, misread = (
                beyond_ascii + (not word.isascii()),
                misread + ("\ufffd" in text),
            )
            if misread >= 10 and 2 * misread > beyond_ascii:
                cause = f"its words are not in {encoding or 'UTF-8'}; name their encoding with"
                raise error_at(path, None, f"{cause} {option('encoding')} of crfner embed")
            yield None, text, np.frombuffer(content, "<f4")


def require_gensim(task: str, way_out: str) -> None:
    if find_spec("gensim") is None:
        raise CrfnerError(
            f"{task} needs gensim, which crfner installs only up to Python 3.13; "
            f"use that Python, or {way_out}"
        )


def _fasttext_entries(path: StrPath, encoding: str | None) -> Entries:
    require_gensim(f"{path}: reading a fastText model", "the model's .vec file")
    from gensim.models.fasttext import load_facebook_vectors

    try:
        model = load_facebook_vectors(os.path.abspath(path), encoding or "utf-8")
    except (AssertionError, EOFError, NotImplementedError, ValueError, struct.error) as error:
        cause = f"this fastText model is damaged, quantised or supervised ({error})"
        raise error_at(path, None, f"{cause}; use its .vec file") from error
    for word, vector in zip(model.index_to_key, model.vectors, strict=True):
        yield None, word, vector


def _check_cut(path: StrPath, kept: list[str]) -> None:
    """Cutting a file short loses only rare words, unless it is in the order of the alphabet."""
    remedy = "crfner embed --max-words keeps more"
    in_order = sum(word.casefold() <= later.casefold() for word, later in pairwise(kept))
    # A file by frequency may list words of equal count in order, but not at its head.
    head_in_order = kept[:20] in (sorted(kept[:20]), sorted(kept[:20], key=str.casefold))
    if len(kept) >= 20 and head_in_order and in_order > 0.9 * len(kept):
        cause = f"is in alphabetical order, so its first {len(kept):,} words end at {kept[-1]!r}"
        raise error_at(path, None, f"{cause} and would leave out common ones; {remedy}")
    warn(f"{path}: kept the first {len(kept):,} words; {remedy}")


def read_vectors(
    path: StrPath, encoding: str | None = None, max_words: int | None = None
) -> Vectors:
    """The file's first `max_words` vectors; these formats put frequent words first."""
    readers = {"fasttext": _fasttext_entries, "word2vec": _word2vec_entries, None: _text_entries}
    vectors: dict[str, np.ndarray] = {}
    repeats = []
    for line, word, vector in readers[binary_format(path)](path, encoding):
        if len(vectors) == max_words:
            _check_cut(path, list(vectors))
            break
        if not np.isfinite(vector).all():
            raise error_at(path, line, f"the vector of {word[:40]!r} is not finite; remove it")
        if vectors.setdefault(word, vector) is not vector:
            repeats.append((line, word))
    if not vectors:
        raise error_at(path, None, "holds no vectors")
    if repeats:
        line, word = repeats[0]
        cause = f"{word[:40]!r} is listed again ({len(repeats):,} repeats in all); kept the first"
        warn(error_at(path, line, cause))
    return Vectors(list(vectors), np.stack(list(vectors.values())))
