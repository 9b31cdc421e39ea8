"""Many small results that were slow to get, kept in one SQLite file of bounded size.

Keys and contents are plain bytes under a checksum, so a file supplies no code and no altered entry.
No fault of the file reaches the caller: an entry that cannot be read is one that is not there.
"""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from crfner.cache import cache_folder, warn_not_kept

MAX_BYTES = 4 * 10**9  # of each file; an encoder's vectors for about 2.5 million tokens
_WAIT_SECONDS = 30  # for another process to finish writing
# Times of use have a table to themselves, so that reading an entry does not write it again.
_TABLES = """
    CREATE TABLE IF NOT EXISTS {} (key BLOB PRIMARY KEY, crc INTEGER, content BLOB);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL);
    CREATE INDEX IF NOT EXISTS by_time ON uses (time);
"""
_SIZE = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_FAULTS = (sqlite3.Error, OSError, UnicodeDecodeError)  # SQLite quotes a damaged schema as it is
_NOT_DAMAGE = ("BUSY", "LOCKED", "FULL", "READONLY", "CANTOPEN", "IOERR", "PERM", "NOMEM")


@dataclass(frozen=True)
class Store:
    folder: str
    """Within the cache."""
    name: str
    """What it holds, in one word."""

    @property
    def path(self) -> Path:
        return cache_folder() / self.folder / f"{self.name}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, _WAIT_SECONDS)) as database, database:
                database.executescript(_TABLES.format(self.name))
                yield database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not any(kind in getattr(error, "sqlite_errorname", "") for kind in _NOT_DAMAGE):
                self.path.unlink(missing_ok=True)
            raise

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that are there, and whole."""
        found, query = {}, f"SELECT crc, CAST(content AS BLOB) FROM {self.name} WHERE key = ?"
        with suppress(*_FAULTS), self._transaction() as database:
            for key in keys:
                crc, content = database.execute(query, [key]).fetchone() or (None, None)
                if content is not None and zlib.crc32(key + content) == crc:
                    found[key] = content
            _mark_used(database, found)
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """The entries that have gone unused for longest make room. Their pages are used again."""
        if not entries:
            return
        rows = [(key, zlib.crc32(key + content), content) for key, content in entries.items()]
        try:
            with self._transaction() as database:
                database.executemany(f"REPLACE INTO {self.name} VALUES (?, ?, ?)", rows)
                _mark_used(database, entries)
                while database.execute(_SIZE).fetchone()[0] > MAX_BYTES and (
                    oldest := database.execute("SELECT key FROM uses ORDER BY time").fetchone()
                ):
                    database.execute(f"DELETE FROM {self.name} WHERE key = ?", oldest)
                    if not database.execute("DELETE FROM uses WHERE key = ?", oldest).rowcount:
                        raise sqlite3.DatabaseError("its index is damaged")
        except _FAULTS as error:
            warn_not_kept(f"the {self.folder}' {self.name}", error)


def _mark_used(database: sqlite3.Connection, keys: Iterable[bytes]) -> None:
    database.executemany("REPLACE INTO uses VALUES (?, ?)", [(key, time.time()) for key in keys])
