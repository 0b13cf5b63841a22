"""Finds an archive, and unpacks it without trusting it."""

import gzip
import json
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from qa_plugins.archives.layout import ARCHIVE, BEST_WEIGHTS, FORMAT, FORMAT_VERSION, MANIFEST
from qa_plugins.downloads import is_url, local_path
from qa_plugins.errors import InputError, require

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_MEMBERS = 10_000
HUB_PREFIX = "hf://"
_MAX_PADDING_BYTES = 2**24  # after the last member; tar itself writes up to 10 KB
_BUILTIN = Path(__file__).parent.parent / "builtin"


def is_hugging_face(name: str) -> bool:
    """Whether a MODEL is in transformers' layout rather than ours."""
    if name.startswith(HUB_PREFIX):
        return not name.endswith(".tar.gz")  # AllenNLP's own archives can lie on the hub too
    config = Path(name, "config.json").expanduser()
    return (
        config.is_file()
        and not config.with_name("vocabulary").exists()
        and b'"model_type"' in config.read_bytes()
    )


def find_archive(location: object) -> Path:
    name = str(location)
    if name.startswith("builtin:"):
        shipped = {f"builtin:{p.name.partition('.')[0]}": p for p in _BUILTIN.glob("*.tar.gz")}
        if name not in shipped:
            raise InputError(f"there is no {name}. The package ships: {', '.join(shipped)}")
        return shipped[name]
    if "://" in name and not is_url(name):  # s3://, gs:// and the rest of cached_path's schemes
        require("cached_path")
        from cached_path import cached_path

        return cached_path(name)
    path = local_path(name)
    archived = path.is_dir() and not (path / BEST_WEIGHTS).exists() and (path / ARCHIVE).exists()
    return path / ARCHIVE if archived else path


def is_export(path: Path) -> bool:
    """An export's manifest is among its first members, so this is quick at any size."""
    if path.is_dir():
        return (path / MANIFEST).exists()
    with _readable(path), tarfile.open(path, "r:gz") as archive:
        return any(member.name == MANIFEST for member in islice(archive, 2))


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a usable model archive: {error}") from error


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder with the archive's files, for as long as the context lasts."""
    if path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="qa_plugins-", ignore_cleanup_errors=True) as folder:
        with _readable(path), gzip.open(path) as stream:
            with tarfile.TarFile(fileobj=stream, copybufsize=2**20) as archive:
                archive.extractall(folder, _checked(archive, path), filter="data")
            # gzip compares its checksum only at the end, which tar stops short of.
            if len(stream.read(_MAX_PADDING_BYTES)) == _MAX_PADDING_BYTES:
                raise tarfile.ReadError("it goes on after its last file")
        yield Path(folder)


def _checked(archive: tarfile.TarFile, path: Path) -> Iterator[tarfile.TarInfo]:
    size = 0
    for count, member in enumerate(archive, start=1):
        size += member.size
        if not (member.isfile() or member.isdir()):
            raise InputError(f"{path} holds {member.name}, which is not a plain file or folder")
        if size > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
            limits = f"{MAX_UNPACKED_BYTES // 2**30} GB or {MAX_MEMBERS:,} files"
            raise InputError(f"{path} unpacks to more than {limits}")
        yield member


def check_version(folder: Path, name: object) -> None:
    try:
        stored = json.loads((folder / FORMAT).read_bytes()) if (folder / FORMAT).exists() else {}
        version = int(stored.get("format_version", FORMAT_VERSION))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} has a {FORMAT} that is not plain JSON: {error}") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this qa_plugins reads up to "
            f"{FORMAT_VERSION}. Upgrade qa_plugins."
        )
