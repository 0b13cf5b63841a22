"""Finds the files under some paths, and tells whether one has changed."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from qa_plugins.documents.extraction import UNKNOWN, is_document
from qa_plugins.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
MARKER = "qa-index.json"
_NOT_THE_USERS = ("__MACOSX", "__pycache__", "node_modules")


class Found(NamedTuple):
    source: str  # as the user would write it
    name: str  # from the path that was given, downwards


class Skipped(NamedTuple):
    """A file that could not be read, or not all of it."""

    source: str
    cause: str


def existing(paths: Iterable[Paths]) -> list[str]:
    flat = [[each] if isinstance(each, str | os.PathLike) else each for each in paths]
    names = [os.path.expanduser(path) for group in flat for path in group]
    if not names:
        raise InputError("name a file, a folder or an index")
    for name in names:
        if not os.path.exists(name):
            advice = ". Addresses are not fetched: save the page first" * ("://" in name)
            raise InputError(f"there is no file or folder {name!r:.300}{advice}")
    return names


def is_index(path: str) -> bool:
    return os.path.isfile(os.path.join(path, MARKER))


def walk(paths: Iterable[str]) -> Iterator[Found | Skipped]:
    """In order of name, each once. A link in a folder is followed only if it stays under a path."""
    paths = list(paths)
    roots = [Path(path).resolve() for path in paths]
    seen = set()
    for root in paths:
        for path in _under(root) if os.path.isdir(root) else [root]:
            if isinstance(path, Skipped):
                yield path
                continue
            try:
                status = os.stat(path)
            except OSError as error:
                yield Skipped(path, cause_of(error))
                continue
            if path != root and os.path.islink(path):
                real = Path(path).resolve()
                if not any(map(real.is_relative_to, roots)):
                    yield Skipped(path, "it is a link to somewhere else. Give it as a path too")
                    continue
            if stat.S_ISDIR(status.st_mode):
                continue  # a link to a folder that is walked anyway
            if not stat.S_ISREG(status.st_mode):
                yield Skipped(path, "it is not a regular file")
            elif path != root and not is_document(path):
                yield Skipped(path, UNKNOWN)
            elif (identity := (status.st_dev, status.st_ino or path)) not in seen:
                seen.add(identity)
                yield Found(path, os.path.relpath(path, root) if path != root else Path(path).name)


def _under(root: str) -> Iterator[str | Skipped]:
    errors: list[OSError] = []
    links: list[str] = []  # last, so that a file goes by its own name
    for folder, folders, files in os.walk(root, onerror=errors.append):
        paths = {
            name: os.path.join(folder, name).removeprefix("./")
            for name in sorted(folders + files)
            if not name.startswith((".", "~$")) and name not in _NOT_THE_USERS
        }
        links += filter(os.path.islink, paths.values())
        folders[:] = [
            name for name in sorted(folders) if name in paths and not is_index(paths[name])
        ]
        plain = (paths[name] for name in sorted(files) if name in paths)
        yield from (path for path in plain if not os.path.islink(path))
    yield from links
    yield from (Skipped(error.filename, cause_of(error)) for error in errors)


def cause_of(error: Exception) -> str:
    return (error.strerror or "").lower() if isinstance(error, OSError) else str(error)


class Version(NamedTuple):
    """What a file held when it was read."""

    stamp: str = ""
    digest: str = ""

    @classmethod
    def of(cls, path: str, stamp: str) -> "Version":
        """`stamp` is from before it was read. If it changed meanwhile, it matches nothing."""
        digest = _digest(path, stamp)
        return cls(stamp, digest) if stamp_of(path) == stamp else cls()

    def confirmed(self, path: str) -> "Version | None":
        """With today's stamp, or None if the file has changed. A touch or a copy is no change."""
        with suppress(OSError):
            stamp = stamp_of(path)
            same_size = stamp.split()[:1] == self.stamp.split()[:1] and os.path.isfile(path)
            if stamp == self.stamp or same_size and _digest(path, stamp) == self.digest:
                return self._replace(stamp=stamp)
        return None


def stamp_of(path: str) -> str:
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@lru_cache(maxsize=4096)
def _digest(path: str, stamp: str) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
