"""Puts this package's checks and format behind AllenNLP's `load_archive` and `archive_model`."""

import functools
import json
from pathlib import Path
from typing import Any

from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.packing import pack, read_config, unpacked, uses_plugin, whole_weights
from qa_plugins.compat.registry import opening_archive
from qa_plugins.downloads import is_url, local_path
from qa_plugins.errors import InputError

_BUILTIN = Path(__file__).parent.parent / "builtin"


def find_archive(location: object) -> Path:
    name = str(location)
    if name.startswith("builtin:"):
        shipped = {f"builtin:{p.name.partition('.')[0]}": p for p in _BUILTIN.glob("*.tar.gz")}
        if name not in shipped:
            raise InputError(f"there is no {name}. The package ships: {', '.join(shipped)}")
        return shipped[name]
    if "://" in name and not is_url(name):  # s3://, gs:// and the rest of cached_path's schemes
        from allennlp.common.file_utils import cached_path

        return Path(cached_path(name))
    return local_path(name)


def patch_archival(module: Any) -> None:
    stock_load, stock_archive = module.load_archive, module.archive_model

    @functools.wraps(stock_load)
    def load_archive(archive_file: Any, *args: Any, **kwargs: Any) -> Any:
        # The checks hold for every archive, since a hostile one would not claim to be ours.
        with unpacked(find_archive(archive_file)) as folder:
            read_config(folder, archive_file)
            token = opening_archive.set(True)
            try:
                return stock_load(str(folder), *args, **kwargs)
            finally:
                opening_archive.reset(token)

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
        target = target / "model.tar.gz" if target.is_dir() else target
        pack(folder, whole_weights(folder / weights, folder), target, include_in_archive or ())
        return str(target)

    module.load_archive, module.archive_model = load_archive, archive_model
