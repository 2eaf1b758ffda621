"""Finished embeddings, kept between runs. They are biometric data, so only their owner may read them."""

import os
import sqlite3
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import InputError

COMMIT_SECONDS = 1.0


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME", "")
    return Path(root if os.path.isabs(root) else Path.home() / ".cache", "fastfaceeval", "embeddings")


def cache_files() -> list[Path]:
    return sorted(cache_folder().glob("*.sqlite*"))


def clear_cache() -> int:
    """Deletes every cached embedding, and returns the bytes freed."""
    freed = 0
    for path in cache_files():
        freed += path.stat().st_size
        path.unlink()
    return freed


class Cache:
    """One database for each identity. A damaged one is started afresh; after any other fault `problem` says why."""

    def __init__(self, identity: str) -> None:
        self.problem: str | None = None
        self._path = cache_folder() / f"{identity[:32]}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._waiting: list[tuple[bytes, bytes, int]] = []
        self._committed = time.monotonic()
        self._repaired = False

    def _open(self) -> sqlite3.Connection:
        folder = self._path.parent
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid != os.getuid():
            raise InputError(f"{folder} belongs to another user")
        folder.chmod(0o700)
        # Not opened if it exists: closing any descriptor would drop the locks of other threads.
        if not self._path.exists():
            self._path.touch(0o600)
        database = self._database = sqlite3.connect(self._path, timeout=60)
        database.execute("PRAGMA synchronous = OFF")  # a power cut may damage it, which is repaired
        database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)")
        return database

    def _attempt(self, work: Callable[[sqlite3.Connection], Any]) -> Any:
        try:
            try:
                return work(self._database or self._open())
            except sqlite3.DatabaseError as error:
                # Locks and full disks are operational errors, and no reason to discard anything.
                if self._repaired or (isinstance(error, sqlite3.OperationalError) and "no such" not in str(error)):
                    raise
                self._disconnect()
                self._repaired = True
                self._path.unlink(missing_ok=True)
                return work(self._open())
        except (sqlite3.Error, OSError, InputError) as error:
            self.problem = f"The cache in {self._path.parent} could not be used, so some work was not kept: {error}"
            return None

    def find(self, keys: list[bytes]) -> dict[bytes, bytes]:
        if self.problem and not self._database:
            return {}
        query = f"SELECT key, value, checksum FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        rows = self._attempt(lambda database: database.execute(query, keys).fetchall()) or []
        return {
            key: value
            for key, value, checksum in rows
            if key in keys and isinstance(value, bytes) and zlib.crc32(key + value) == checksum
        }

    def keep(self, key: bytes, value: bytes) -> None:
        if self.problem is None:
            self._waiting.append((key, value, zlib.crc32(key + value)))
            if time.monotonic() - self._committed > COMMIT_SECONDS:
                self._commit()

    def _commit(self) -> None:
        def write(database: sqlite3.Connection) -> None:
            with database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", self._waiting)

        self._attempt(write)
        self._waiting, self._committed = [], time.monotonic()

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def close(self) -> None:
        if self._waiting:
            self._commit()
        self._disconnect()
