"""Finished embeddings, kept between runs. They are biometric data, so only their owner may read them."""

import logging
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError

COMMIT_SECONDS = 1.0
USUAL_LIMITS = {"FASTFACEEVAL_CACHE_MB": 8000, "FASTFACEEVAL_CACHE_DAYS": 30}
_DAY_SECONDS = 86_400
_announced: set[Path] = set()


def cache_limits() -> tuple[int, int]:
    """Returns the most megabytes that the cache may take, and the most days that it keeps an embedding."""
    limits = []
    for name, usual in USUAL_LIMITS.items():
        value = os.environ.get(name) or str(usual)
        if not (value.isascii() and value.isdecimal() and len(value) < 10):
            raise InputError(f"{name} must be a whole number, not {value!r}")
        limits.append(int(value))
    return limits[0], limits[1]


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


def cache_bytes() -> int:
    total = 0
    for path in cache_files():
        with suppress(FileNotFoundError):  # another run may be trimming too
            total += path.stat().st_size
    return total


def trim_cache(room: int = 0, spared: Path | None = None) -> bool:
    """Deletes what is too old, and then the oldest databases but `spared`. Returns whether `room` more bytes fit."""
    megabytes, days = cache_limits()
    newest = {path: _expire(path, time.time() - days * _DAY_SECONDS) for path in cache_folder().glob("*.sqlite")}
    for path in sorted(newest, key=newest.__getitem__):
        if path != spared and (newest[path] == 0 or cache_bytes() + room > megabytes * 10**6):
            path.unlink(missing_ok=True)
    return cache_bytes() + room <= megabytes * 10**6


def _expire(path: Path, oldest: float) -> float:
    """Deletes a database's entries from before that time, and returns when its last was written, or 0 for none."""
    try:
        changed = path.stat().st_mtime
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=1, uri=True)) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            if changed < oldest:
                database.execute("DELETE FROM entries")
            elif database.execute("SELECT 1 FROM entries WHERE written < ? LIMIT 1", [oldest]).fetchone():
                database.execute("DELETE FROM entries WHERE written < ?", [oldest])
            last = database.execute("SELECT max(written) FROM entries").fetchone()[0]
    except OSError:
        return 0
    except sqlite3.Error as error:  # a database of 0.1.0 has no dates, and its keys are out of use
        return changed if "locked" in str(error) or "no such table" in str(error) else 0
    # An empty one may be that of a run that has just begun.
    return last or (changed if changed > max(oldest, time.time() - _DAY_SECONDS) else 0)


class Cache:
    """One database for each identity. A damaged one is started afresh; after any other fault `problem` says why.

    One thread may find entries while another keeps them.
    """

    def __init__(self, identity: str) -> None:
        self.problem: str | None = None
        self._path = cache_folder() / f"{identity[:32]}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._waiting: list[tuple[bytes, float, int, bytes]] = []
        self._committed = time.monotonic()
        self._repaired = False
        self._lock = threading.Lock()
        self._megabytes, self._days = cache_limits()

    def _open(self) -> sqlite3.Connection:
        folder = self._path.parent
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid != os.getuid():
            raise InputError(f"{folder} belongs to another user")
        folder.chmod(0o700)
        trim_cache(spared=self._path)
        # Not opened if it exists: closing any descriptor would drop the locks of other threads.
        if not self._path.exists():
            self._path.touch(0o600)
        database = self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        database.execute("PRAGMA synchronous = OFF")  # a power cut may damage it, which is repaired
        database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks as entries expire
        database.execute(
            "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, written REAL, checksum INTEGER, value BLOB)"
        )
        database.execute("CREATE INDEX IF NOT EXISTS by_age ON entries (written)")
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
            lost = f"The cache in {self._path.parent} could not be used, so some work was not kept: {error}"
            self.problem = self.problem or lost
            return None

    def find(self, keys: list[bytes]) -> dict[bytes, bytes]:
        if self.problem and not self._database:
            return {}
        query = f"SELECT key, value, checksum FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        with self._lock:
            rows = self._attempt(lambda database: database.execute(query, keys).fetchall()) or []
        return {
            key: value
            for key, value, checksum in rows
            if key in keys and isinstance(value, bytes) and zlib.crc32(key + value) == checksum
        }

    def keep(self, key: bytes, value: bytes) -> None:
        if self.problem is None:
            self._waiting.append((key, time.time(), zlib.crc32(key + value), value))
            if time.monotonic() - self._committed > COMMIT_SECONDS:
                self._commit()

    def _commit(self) -> None:
        def write(database: sqlite3.Connection) -> None:
            room = sum(2 * len(value) + 100 for *_, value in self._waiting)  # pages are not filled to the brim
            if cache_bytes() + room > self._megabytes * 10**6 and not trim_cache(room, self._path):
                raise InputError(f"it is at its limit of {self._megabytes:,} MB (FASTFACEEVAL_CACHE_MB)")
            self._announce()
            with database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", self._waiting)

        with self._lock:
            self._attempt(write)
        self._waiting = []
        self._committed = time.monotonic()

    def _announce(self) -> None:
        if self._path.parent not in _announced:
            _announced.add(self._path.parent)
            logging.getLogger("fastfaceeval").warning(
                "Keeping face embeddings in the cache %s, for up to %d days. Turn that off with --no-cache, or in "
                "Python with Recogniser(cache=False); `fastfaceeval cache --clear` deletes them.",
                self._path.parent,
                self._days,
            )

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def close(self) -> None:
        if self._waiting:
            self._commit()
        self._disconnect()
