"""Records what a run was made from and with, and refuses to recover it from anything else."""

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from qa_plugins.archives.layout import BEST_WEIGHTS, INITIAL_WEIGHTS
from qa_plugins.archives.packing import settings, uses_plugin
from qa_plugins.archives.unpacking import find_archive
from qa_plugins.cache import Store, from_file
from qa_plugins.data.hub_files import hub_revision
from qa_plugins.data.pretrained import hub_revisions
from qa_plugins.data.vectors import NONE, vectors_file
from qa_plugins.device import compute_dtype
from qa_plugins.downloads import is_url, local_path
from qa_plugins.errors import InputError
from qa_plugins.registry import is_ours
from qa_plugins.run_files import PROVENANCE, is_run
from qa_plugins.training.stock import seeds
from qa_plugins.writing import replacing

_PACKAGES = ("qa_plugins", "allennlp", "torch", "transformers", "spacy")


def _sha256(path: Path) -> str | None:
    """Of a folder, the hash of its files' hashes. A pipe cannot be read twice, and has none."""
    if path.is_dir():
        files = sorted(each for each in path.rglob("[!.]*") if each.is_file())
        return hashlib.sha256(" ".join(str(_sha256(each)) for each in files).encode()).hexdigest()
    if not path.is_file():
        return None

    def compute() -> bytes:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()

    return from_file(path, Store("hashes", max_gigabytes=0.1), compute).hex()


def _named(config: dict[str, Any], *endings: str) -> Iterator[str]:
    for key, value in settings(config):
        if key.endswith(endings):
            yield from (each for _, each in settings([value]) if isinstance(each, str))


def _model_identity(name: str) -> str | None:
    """A hub model's commit, or any other's hash."""
    bare = name.removeprefix("hf://")
    if name.startswith("hf://") and not Path(bare).exists():
        return hub_revision(bare)
    path = find_archive(bare)
    return _sha256(next(path.glob("model.tar.gz"), path / BEST_WEIGHTS) if is_run(path) else path)


def _inputs(config: dict[str, Any]) -> dict[str, Any]:
    data = (
        name for name in _named(config, "path") if is_url(name) or Path(name).expanduser().exists()
    )
    return {
        "data": {name: _sha256(local_path(name)) for name in data},
        "teachers": {name: _model_identity(name) for name in _named(config, "teacher")}
        | {name: _model_identity(f"hf://{name}") for name in _named(config, "cross_encoder")},
    }


def _start(models: Iterable[str]) -> dict[str, Any]:
    return {"started_from": {name: _model_identity(name) for name in models}}


def _read(folder: Path) -> dict[str, Any]:
    path = folder / PROVENANCE
    return json.loads(path.read_bytes()) if path.exists() else {}


def _write(folder: Path, record: dict[str, Any]) -> None:
    with replacing(folder / PROVENANCE) as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n")


def _refuse_changes(folder: Path, inputs: dict[str, Any]) -> None:
    record = _read(folder)
    changed = [
        name
        for kind in record.keys() & inputs.keys()
        for name, now in inputs[kind].items()
        if now is not None and record[kind].get(name, "") not in (now, None)
    ]
    if changed:
        raise InputError(
            f"{' and '.join(changed)} changed since the run in {folder} began, so it cannot be "
            "recovered. Put the earlier version back, or start again."
        )


def refuse_other_inputs(folder: Path, config: dict[str, Any], models: Iterable[str] = ()) -> None:
    """`models` are those that the run starts from, which its config does not name."""
    _refuse_changes(folder, _inputs(config) | _start(models))


def record_start(folder: Path, models: Iterable[str]) -> None:
    _write(folder, _start(models))


def _vector_sources(config: dict[str, Any]) -> set[str]:
    """Of our own embedders and vocabulary. Stock ones name theirs in other ways."""
    ours = (
        each for _, each in settings(config) if isinstance(each, dict) and is_ours(each.get("type"))
    )
    return {each.get("pretrained_file", NONE) for each in ours} - {NONE}


def _versions() -> Iterator[tuple[str, str]]:
    yield "python", platform.python_version()
    for name in _PACKAGES:
        try:
            yield name, version(name)
        except PackageNotFoundError:
            continue


def record_run(folder: Path, trainer: Any) -> None:
    """Before the first step. A recovery adds only its own device, if that is another."""
    path = folder / "config.json"
    if not path.exists() or not uses_plugin(config := json.loads(path.read_bytes())):
        return
    inputs, record, device = _inputs(config), _read(folder), trainer.cuda_device
    _refuse_changes(folder, inputs)
    if not trainer._primary:
        return
    machine = {
        "versions": dict(_versions()),
        "device": torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"cpu ({torch.backends.cpu.get_cpu_capability()})",
        "precision": "bf16" if compute_dtype(device) == torch.bfloat16 else "fp32",
        "workers": trainer._world_size,
        "threads": torch.get_num_threads(),
    }
    if "data" not in record:
        # A run that starts from stored weights has not read the sources that its config names.
        sources = () if (folder / INITIAL_WEIGHTS).exists() else _vector_sources(config)
        record |= (
            machine
            | inputs
            | {
                "hub_revisions": hub_revisions(folder),
                "seeds": seeds(config),
                "vectors": {name: _sha256(vectors_file(name)) for name in sources},
            }
        )
    elif not machine.items() <= record.get("recovered_with", [record])[-1].items():
        record.setdefault("recovered_with", []).append(machine)
    _write(folder, record)
