"""Puts this package's checks and format behind AllenNLP's `load_archive` and `archive_model`."""

import functools
import json
from pathlib import Path
from typing import Any

from qa_plugins.archives.layout import (
    ARCHIVE,
    BEST_WEIGHTS,
    GRAPH_WEIGHTS,
    WEIGHTS,
    weights_are_stored,
)
from qa_plugins.archives.packing import pack, read_config, uses_plugin, whole_weights
from qa_plugins.archives.unpacking import find_archive, unpacked
from qa_plugins.errors import InputError
from qa_plugins.registry import opening_archive


def patch_archival(module: Any) -> None:
    stock_load, stock_archive = module.load_archive, module.archive_model

    @functools.wraps(stock_load)
    def load_archive(
        archive_file: Any, cuda_device: int = -1, overrides: Any = "", weights_file: Any = None
    ) -> Any:
        # The checks hold for every archive, since a hostile one would not claim to be ours.
        with unpacked(path := find_archive(archive_file)) as folder:
            read_config(folder, archive_file)
            if not (path.is_dir() or weights_file or weights_are_stored(str(folder))):
                raise InputError(f"{archive_file} is not a model: it has no {WEIGHTS}")
            exported = weights_file is None and (folder / GRAPH_WEIGHTS).exists()
            weights = str(folder / GRAPH_WEIGHTS) if exported else weights_file
            token = opening_archive.set(True)
            try:
                archive = stock_load(str(folder), cuda_device, overrides, weights)
            finally:
                opening_archive.reset(token)
        if exported:  # so that a Predictor can run the graph, as `qa_plugins.load` does
            archive.model.export = path.absolute(), overrides
        return archive

    @functools.wraps(stock_archive)
    def archive_model(
        serialization_dir: Any,
        weights: str = BEST_WEIGHTS,
        archive_path: Any = None,
        include_in_archive: list[str] | None = None,
    ) -> str:
        folder = Path(serialization_dir)
        config = folder / "config.json"
        whole = config.exists() and (folder / weights).exists()
        if not (whole and uses_plugin(json.loads(config.read_bytes()))):
            return stock_archive(serialization_dir, weights, archive_path, include_in_archive)
        target = Path(archive_path or folder)
        target = target / ARCHIVE if target.is_dir() else target
        pack(folder, whole_weights(folder / weights, folder), target, include_in_archive or ())
        return str(target)

    module.load_archive, module.archive_model = load_archive, archive_model
