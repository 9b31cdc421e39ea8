"""CRFsuite's string table, the constant quark database. Offsets count from the chunk's start.

header    "CQDB", size, flags, byte-order mark, key count, offset of the index
256 x     (offset, slots) of a hash table
records   id, length, key, NUL
tables    (hash, record offset), twice as many slots as keys, probed linearly
index     each id's record offset
"""

import struct
from collections.abc import Sequence

import numpy as np

_HEADER = struct.Struct("<4s5I")
_RECORD = struct.Struct("<2I")
_BYTE_ORDER = 0x62445371
_TABLES = 256
_FIRST_RECORD = _HEADER.size + 8 * _TABLES


def _rotated(words: np.ndarray, bits: int) -> np.ndarray:
    return words << bits | words >> 32 - bits


def _hashes(keys: Sequence[bytes]) -> np.ndarray:
    """Bob Jenkins's lookup3 `hashlittle`, seed 0, on all keys of one length in blocks at once."""
    lengths = np.array([len(key) for key in keys], np.uint32)
    block_counts = (lengths + 11) // 12
    hashes = np.empty(len(keys), np.uint32)
    for count in np.unique(block_counts).tolist():
        chosen = np.flatnonzero(block_counts == count)
        joined = b"".join([keys[index].ljust(12 * count, b"\0") for index in chosen.tolist()])
        blocks = np.frombuffer(joined, "<u4").reshape(-1, count, 3).transpose(1, 2, 0)
        state = blocks[0] + (lengths[chosen] + np.uint32(0xDEADBEEF))
        for block in blocks[1:]:
            a, b, c = state
            for bits in 4, 6, 8, 16, 19, 4:
                a -= c
                a ^= _rotated(c, bits)
                c += b
                a, b, c = b, c, a
            state += block
        a, b, c = state
        for bits in 14, 11, 25, 16, 4, 14, 24:
            c ^= b
            c -= _rotated(b, bits)
            a, b, c = b, c, a
        hashes[chosen] = state[2]
    return hashes


def table_size(keys: Sequence[bytes]) -> int:
    return _FIRST_RECORD + sum(map(len, keys)) + (_RECORD.size + 1 + 2 * 8 + 4) * len(keys)


def pack_table(keys: Sequence[bytes]) -> bytes:
    """The chunk in which key k has id k."""
    ended = [key + b"\0" for key in keys]
    records = [_RECORD.pack(number, len(key)) + key for number, key in enumerate(ended)]
    places = np.cumsum([_FIRST_RECORD, *map(len, records)])
    hashes = _hashes(ended)
    sizes = 2 * np.bincount(hashes % _TABLES, minlength=_TABLES)
    firsts = np.cumsum(sizes) - sizes

    taken, slots = bytearray(2 * len(keys)), []
    bounds = list(zip(firsts.tolist(), sizes.tolist(), strict=True))
    for value in hashes.tolist():
        first, size = bounds[value % _TABLES]
        slot = (value >> 8) % size
        while taken[first + slot]:
            slot = (slot + 1) % size
        taken[first + slot] = 1
        slots.append(first + slot)
    tables = np.zeros((len(taken), 2), "<u4")
    tables[slots] = np.column_stack([hashes, places[:-1]])

    directory = np.column_stack([(places[-1] + 8 * firsts) * (sizes > 0), sizes]).astype("<u4")
    index_offset = places[-1] + tables.nbytes if keys else 0
    header = _HEADER.pack(b"CQDB", table_size(keys), 0, _BYTE_ORDER, len(keys), index_offset)
    index = places[:-1].astype("<u4")
    return b"".join([header, directory.tobytes(), *records, tables.tobytes(), index.tobytes()])


def unpack_table(data: bytes, start: int, count: int) -> list[bytes]:
    """The keys, by id, of the chunk at `start`. Damage raises ValueError or struct.error."""
    tag, size, _, order, listed, index_offset = _HEADER.unpack_from(data, start)
    if (tag, order, listed) != (b"CQDB", _BYTE_ORDER, count) or start + size > len(data):
        raise ValueError("a string table has a wrong header")
    chunk, keys, room = data[start : start + size], [], size
    for number, place in enumerate(np.frombuffer(chunk, "<u4", count, index_offset).tolist()):
        stated, length = _RECORD.unpack_from(chunk, place)
        key = chunk[place + _RECORD.size : place + _RECORD.size + length]
        room -= length  # records cannot overlap, so a small file cannot unpack to a vast one
        if stated != number or len(key) != length or room < 0 or not key.endswith(b"\0"):
            raise ValueError(f"string {number} is cut short or misplaced")
        keys.append(key[:-1])
    if len(set(keys)) < count:
        raise ValueError("a string table holds a name twice")
    return keys
