"""Bytes to numbered lines. All text input comes through here."""

import codecs
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from crfner.errors import CrfnerError, CrfnerWarning, error_at
from crfner.files import StrPath
from crfner.limits import MAX_LINE_CHARACTERS

STDIN = "-"

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNDECODABLE = "\0\udfff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_REPAIR = "half of a UTF-16 surrogate pair, as a broken emoji leaves, was read as U+FFFD"


def _mark_undecodable(error: UnicodeError) -> tuple[str | bytes, int]:
    """Decode bad bytes as a mark that no text holds, so that the refusal can name their line.

    Encoded surrogate halves pass: the original Weibo corpus has them.
    """
    assert isinstance(error, UnicodeDecodeError)
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeError:
        return _UNDECODABLE, error.end


codecs.register_error("crfner.mark", _mark_undecodable)


def display_name(path: StrPath) -> str:
    return "<stdin>" if os.fspath(path) == STDIN else os.fspath(path)


def mend_surrogates(text: str) -> str:
    """Join surrogate pairs into their characters, and replace lone halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _open_text(path: StrPath, encoding: str | None, stack: ExitStack) -> io.TextIOWrapper:
    stream: Any
    if os.fspath(path) == STDIN:
        stream = sys.stdin.buffer
        if not hasattr(stream, "peek"):  # replaced by bytes in memory
            stream = io.BufferedReader(io.BytesIO(stream.read()))
    else:
        stream = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if stream.peek(2)[:2] == b"\x1f\x8b":
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    head = stream.peek(4)
    if head.startswith(b"PK\x03\x04"):
        cause = "is a zip archive (a model, a spreadsheet or an export), not text"
        raise error_at(display_name(path), None, f"{cause}; unzip it, or save it as CSV")
    marked = (name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark))
    try:
        text = io.TextIOWrapper(stream, next(marked, encoding or "utf-8"), "crfner.mark")
    except LookupError as error:
        raise CrfnerError(
            f"unknown encoding {encoding!r}; give --encoding a name such as cp1252 or gb18030"
        ) from error
    stack.callback(text.detach)  # or collecting the wrapper would close stdin
    return text


def read_lines(
    path: StrPath,
    encoding: str | None = None,
    on_repair: Callable[[int, str], None] | None = None,
) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends, each as soon as it arrives. "-" is stdin.

    Gzip is unpacked. A byte-order mark sets the encoding, else `encoding`, else it is UTF-8.
    Repairs go to `on_repair(line, cause)`; without it, the first one warns.
    """
    name = display_name(path)
    number = 0
    warned = False
    try:
        with ExitStack() as stack:
            text = _open_text(path, encoding, stack)
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE_CHARACTERS:
                    cause = f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                    raise error_at(name, number, f"{cause}; split it")
                if "\0" in line:
                    if _UNDECODABLE in line:
                        raise _not_text(name, number, text.encoding)
                    remedy = "remove it or, if the file is UTF-16, give --encoding utf-16-le"
                    raise error_at(name, number, f"has a NUL character; {remedy}")
                if not line.isascii() and _SURROGATE.search(line):
                    line = mend_surrogates(line)
                    if on_repair and "\ufffd" in line:
                        on_repair(number, _SURROGATE_REPAIR)
                    elif not warned and "\ufffd" in line:
                        warnings.warn(f"{name}:{number}: {_SURROGATE_REPAIR}", CrfnerWarning, 2)
                        warned = True
                yield number, line
    except UnicodeError as error:
        raise _not_text(name, number + 1, encoding or "utf-8") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = f"the gzip data is truncated or damaged ({error}); copy the file again"
        raise error_at(name, None, cause) from error
    except OSError as error:
        raise error_at(name, None, f"cannot be read: {error.strerror or error}") from error


def _not_text(name: str, line: int, encoding: str) -> CrfnerError:
    return error_at(
        name,
        line,
        f"is not {encoding.removesuffix('-sig').upper()} text; name its encoding with --encoding, "
        "such as cp1252 (Latin-1), gb18030 (GBK), big5 or utf-16-le",
    )
