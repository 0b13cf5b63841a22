"""The files of a run folder, and the ones that modules add so that an archive stands alone."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from qa_plugins.errors import InputError
from qa_plugins.writing import replacing

FORMAT_VERSION = 3
FORMAT = "qa_format.json"
ASSETS = "assets"  # tokenizers, network shapes and pipelines
INITIAL_WEIGHTS = "initial.th"  # every tensor before the first step; written once
BEST_WEIGHTS = "best.th"  # the tensors that training changes
ARCHIVE = "model.tar.gz"
WEIGHTS = "weights.th"  # an archive's, unless it is an export
# An export has these three. Its graph holds no weights, so torch and ONNX Runtime share one copy.
GRAPH, GRAPH_WEIGHTS, MANIFEST = "network.onnx", "weights.safetensors", "export.json"


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="qa_plugins-")


def asset_path(folder: str | Path, name: str) -> Path:
    path = Path(folder, ASSETS, name)
    if not path.resolve().is_relative_to(Path(folder, ASSETS).resolve()):
        raise InputError(f"'{name}' cannot be the name of an asset")
    return path


def asset(serialization_dir: str | None, name: str, create: Callable[[Path], object]) -> Path:
    """The path of an asset in this run or archive. A new run calls `create` to write it."""
    path = asset_path(serialization_dir or tempfile.mkdtemp(dir=_scratch().name), name)
    if not path.exists():
        if weights_are_stored(serialization_dir):
            raise InputError(f"the archive lacks {ASSETS}/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        # Another worker may get there first, and its copy is as good.
        with suppress(FileExistsError), replacing(path) as draft:
            create(draft)
            if path.exists():
                raise FileExistsError(path)
    return path


def weights_are_stored(serialization_dir: str | None) -> bool:
    """Whether the folder's own weights will follow, in place of any pretrained ones."""
    names = (INITIAL_WEIGHTS, WEIGHTS, GRAPH_WEIGHTS)
    return serialization_dir is not None and any(Path(serialization_dir, n).exists() for n in names)
