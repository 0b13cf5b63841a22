"""`allennlp train`: shipped experiments by name, a default folder, and a quiet console."""

import argparse
import fnmatch
import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from allennlp.commands.subcommand import Subcommand
from allennlp.commands.train import Train, train_model, train_model_from_args
from allennlp.common import Params
from overrides import override
from torch.multiprocessing import ProcessRaisedException

from qa_plugins.archives.packing import uses_plugin
from qa_plugins.commands.error_handler import handle_errors, is_config_error
from qa_plugins.commands.stock import option, run_stock, with_plugins
from qa_plugins.compat.patches import QUIET_VARIABLE, experiments_folder
from qa_plugins.errors import InputError

# What a run writes before its first weights. A folder with nothing else holds no work.
_PREAMBLE = ("config.json", "meta.json", "out*.log", "vocabulary", "assets", "log", ".*.draft")


@Subcommand.register("train", exist_ok=True)
class TrainCommand(Train):
    requires_plugins = False

    @override
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        option(subparser, "param_path").help = "a config file, or a shipped experiment's name"
        folder = option(subparser, "serialization_dir")
        folder.required, folder.help = False, f"{folder.help} (default = runs/<experiment>)"
        subparser.add_argument(
            "--include-package", action="append", default=[], help="import your own parts first"
        )
        subparser.set_defaults(func=_train)
        return subparser


def find_experiment(name: str) -> str:
    if Path(name).is_file() or "://" in name:
        return name
    folder = experiments_folder()
    shipped = {str(p.relative_to(folder).with_suffix("")): p for p in folder.rglob("*.jsonnet")}
    key = name.removeprefix("experiments/").removesuffix(".jsonnet")
    if path := shipped.get(key) or shipped.get(f"ablations/{key}"):
        return str(path)
    raise InputError(f"{name}: no such file. The experiments are: {', '.join(sorted(shipped))}")


@handle_errors
@with_plugins
def _train(args: argparse.Namespace) -> None:
    name, args.param_path = args.param_path, find_experiment(args.param_path)
    args.serialization_dir = args.serialization_dir or str(Path("runs", Path(args.param_path).stem))
    try:
        params = Params.from_file(args.param_path, args.overrides)
        if not uses_plugin(params.params):
            return run_stock(train_model_from_args, args)
        run_training(params, args)
    except Exception as error:
        if is_config_error(error):
            raise InputError(f"{name}: {error}") from error
        raise


def _remove_if_never_begun(folder: Path) -> None:
    """Only what AllenNLP made: its meta.json, or the draft of its first file, vouches for that."""
    names = os.listdir(folder) if folder.is_dir() else []
    ours = "meta.json" in names or (names and all(name.endswith(".draft") for name in names))
    if ours and all(any(fnmatch.fnmatch(name, each) for each in _PREAMBLE) for name in names):
        shutil.rmtree(folder, ignore_errors=True)


def refuse_existing_run(folder: Path, args: argparse.Namespace) -> None:
    if args.recover and args.force:
        raise InputError("--recover keeps a run and --force deletes it, so give only one")
    if folder.is_dir() and any(folder.iterdir()) and not (args.recover or args.force):
        raise InputError(
            f"{folder} already holds a run. Continue it with --recover, replace it with --force, "
            "or choose another folder with -s."
        )


def run_training(params: Params, args: argparse.Namespace) -> None:
    folder = Path(args.serialization_dir)
    refuse_existing_run(folder, args)
    if args.recover:
        _remove_if_never_begun(folder)
    recover = args.recover and folder.is_dir() and any(folder.iterdir())
    os.environ[QUIET_VARIABLE] = "1"
    logging.disable(logging.NOTSET)
    logging.getLogger().setLevel(logging.WARNING)  # until the run's log file takes over
    options: dict[str, Any] = {
        key: getattr(args, key)
        for key in ("force", "node_rank", "include_package", "dry_run", "file_friendly_logging")
    }
    try:
        train_model(params, folder, recover, **options)
    except Exception as error:
        _remove_if_never_begun(folder)  # so that the mended command runs without --force
        if isinstance(error, FloatingPointError):
            raise InputError(
                f"{error}. The last good checkpoint and weights are in {folder}."
            ) from error
        if isinstance(error, ProcessRaisedException):
            _raise_workers_error(str(error))
        raise
    if not args.dry_run:
        print(f"archive: {folder / 'model.tar.gz'}", file=sys.stderr)


def _raise_workers_error(report: str) -> None:
    """A worker's exception arrives as the text of its traceback."""
    for kind in ("InputError: ", "ConfigurationError: ", "FloatingPointError: ", "\nOSError: "):
        if kind in report:
            raise InputError(report.rpartition(kind)[2].strip())
