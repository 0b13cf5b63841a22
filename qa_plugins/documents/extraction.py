"""A file's prose, whatever its format."""

import gzip
import io
import zlib
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePath
from typing import BinaryIO, NamedTuple

from qa_plugins.documents.blocks import Block
from qa_plugins.errors import MAX_CONTEXT_CHARACTERS, InputError

FORMATS = {
    **dict.fromkeys((".txt", ".text", ".rst", ".adoc", ".org"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
    ".docx": "word",
}
SUFFIXES = tuple(FORMATS)
MAX_MEGABYTES = {"text": 1000, "markdown": 50, "html": 50, "pdf": 500, "word": 500}
MAX_GZIP_MEGABYTES = 100
UNKNOWN = "it is not text, Markdown, HTML, PDF or Word (.docx)"
# What a file starts with counts for more than its name.
_SIGNATURES = {b"%PDF-": "pdf", b"{\\rtf": None, b"%!PS": None, b"\x89PNG": None, b"\xff\xd8": None}
_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x7fELF")


class Piece(NamedTuple):
    text: str
    page: int | None


def suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def is_document(name: str) -> bool:
    """By its name alone. README, LICENSE and README.Debian are."""
    return suffix(name) in ("", *FORMATS) or PurePath(name).name.startswith(("README.", "NEWS."))


def read_blocks(name: str, stream: BinaryIO) -> Iterator[Block]:
    """An unknown suffix is tried as text. An InputError gives the cause, without the name."""
    if name.lower().endswith(".gz"):
        stream = _unpacked(stream)
    start, kind = stream.read(8), FORMATS.get(suffix(name), "text")
    found = next((found for mark, found in _SIGNATURES.items() if start.startswith(mark)), kind)
    if found is None or found == "text" and start.startswith(_CONTAINERS):
        raise InputError(UNKNOWN)
    if not start:
        raise InputError("it is empty")
    if stream.seek(0, io.SEEK_END) > MAX_MEGABYTES[found] * 10**6:
        raise InputError(f"it is over {MAX_MEGABYTES[found]:,} MB, the limit for its format")
    stream.seek(0)
    filled = pictures = False
    for block in import_module(f"qa_plugins.documents.formats.{found}").blocks(stream):
        filled, pictures = filled or bool(block.text), pictures or not block.text
        yield block
    if not filled:
        scanned = "it is scanned: its pages are pictures, with no text. Run OCR on it first"
        raise InputError(scanned if pictures else "it holds no text")


def _unpacked(stream: BinaryIO) -> BinaryIO:
    try:
        data = gzip.GzipFile(fileobj=stream).read(MAX_GZIP_MEGABYTES * 10**6 + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("it is damaged, or cut short") from None
    if len(data) > MAX_GZIP_MEGABYTES * 10**6:
        raise InputError(f"it unpacks to over {MAX_GZIP_MEGABYTES} MB, which is the limit")
    return io.BytesIO(data)


def extract(name: str, data: bytes) -> list[Piece]:
    """A file's prose, a piece for each page. Joined with nothing between, they are the whole."""
    pages: list[tuple[list[str], int | None]] = []
    length = 0
    try:
        for block in read_blocks(name, io.BytesIO(data)):
            if block.text and not block.link:
                if pages:
                    pages[-1][0].append(" " if block.continues else "\n\n")
                if not pages or pages[-1][1] != block.page:
                    pages.append(([], block.page))
                pages[-1][0].append(block.text)
                if (length := length + len(block.text)) > MAX_CONTEXT_CHARACTERS:
                    raise InputError(f"it has over {MAX_CONTEXT_CHARACTERS:,} characters")
    except InputError as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    return [Piece("".join(parts), page) for parts, page in pages]
