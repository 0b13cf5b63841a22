"""Opening users' files."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

from qa_plugins.downloads import local_path
from qa_plugins.errors import InputError


def _open_zip(path: Path, mode: str) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{path} holds {', '.join(names)}. Unpack it and name one of them.")
    return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def open_bytes(location: str) -> Iterator[io.BufferedReader]:
    """Opens a path, a URL or `-` (standard input), and unpacks it by its suffix."""
    opener = _OPENERS.get(Path(location).suffix.lower(), open)
    try:
        source = (
            nullcontext(sys.stdin.buffer) if location == "-" else opener(local_path(location), "rb")
        )
        with source as stream:
            yield cast(io.BufferedReader, stream)  # all of them can peek
    except _DAMAGE as error:
        raise InputError(f"{location} is damaged or cut short: {error}") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"the model's {path.name} is not valid JSON: {error}") from error
