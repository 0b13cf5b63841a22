"""Writes a run folder as an archive, and unpacks one without trusting it."""

import io
import json
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_plugins.archives.layout import (
    ASSETS,
    FORMAT,
    FORMAT_VERSION,
    INITIAL_WEIGHTS,
)
from qa_plugins.compat.registry import is_ours
from qa_plugins.downloads import downloaded
from qa_plugins.errors import InputError
from qa_plugins.writing import replacing

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_MEMBERS = 10_000
MAX_CONFIG_BYTES = 16 * 2**20
WEIGHTS = "weights.th"


def whole_weights(weights_file: Path, folder: Path) -> dict[str, Any]:
    """A weights file, completed with the frozen tensors that its run stores only once."""
    from qa_plugins.archives.quantization import dequantized
    from qa_plugins.archives.tensors import load_tensors

    initial = folder / INITIAL_WEIGHTS
    return (load_tensors(initial) if initial.exists() else {}) | dequantized(
        load_tensors(weights_file)
    )


def pack(folder: Path, weights: dict[str, Any], target: Path, extras: Iterable[str] = ()) -> None:
    from qa_plugins.archives.tensors import save_tensors

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        hidden = Path(member.name).name.startswith(".")
        return None if hidden else member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    version = json.dumps({"format_version": FORMAT_VERSION}).encode()
    version_member = tarfile.TarInfo(FORMAT)
    version_member.size = len(version)
    # Weights shrink by under a tenth, and inflating them would be most of the time to open.
    with (
        replacing(target) as draft,
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch,
        tarfile.open(draft, "w:gz", compresslevel=0, dereference=True) as archive,
    ):
        archive.addfile(version_member, io.BytesIO(version))
        for pattern in ("config.json", "meta.json", "vocabulary", ASSETS, *extras):
            for path in folder.glob(pattern):
                archive.add(path, str(path.relative_to(folder)), filter=anonymous)
        save_tensors(weights, Path(scratch, WEIGHTS))
        archive.add(Path(scratch, WEIGHTS), WEIGHTS, filter=anonymous)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder with the archive's files, for as long as the context lasts."""
    if path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="qa_plugins-") as folder:
        try:
            with tarfile.open(path, "r:gz", copybufsize=2**20) as archive:  # type: ignore[call-overload]
                archive.extractall(folder, _checked(archive, path), filter="data")
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is not a usable model archive: {error}") from error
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


def read_config(folder: Path, name: object) -> dict[str, Any]:
    """The stored config, as plain JSON: Jsonnet could read files and the environment."""
    path = folder / "config.json"
    if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{name} is not a model: it has no usable config.json")
    try:
        config = json.loads(path.read_bytes())
        stored = json.loads((folder / FORMAT).read_bytes()) if (folder / FORMAT).exists() else {}
        version = int(stored.get("format_version", FORMAT_VERSION))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} has a config that is not plain JSON: {error}") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this qa_plugins reads up to "
            f"{FORMAT_VERSION}. Upgrade qa_plugins."
        )
    if not isinstance(config, dict) or "model" not in config:
        raise InputError(f"{name} is not an AllenNLP model: its config has no 'model'")
    if any(key == "trust_remote_code" and value for key, value in settings(config)):
        raise InputError(f"{name} asks to run remote code (trust_remote_code)")
    if uses_plugin(config):
        opened = settings(
            [config.get(key) for key in ("model", "dataset_reader", "validation_dataset_reader")]
        )
        for key, value in opened:  # AllenNLP drops `pretrained_file` when it opens an archive
            remote = key != "pretrained_file" and isinstance(value, str) and "://" in value
            if remote and not downloaded(value):
                raise InputError(
                    f"{name} asks to fetch {value}. If you want that, run: allennlp cached-path URL"
                )
    return config


def settings(config: Any) -> Iterator[tuple[str, Any]]:
    """Every key and value in a config, at any depth."""
    if isinstance(config, dict | list):
        for key, value in config.items() if isinstance(config, dict) else enumerate(config):
            yield str(key), value
            yield from settings(value)


def uses_plugin(config: Any) -> bool:
    return any(is_ours(value) for _, value in settings(config))
