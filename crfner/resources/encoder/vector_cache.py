"""The vectors of sentences that were encoded before, kept in one SQLite file of bounded size."""

import hashlib
import json
import sqlite3
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import numpy as np

from crfner.datasets import cache_folder
from crfner.errors import CrfnerWarning
from crfner.resources.encoder.encoder import Encoder, Spelling

MAX_BYTES = 4 * 10**9  # about 2.5 million tokens
_WAIT_SECONDS = 30  # for another process to finish writing
# Times of use have a table to themselves, so that reading an entry does not write it again.
_TABLES = """
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, crc INTEGER, content BLOB);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL);
    CREATE INDEX IF NOT EXISTS by_time ON uses (time);
    PRAGMA synchronous = OFF;
"""


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "encoders" / "vectors.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, _WAIT_SECONDS)) as database, database:
            database.executescript(_TABLES)
            yield database
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # damaged, and not just locked or full
            path.unlink(missing_ok=True)
        raise


def _read(database: sqlite3.Connection, key: bytes, dim: int) -> np.ndarray | None:
    row = database.execute("SELECT crc, content FROM vectors WHERE key = ?", [key]).fetchone()
    if row is None or not isinstance(row[1], bytes) or zlib.crc32(key + row[1]) != row[0]:
        return None
    return np.frombuffer(row[1], "<f2").reshape(-1, dim)


def _write(database: sqlite3.Connection, key: bytes, vectors: np.ndarray) -> None:
    content = vectors.astype("<f2").tobytes()
    row = key, zlib.crc32(key + content), content
    database.execute("REPLACE INTO vectors VALUES (?, ?, ?)", row)


def _trim(database: sqlite3.Connection) -> None:
    """Drop the entries that have gone unused for longest. Their pages are used again."""
    size = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    while database.execute(size).fetchone()[0] > MAX_BYTES:
        oldest = database.execute("SELECT key FROM uses ORDER BY time LIMIT 1").fetchone()
        if oldest is None:
            return
        database.execute("DELETE FROM vectors WHERE key = ?", oldest)
        database.execute("DELETE FROM uses WHERE key = ?", oldest)


def encode_once(encoder: Encoder, sentences: Sequence[Spelling]) -> list[np.ndarray]:
    """As `encoder.encode`, which is asked only for what the cache lacks or holds damaged."""
    keys = [hashlib.sha256(json.dumps([encoder.checksum, s]).encode()).digest() for s in sentences]
    found: dict[bytes, np.ndarray] = {}
    with suppress(sqlite3.Error, OSError), _transaction() as database:
        stored = {key: _read(database, key, encoder.network.dim) for key in keys}
        found = {key: vectors for key, vectors in stored.items() if vectors is not None}
    missing = {key: s for key, s in zip(keys, sentences, strict=True) if key not in found}
    found.update(zip(missing, encoder.encode(list(missing.values())), strict=True))
    try:
        with _transaction() as database:
            for key in missing:
                _write(database, key, found[key])
            database.executemany(
                "REPLACE INTO uses VALUES (?, ?)", [(k, time.time()) for k in keys]
            )
            _trim(database)
    except (sqlite3.Error, OSError) as error:
        if missing:
            message = f"the cache cannot keep the encoder's vectors for next time: {error}"
            warnings.warn(message, CrfnerWarning, stacklevel=2)
    return [found[key] for key in keys]
