"""Results that are slow to compute, kept on disk under a hash of what they were computed from."""

import hashlib
import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)

_SPARE_DISK_BYTES = 2 * 2**30  # left free for checkpoints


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
    """A bounded table of bytes that several processes may share.

    When full it keeps what it has. Epochs sweep the data in cycles, where evicting the oldest
    entry would throw out each one just before its next use.
    """

    def __init__(self, name: str, max_gigabytes: float) -> None:
        self._path = cache_folder() / f"{name}.sqlite"
        self._max_bytes = max_gigabytes * 2**30
        self._lock = threading.Lock()
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = self._open(str(self._path))
        except (OSError, sqlite3.Error) as error:
            logger.warning("Not caching in %s: %s", self._path, error)
            self._database, self._max_bytes = self._open(":memory:"), 0

    @staticmethod
    def _open(location: str) -> sqlite3.Connection:
        database = sqlite3.connect(location, timeout=60, check_same_thread=False)
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)")
        return database

    def fetch(
        self, keys: Sequence[bytes], compute: Callable[[list[int]], Sequence[bytes]]
    ) -> list[bytes]:
        """The value of each key. `compute` gets the positions of the missing ones."""
        query = "SELECT key, value FROM entries WHERE key = ?"
        with self._lock:
            known = dict(row for key in set(keys) for row in self._database.execute(query, (key,)))
        missing = {key: position for position, key in enumerate(keys) if key not in known}
        if missing:
            fresh = dict(zip(missing, compute(list(missing.values())), strict=True))
            if self._has_room():
                with self._lock, suppress(sqlite3.Error, OverflowError), self._database as database:
                    database.executemany(
                        "INSERT OR IGNORE INTO entries VALUES (?, ?)", fresh.items()
                    )
            known |= fresh
        return [known[key] for key in keys]

    def _has_room(self) -> bool:
        return (
            self._path.exists()
            and self._path.stat().st_size < self._max_bytes
            and shutil.disk_usage(self._path).free > _SPARE_DISK_BYTES
        )
