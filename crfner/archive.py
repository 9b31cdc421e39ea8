"""The container behind every stored file: a versioned zip of JSON and arrays.

What is stored is a tree of JSON values with NumPy arrays at any leaves. The tree goes into
`document.json`, each array into a member of its own, and a SHA-256 of them all into
`manifest.json`. Nothing is pickled, so opening a file runs no code.
"""

import hashlib
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedReader
from typing import Any

import numpy as np

from crfner.errors import CrfnerError, error_at, not_installed
from crfner.files import StrPath, note_input, replacing
from crfner.limits import MAX_UNPACKED_BYTES
from crfner.version import VERSION

FORMAT_VERSION = 3
Tree = dict[str, Any]

_SAMPLE_BYTES = 2**15
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a member; it ends with the lengths of two more fields
_ARRAY_TYPES = {"|u1", "|i1", "<u2", "<i2", "<i4", "<i8", "<f2", "<f4", "<f8"}
# What zipfile, json and the code that rebuilds objects raise when a file is not what it claims.
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _digest(kind: str, members: Mapping[str, bytes | memoryview]) -> str:
    digest = hashlib.sha256(kind.encode())
    for name, content in sorted(members.items()):
        digest.update(f"{name}:{len(content)}:".encode())
        digest.update(content)
    return digest.hexdigest()


def _is_worth_deflating(content: bytes | memoryview) -> bool:
    """Weights and hashes hardly shrink, and inflating them would be most of the time of a load."""
    start = max(0, len(content) - _SAMPLE_BYTES) // 2
    sample = content[start : start + _SAMPLE_BYTES]
    return len(zlib.compress(sample, 1)) < 0.75 * len(sample)


def write_archive(path: StrPath, kind: str, tree: Tree) -> None:
    """Store `tree` atomically. Equal trees give equal bytes."""
    members: dict[str, bytes | memoryview] = {}

    def store_array(array: object) -> Tree:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"cannot store a {type(array).__name__}")
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        if little_endian.dtype.str not in _ARRAY_TYPES:
            raise TypeError(f"cannot store an array of {array.dtype}")
        name = f"arrays/{len(members)}"
        members[name] = little_endian.ravel().view(np.uint8).data
        return {"$array": [name, little_endian.dtype.str, array.shape]}

    members["document.json"] = json.dumps(
        tree, default=store_array, allow_nan=False, separators=(",", ":")
    ).encode()
    manifest = {
        "format": "crfner",
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "written_by": VERSION,
        "sha256": _digest(kind, members),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in {"manifest.json": json.dumps(manifest).encode(), **members}.items():
            method = zipfile.ZIP_DEFLATED if _is_worth_deflating(content) else zipfile.ZIP_STORED
            # ZipInfo's default date is fixed, unlike the one writestr would take from the clock.
            archive.writestr(zipfile.ZipInfo(name), content, method, 1)


def is_archive(path: StrPath) -> bool:
    """Whether the file opens as our files do; it may still prove damaged."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(43)
    except OSError:
        return False
    return head[:4] == b"PK\x03\x04" and head[30:] == b"manifest.json"


def _member(stream: BufferedReader, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> memoryview:
    """The large members are stored as they are. They are read straight into NumPy's memory, which
    comes in huge pages, and without zip's own checksum, as ours follows."""
    if entry.compress_type != zipfile.ZIP_STORED:
        return memoryview(archive.read(entry))
    stream.seek(entry.header_offset)
    stream.seek(sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    content = np.empty(entry.file_size, np.uint8).data
    return content[: stream.readinto(content)].toreadonly()


def _unpack(path: StrPath, stream: BufferedReader, archive: zipfile.ZipFile) -> tuple[str, Tree]:
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise error_at(
            path, None, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes"
        )
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise ValueError("unknown compression")
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] != "crfner":
        raise ValueError("another program's manifest")
    if manifest["format_version"] > FORMAT_VERSION:
        raise error_at(
            path,
            None,
            f"was written by a newer crfner ({manifest.get('written_by')}, format "
            f"{manifest['format_version']}); this is {VERSION}, so upgrade crfner",
        )
    members = {
        e.filename: _member(stream, archive, e) for e in entries if e.filename != "manifest.json"
    }
    if _digest(manifest["kind"], members) != manifest["sha256"]:
        raise ValueError("the checksum does not match")

    def restore_array(node: Tree) -> Any:
        if node.keys() != {"$array"}:
            return node
        name, element, shape = node["$array"]
        if element not in _ARRAY_TYPES:
            raise ValueError(f"unknown element type {element}")
        array = np.frombuffer(members[name], element).reshape(shape)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError("a stored number is not finite")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    document = str(members["document.json"], "utf-8")
    return manifest["kind"], json.loads(document, object_hook=restore_array)


@contextmanager
def opening_archive(path: StrPath, what: str) -> Iterator[tuple[str, Tree]]:
    """Yield (kind, tree); arrays are read-only. `what` names the expected thing in errors.

    Rebuild objects inside the block: whatever a malformed tree makes that code raise becomes
    one error that names the file.
    """
    note_input(path)
    try:
        stream = open(path, "rb")  # noqa: SIM115 (a missing file is not a damaged one)
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}") from error
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            contents = _unpack(path, stream, archive)
        yield contents
    except CrfnerError:
        raise
    except ModuleNotFoundError as error:
        raise error_at(path, None, str(not_installed(error))) from error
    except _SIGNS_OF_DAMAGE as error:
        if is_archive(path):
            cause = f"this {what} is truncated or damaged ({error}); copy it again or remake it"
        else:
            cause = f"is not a crfner {what}"
        raise error_at(path, None, cause) from error
