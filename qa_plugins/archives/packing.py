"""Writes a run folder as an archive, and reads its config without trusting it."""

import json
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qa_plugins.archives.layout import (
    ASSETS,
    FORMAT,
    FORMAT_VERSION,
    INITIAL_WEIGHTS,
    MANIFEST,
    WEIGHTS,
)
from qa_plugins.archives.unpacking import check_version
from qa_plugins.downloads import downloaded
from qa_plugins.errors import InputError
from qa_plugins.registry import is_ours
from qa_plugins.run_files import PROVENANCE
from qa_plugins.writing import replacing

MAX_CONFIG_BYTES = 16 * 2**20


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

    described = ("config.json", "meta.json", PROVENANCE, "vocabulary", ASSETS)
    with new_archive(target, folder, [*described, *extras]) as contents:
        save_tensors(weights, contents / WEIGHTS)


@contextmanager
def new_archive(target: Path, source: Path, patterns: Iterable[str]) -> Iterator[Path]:
    """Yields a folder to fill. The archive holds that, and what matches `patterns` in `source`."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        hidden = Path(member.name).name.startswith(".")
        return None if hidden else member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with replacing(target) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        yield (contents := Path(scratch))
        (contents / FORMAT).write_text(json.dumps({"format_version": FORMAT_VERSION}))
        own = sorted(
            contents.iterdir(), key=lambda path: (path.name not in (FORMAT, MANIFEST), path)
        )
        # Weights shrink by under a tenth, and inflating them would be most of the time to open.
        with tarfile.open(draft, "w:gz", compresslevel=0, dereference=True) as archive:
            for path in own:
                archive.add(path, path.name, filter=anonymous)
            for path in (path for pattern in patterns for path in source.glob(pattern)):
                archive.add(path, str(path.relative_to(source)), filter=anonymous)


def read_config(folder: Path, name: object) -> dict[str, Any]:
    """The stored config, as plain JSON: Jsonnet could read files and the environment."""
    path = folder / "config.json"
    if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{name} is not a model: it has no usable config.json")
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} has a config that is not plain JSON: {error}") from error
    check_version(folder, name)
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
