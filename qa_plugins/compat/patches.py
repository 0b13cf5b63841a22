"""Small repairs to AllenNLP's modules. `loader.PATCHES` says which module each one gets."""

import functools
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from qa_plugins.writing import replacing

QUIET_VARIABLE = "QA_PLUGINS_QUIET"  # in the environment, so that spawned workers inherit it
EXPERIMENT_VARIABLES = (
    "QA_TRAIN",
    "QA_DEV",
    "QA_VECTORS",
    "QA_TEACHER",
    "QA_ENCODER",
    "QA_PIPELINE",
)


def experiments_folder() -> Path:
    """Inside the package once installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    inside = package / "experiments"
    return inside if inside.is_dir() else package.parent / "experiments"


def extend_jsonnet(params: Any) -> None:
    """Lets any config import the shipped experiments, and leave their variables unset."""
    evaluate = params.evaluate_file

    def evaluate_file(filename: str, ext_vars: dict[str, str]) -> str:
        variables = dict.fromkeys(EXPERIMENT_VARIABLES, "") | ext_vars
        return evaluate(filename, ext_vars=variables, jpathdir=str(experiments_folder()))

    params.evaluate_file = evaluate_file
    write_config_atomically(params)


def allow_quiet_console(module: Any) -> None:
    """Training logs hundreds of lines to the console. On request, only the log file gets them."""
    prepare = module.prepare_global_logging

    @functools.wraps(prepare)
    def prepare_global_logging(*args: Any, **kwargs: Any) -> None:
        prepare(*args, **kwargs)
        if os.environ.get(QUIET_VARIABLE):
            for handler in logging.getLogger().handlers:
                if getattr(handler, "stream", None) is sys.stdout:
                    handler.setLevel(logging.WARNING)

    module.prepare_global_logging = prepare_global_logging


def mend_plateau_scheduler(module: Any) -> None:
    """`reduce_on_plateau` passes `verbose`, which torch no longer takes."""
    scheduler = module.ReduceOnPlateauLearningRateScheduler

    @functools.wraps(scheduler.__init__)  # the signature is the config schema
    def __init__(self: Any, optimizer: Any, verbose: bool = False, **options: Any) -> None:
        plateau = module.torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **options)
        super(scheduler, self).__init__(plateau)

    scheduler.__init__ = __init__


def mend_moving_average(module: Any) -> None:
    """Stock recovery swaps the model's parameters for copies, so raw weights get archived."""

    def load_state_dict(self: Any, state_dict: dict[str, Any]) -> None:
        for name, shadow in self._shadows.items():
            shadow.copy_(state_dict["shadows"][name])

    module.MovingAverage.load_state_dict = load_state_dict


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
