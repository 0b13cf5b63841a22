"""What this package adds to AllenNLP's own training. Each function patches one of its modules."""

import functools
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from qa_plugins.writing import replacing

COMMAND_VARIABLE = "QA_PLUGINS_COMMAND"  # our `train` sets it, and spawned workers inherit it
_DEFAULT_SEEDS = {"random_seed": 13370, "numpy_seed": 1337, "pytorch_seed": 133}


def allow_quiet_console(module: Any) -> None:
    """Training logs hundreds of lines. In our command, only the log file gets them."""
    prepare = module.prepare_global_logging

    @functools.wraps(prepare)
    def prepare_global_logging(*args: Any, **kwargs: Any) -> None:
        prepare(*args, **kwargs)
        if os.environ.get(COMMAND_VARIABLE):
            for handler in logging.getLogger().handlers:
                if getattr(handler, "stream", None) is sys.stdout:
                    handler.setLevel(logging.WARNING)

    module.prepare_global_logging = prepare_global_logging


def write_config_atomically(params: Any) -> None:
    """`--recover` rewrites config.json, and a kill in the middle would end the run for good."""
    to_file = params.Params.to_file

    @functools.wraps(to_file)
    def replace_file(self: Any, params_file: str, preference_orders: Any = None) -> None:
        if Path(params_file).name != "config.json":
            return to_file(self, params_file, preference_orders)
        with replacing(Path(params_file)) as draft:
            return to_file(self, draft, preference_orders)

    params.Params.to_file = replace_file


def write_vocabulary_atomically(module: Any) -> None:
    """`--recover` rewrites the vocabulary too."""
    save = module.Vocabulary.save_to_files

    @functools.wraps(save)
    def save_to_files(self: Any, directory: str) -> None:
        os.makedirs(directory, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=directory) as scratch:
            save(self, scratch)
            for path in Path(scratch).glob("*.txt"):
                path.replace(Path(directory, path.name))

    module.Vocabulary.save_to_files = save_to_files


def seeds(config: dict[str, Any]) -> dict[str, int | None]:
    """`random_seed` moves the other two, which are the ones that weights and batches depend on."""
    found = {name: config.get(name, default) for name, default in _DEFAULT_SEEDS.items()}
    if not isinstance(found["random_seed"], int):
        return found
    shift = (found["random_seed"] - _DEFAULT_SEEDS["random_seed"]) * 1_000_003
    for name in ("numpy_seed", "pytorch_seed"):
        if shift and isinstance(found[name], int):
            found[name] = (found[name] + shift) % 2**32
    return found


def follow_random_seed(util: Any) -> None:
    prepare = util.prepare_environment

    @functools.wraps(prepare)
    def prepare_environment(params: Any) -> None:
        from qa_plugins.archives.packing import uses_plugin

        if uses_plugin(params.params):
            params.params |= seeds(params.params)
        prepare(params)

    util.prepare_environment = prepare_environment


def record_provenance(train: Any) -> None:
    run = train.TrainModel.run

    @functools.wraps(run)
    def recorded_run(self: Any) -> Any:
        from qa_plugins.training.provenance import record_run

        record_run(Path(self.serialization_dir), self.trainer)
        return run(self)

    train.TrainModel.run = recorded_run


def excuse_our_layer_norms(module: Any) -> None:
    """The check objects to a bias before any norm, but a LayerNorm does not cancel one."""
    from torch import nn

    collect = module.NormalizationBiasVerification.collect_detections

    @functools.wraps(collect)
    def collect_detections(self: Any) -> Any:
        ours = (each for each in self.model.modules() if each.__module__.startswith("qa_plugins."))
        norms = {each for parent in ours for each in parent.children()}
        self._module_sequence = [
            (name, nn.Identity() if isinstance(each, nn.LayerNorm) and each in norms else each)
            for name, each in self._module_sequence
        ]
        return collect(self)

    module.NormalizationBiasVerification.collect_detections = collect_detections
