"""Opening users' files."""

import bz2
import errno
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from qa_plugins.downloads import local_path
from qa_plugins.errors import MAX_ROW_CHARACTERS, InputError

# Known by their first bytes, since a URL or a pipe has no suffix to go by.
_PACKED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&": bz2, rb"\xfd7zXZ": lzma}
_DAMAGE = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def open_bytes(location: str) -> Iterator[io.BufferedReader]:
    """Opens a path, a URL or `-` (standard input), and unpacks it if it is compressed."""
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer
            if location != "-":
                stream = stack.enter_context(local_path(location).open("rb"))
            start = stream.peek(8)
            if start.startswith(b"PK\x03\x04"):
                stream = stack.enter_context(_unzipped(seekable(stream, location), location))
            for signature, module in _PACKED.items():
                if re.match(signature, start):
                    stream = stack.enter_context(module.open(stream))
            yield stream  # all of them can peek
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # the system's own, such as a lack of permission
        raise InputError(f"{location} is damaged or cut short: {error}") from error


def seekable(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    """For formats that are read from their end. A pipe or an unpacked file is held in memory."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return stream
    content = stream.read(MAX_ROW_CHARACTERS + 1)
    if len(content) > MAX_ROW_CHARACTERS:
        raise InputError(f"{name} is over {MAX_ROW_CHARACTERS:,} bytes. Save it as a plain file.")
    return io.BufferedReader(io.BytesIO(content))


def _unzipped(stream: io.BufferedReader, name: str) -> Any:
    archive = zipfile.ZipFile(stream)
    names = [each for each in archive.namelist() if not re.search("^__MACOSX|/$|.DS_Store$", each)]
    if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook is a zip file too
        stream.seek(0)
        return stream
    if len(names) != 1:
        raise InputError(f"{name} holds {', '.join(names[:10])}. Unpack it and name one of them.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{name} cannot be unpacked here. Unpack it and name the file.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"the model's {path.name} is not valid JSON: {error}") from error
