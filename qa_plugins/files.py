"""Opening users' files, and replacing ours without ever leaving half of one."""

import bz2
import gzip
import io
import lzma
import os
import shutil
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


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or folder at. It becomes `target` only once it is whole."""
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
