"""Results that are slow to compute, kept on disk under a hash of what they were computed from."""

import hashlib
import logging
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)

_SPARE_DISK_BYTES = 2 * 2**30  # left free for checkpoints
_CACHED_FROM_BYTES = 10 * 2**20  # a smaller file is read about as fast as its entry
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "qa_plugins")
    return Path(os.environ.get("QA_CACHE") or default).expanduser()


def digest(*parts: str | bytes) -> bytes:
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode("utf-8", "surrogatepass")
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.digest()[:16]


class Store:
    """A bounded table of bytes that several processes may share. What is damaged is made again.

    When full it keeps what it has. Epochs sweep the data in cycles, where evicting the oldest
    entry would throw out each one just before its next use.
    """

    def __init__(self, name: str, max_gigabytes: float) -> None:
        self._path = cache_folder() / f"{name}.sqlite"
        self._max_bytes = max_gigabytes * 2**30
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._warned = False

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        database.execute("PRAGMA synchronous = OFF")  # what a power cut damages is made again
        database.execute("CREATE TABLE IF NOT EXISTS checked (key BLOB PRIMARY KEY, crc, value)")
        return database

    def _attempt(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """No fault of a cache stops the work that it serves."""
        with self._lock:
            try:
                self._database = self._database or self._open()
                with self._database:
                    work(self._database)
            except (OSError, OverflowError, sqlite3.Error, UnicodeError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                self._database = None
                if code in _DAMAGE or isinstance(error, UnicodeError):
                    with suppress(OSError):
                        self._path.unlink()
                elif not self._warned:
                    logger.warning("Not caching in %s: %s", self._path, error)
                    self._warned = True

    def fetch(
        self, keys: Sequence[bytes], compute: Callable[[list[int]], Sequence[bytes]]
    ) -> list[bytes]:
        """The value of each key. `compute` gets the positions of the missing ones."""
        known: dict[bytes, bytes] = {}

        def read(database: sqlite3.Connection) -> None:
            for key in set(keys):
                query = "SELECT crc, value FROM checked WHERE key = ?"
                for crc, value in database.execute(query, (key,)):
                    if isinstance(value, bytes) and crc == _checksum(key, value):
                        known[key] = value

        def write(database: sqlite3.Connection) -> None:
            if self._has_room():
                rows = ((keys[i], _checksum(keys[i], known[keys[i]]), known[keys[i]]) for i in new)
                database.executemany("INSERT OR REPLACE INTO checked VALUES (?, ?, ?)", rows)

        self._attempt(read)
        missing = {key: position for position, key in enumerate(keys) if key not in known}
        if new := list(missing.values()):
            known |= zip(missing, compute(new), strict=True)
            self._attempt(write)
        return [known[key] for key in keys]

    def _has_room(self) -> bool:
        return (
            self._path.exists()
            and self._path.stat().st_size < self._max_bytes
            and shutil.disk_usage(self._path).free > _SPARE_DISK_BYTES
        )


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def from_file(path: Path, store: Store, compute: Callable[[], bytes], *settings: str) -> bytes:
    """`compute()`, remembered for as long as the file stays as it is, if the file is large."""
    if not path.exists() or (status := path.stat()).st_size < _CACHED_FROM_BYTES:
        return compute()
    key = digest(
        str((path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)), *settings
    )
    return store.fetch([key], lambda _: [compute()])[0]
