"""CRFsuite's binary model, read and written at full precision. All numbers are little-endian.

header   "lCRF", size, "FOMC", 100, 0, label count, attribute count, five chunk offsets
FEAT     the features
CQDB x2  the labels' names, then the attributes'
LFRF     for each label, the features that leave it (and two unused entries)
AFRF     for each attribute, its features
"""

import struct
from pathlib import Path

import numpy as np

from crfner.crfsuite.cqdb import pack_table, table_size, unpack_table
from crfner.crfsuite.weights import FEATURE, STATE, TRANSITION, NamedWeights
from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath, replacing
from crfner.limits import MAX_LABELS, MAX_UNPACKED_BYTES

_HEADER = struct.Struct("<4sI4s9I")
_CHUNK = struct.Struct("<4s2I")
_VERSION = 100
_LARGEST_WEIGHT = 1e30  # sums of weights must stay finite in float32


def _encoded(names: tuple[str, ...]) -> list[bytes]:
    return [name_to_bytes(name) for name in names]


def name_to_bytes(name: str) -> bytes:
    """UTF-8, in which bytes that were not UTF-8 when read go back to what they were."""
    try:
        return name.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return name.encode("utf-8", "surrogatepass")


def _references(tag: bytes, start: int, features: np.ndarray, kind: int, sources: int) -> bytes:
    """Each source's offset in the file, then for each source a count and its features' numbers."""
    numbers = np.flatnonzero(features["kind"] == kind)
    numbers = numbers[np.argsort(features["source"][numbers], kind="stable")]
    counts = np.bincount(features["source"][numbers], minlength=sources)
    firsts = np.cumsum(counts) - counts
    offsets = np.zeros(sources + 2 * (kind == TRANSITION), "<u4")
    offsets[:sources] = start + _CHUNK.size + offsets.nbytes + 4 * (firsts + np.arange(sources))
    body = offsets.tobytes() + np.insert(numbers, firsts, counts).astype("<u4").tobytes()
    return _CHUNK.pack(tag, _CHUNK.size + len(body), len(offsets)) + body


def crfsuite_size(model: NamedWeights) -> int:
    """The length of `crfsuite_bytes(model)`."""
    names = table_size(_encoded(model.labels)) + table_size(_encoded(model.attributes))
    front = _HEADER.size + _CHUNK.size + model.features.nbytes + names
    words = 2 * (len(model.labels) + len(model.attributes)) + 2 + len(model.features)
    return front + -front % 4 + 2 * _CHUNK.size + 4 * words


def crfsuite_bytes(model: NamedWeights) -> bytes:
    size = crfsuite_size(model)
    if size >= 2**32:
        raise CrfnerError("a CRFsuite model cannot reach 4 GiB; raise c1 or min_freq to shrink it")
    features, counts = model.features, (len(model.labels), len(model.attributes))
    chunks = [
        _CHUNK.pack(b"FEAT", _CHUNK.size + features.nbytes, len(features)) + features.tobytes(),
        pack_table(_encoded(model.labels)),
        pack_table(_encoded(model.attributes)),
    ]

    def end() -> int:
        return _HEADER.size + sum(map(len, chunks))

    chunks[-1] += bytes(-end() % 4)
    chunks.append(_references(b"LFRF", end(), features, TRANSITION, counts[0]))
    chunks.append(_references(b"AFRF", end(), features, STATE, counts[1]))
    offsets = np.cumsum([_HEADER.size, *map(len, chunks[:-1])]).tolist()
    return b"".join([_HEADER.pack(b"lCRF", size, b"FOMC", _VERSION, 0, *counts, *offsets), *chunks])


def write_crfsuite(model: NamedWeights, path: StrPath) -> None:
    with replacing(path) as stream:
        stream.write(crfsuite_bytes(model))


def _check_features(features: np.ndarray, labels: int, attributes: int) -> None:
    sources = np.where(features["kind"] == STATE, attributes, labels)
    valid = (features["kind"] <= TRANSITION) & (features["source"] < sources)
    valid &= features["target"] < labels
    with np.errstate(invalid="ignore"):
        valid &= np.abs(features["weight"]) < _LARGEST_WEIGHT
    if not valid.all():
        raise ValueError(f"feature {valid.argmin()} has an impossible attribute, label or weight")


def _parsed(data: bytes) -> NamedWeights:
    """The hash tables and reference lists only repeat what the other chunks say, and are unread."""
    _, size, kind, version, _, labels, attributes, *offsets = _HEADER.unpack_from(data)
    if size != len(data):
        raise ValueError(f"it has {len(data):,} bytes where its header promises {size:,}")
    if (kind, version) != (b"FOMC", _VERSION):
        raise ValueError(f"it is of type {kind!r}, version {version}, not a first-order chain")
    if not 0 < labels <= MAX_LABELS or 4 * labels * attributes > MAX_UNPACKED_BYTES:
        raise ValueError(f"it has {labels} labels, where the limit is 1 to {MAX_LABELS}")
    tag, length, count = _CHUNK.unpack_from(data, offsets[0])
    if tag != b"FEAT" or length != _CHUNK.size + count * FEATURE.itemsize:
        raise ValueError("its list of features has a wrong header")
    features = np.frombuffer(data, FEATURE, count, offsets[0] + _CHUNK.size).copy()
    _check_features(features, labels, attributes)
    label_names, attribute_names = (
        tuple(key.decode("utf-8", "surrogateescape") for key in unpack_table(data, start, number))
        for start, number in ((offsets[1], labels), (offsets[2], attributes))
    )
    return NamedWeights(label_names, attribute_names, features)


def read_crfsuite(path: StrPath) -> NamedWeights:
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(4)
            if data != b"lCRF":
                raise error_at(path, None, "is not a CRFsuite model: it does not open with 'lCRF'")
            data += stream.read()
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}") from error
    try:
        return _parsed(data)
    except (ValueError, struct.error) as error:
        cause = f"is a damaged or truncated CRFsuite model ({error}); copy or train it again"
        raise error_at(path, None, cause) from error
