"""Bytes to numbered lines. All text input comes through here."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

from crfner.errors import CrfnerError, error_at, option
from crfner.files import StrPath, note_input
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_LINE_CHARACTERS

STDIN = "-"
ONLY_UTF8 = "utf_8"
"""The encoding of a file for which the user has no option to name another."""
_BLOCK_BYTES = 2**15  # checking and splitting so many at once spares a call for each line
_FIRST_BYTES_OF_MARKS = b"\xef\xfe\xff\x00\x84+"  # of UTF-8, -16 and -32, GB18030 and UTF-7

# What surrogateescape makes of bytes that it cannot decode. Unlike an exception, it has a line.
_UNDECODED = lazy_pattern("[\udc80-\udcff]")


def _not_text(encoding: str) -> str:
    if encoding == ONLY_UTF8:
        return "is not UTF-8 text; save it as UTF-8"
    examples = "cp1252 (Latin-1), gb18030 (GBK), big5 or utf-16-le"
    return (
        f"is not {encoding} text; name its encoding with {option('encoding')}, such as {examples}"
    )


def display_name(path: StrPath) -> str:
    return "<stdin>" if os.fspath(path) == STDIN else os.fspath(path)


@contextmanager
def open_bytes(path: StrPath) -> Iterator[io.BufferedReader]:
    """A file, or stdin for "-", unpacked if it is gzipped."""
    name = display_name(path)
    note_input(path)
    try:
        with ExitStack() as stack:
            stream: Any
            if os.fspath(path) != STDIN:
                stream = stack.enter_context(open(path, "rb"))
            elif not hasattr(stream := sys.stdin.buffer, "peek"):  # replaced by bytes in memory
                stream = io.BufferedReader(io.BytesIO(stream.read()))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            if stream.peek(4).startswith(b"PK\x03\x04"):
                cause = "is a zip archive (a model, a spreadsheet or an export), not text"
                raise error_at(name, None, f"{cause}; unzip it, or save it as CSV")
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = f"the gzip data is truncated or damaged ({error}); copy the file again"
        raise error_at(name, None, cause) from error
    except OSError as error:
        raise error_at(name, None, f"cannot be read: {error.strerror or error}") from error


def _first_fault(block: str, encoding: str) -> tuple[int, str] | None:
    """Where the first character that is not text lies, and what to do about it."""
    try:
        undecoded = None
        if not block.isascii():
            block.encode("utf-16-le")  # fails on a surrogate, and is much quicker than the search
    except UnicodeEncodeError:
        undecoded = _UNDECODED.search(block)
    # A line may have both faults, as in UTF-16 without its mark. This message covers more cases.
    if undecoded and "\0" not in block[: block.rfind("\n", 0, undecoded.start()) + 1]:
        return undecoded.start(), _not_text(encoding)
    if "\0" in block:
        remedy = f"remove it or, if the file is UTF-16, give {option('encoding', 'utf-16-le')}"
        return block.index("\0"), f"has a NUL character; {remedy}"
    return None


def _marked_encoding(head: bytes) -> str | None:
    if head[:1] not in _FIRST_BYTES_OF_MARKS:
        return None
    from charset_normalizer.utils import identify_sig_or_bom  # slow to import

    return identify_sig_or_bom(head)[0]


def _whole_lines(stream: io.BufferedReader, decoder: io.IncrementalNewlineDecoder) -> Iterator[str]:
    """Only the first line of a run can be over the limit. It is then cut short, and is the last."""
    begun: list[str] = []
    length = 0
    while arrived := stream.read1(min(_BLOCK_BYTES, MAX_LINE_CHARACTERS)):
        lines, end, rest = decoder.decode(arrived).rpartition("\n")
        if end:
            yield "".join([*begun, lines, end])
            begun, length = [], 0
        begun.append(rest)
        if (length := length + len(rest)) > MAX_LINE_CHARACTERS:
            break
    if last := "".join([*begun, decoder.decode(b"", final=not arrived)]):
        yield last


def _decoded_blocks(
    stream: io.BufferedReader, name: str, encoding: str | None, keeps_ends: bool = False
) -> Iterator[str]:
    """Runs of whole lines, each as soon as it arrives. Unless it `keeps_ends`, all end in "\\n".

    A byte-order mark sets the encoding, else `encoding`, else UTF-8.
    """
    encoding = _marked_encoding(stream.peek(4)) or encoding or "UTF-8"
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # it also refuses a codec such as base64
    except LookupError as error:
        remedy = f"give {option('encoding')} a name such as cp1252 or gb18030"
        raise CrfnerError(f"unknown encoding {encoding!r}; {remedy}") from error
    decoder, number = codecs.getincrementaldecoder(encoding)("surrogateescape"), 1
    try:
        for block in _whole_lines(stream, io.IncrementalNewlineDecoder(decoder, not keeps_ends)):
            if len(block) > MAX_LINE_CHARACTERS and "\n" not in block[: MAX_LINE_CHARACTERS + 1]:
                cause = f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise error_at(name, number, f"{cause}; split it")
            fault = _first_fault(block, encoding)
            if sound := block[: block.rfind("\n", 0, fault[0]) + 1] if fault else block:
                yield sound
            number += sound.count("\n")
            if fault:
                raise error_at(name, number, fault[1])
    except UnicodeError as error:
        raise error_at(name, None, _not_text(encoding)) from error


def _without_mark(line: str, number: int) -> str:
    """Joined files have byte-order marks inside them. One before white space may be a token."""
    return line.removeprefix("\ufeff") if number == 1 or line[1:2] not in (" ", "\t") else line


def blocks_of_lines(
    stream: io.BufferedReader, name: str, encoding: str | None
) -> Iterator[tuple[int, str]]:
    """The lines that came together, each ending in "\\n", after the number of the first."""
    first = 1
    for block in _decoded_blocks(stream, name, encoding):
        text = block if block.endswith("\n") else f"{block}\n"
        if "\ufeff" in text:
            text = "\n".join(map(_without_mark, text.split("\n"), count(first)))
        yield first, text
        first += text.count("\n")


def numbered_lines(first: int, block: str) -> Iterator[tuple[int, str]]:
    return enumerate(block.split("\n")[:-1], first)


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends, each as soon as it arrives."""
    with open_bytes(path) as stream:
        for block in blocks_of_lines(stream, display_name(path), encoding):
            yield from numbered_lines(*block)


def read_stored(path: StrPath, encoding: str | None = None) -> str:
    """A whole text, with the line ends and the UTF-8 byte-order mark that its offsets count."""
    name, blocks, size = display_name(path), [], 0
    with open_bytes(path) as stream:
        for block in _decoded_blocks(stream, name, encoding, keeps_ends=True):
            blocks.append(block)
            if (size := size + len(block)) > MAX_LINE_CHARACTERS:
                cause = f"is over the limit of {MAX_LINE_CHARACTERS:,} characters for a document"
                raise error_at(name, None, f"{cause}; split it")
    return "".join(blocks)
