"""`allennlp train`: shipped experiments by name, a default folder, and a quiet console."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from allennlp.commands.subcommand import Subcommand
from allennlp.commands.train import Train, train_model, train_model_from_args
from allennlp.common import Params
from allennlp.common.meta import Meta
from overrides import override
from torch.multiprocessing import ProcessRaisedException

from qa_plugins.archives.packing import settings, uses_plugin
from qa_plugins.commands.error_handler import handle_errors, is_config_error
from qa_plugins.commands.stock import option, run_stock, with_plugins
from qa_plugins.compat.patches import QUIET_VARIABLE, experiments_folder
from qa_plugins.errors import InputError
from qa_plugins.run_files import is_run
from qa_plugins.training.run_folder import claimed, refuse_folder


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


def refuse_existing_run(folder: Path, args: argparse.Namespace) -> None:
    refuse_folder(folder, args.recover, args.force)


def _refuse_other_config(params: Params, folder: Path) -> None:
    old = Params(json.loads((folder / "config.json").read_bytes())).as_flat_dict()
    new = params.as_flat_dict()
    changes = [
        f"{key} was {json.dumps(old.get(key))} and is now {json.dumps(new.get(key))}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key, ...) != new.get(key, ...)
    ]
    if changes:
        raise InputError(f"{folder} cannot be recovered with other settings: {'; '.join(changes)}")


def run_training(
    params: Params,
    args: argparse.Namespace,
    prepare: Callable[[Path], None] | None = None,
    reads: Iterable[str] = (),
) -> None:
    """Trains in `args.serialization_dir`, under the rules of `--recover` and `--force`.

    `prepare` writes a new run's vocabulary, assets and initial weights into the folder that it is
    given. `reads` names any inputs that the config does not.
    """
    folder = Path(args.serialization_dir).expanduser()
    os.environ[QUIET_VARIABLE] = "1"
    logging.disable(logging.NOTSET)
    logging.getLogger().setLevel(logging.WARNING)  # until the run's log file takes over
    options: dict[str, Any] = {
        key: getattr(args, key)
        for key in ("node_rank", "include_package", "dry_run", "file_friendly_logging")
    }
    named = (value for key, value in settings(params.params) if key != "type")
    inputs = [*reads, *(value for value in named if isinstance(value, str))]
    if args.recover and (folder / "initial.th").exists() and not (folder / "meta.json").exists():
        Meta.new().to_file(folder / "meta.json")
    try:
        with claimed(folder, args.recover, args.force, inputs) as working:
            if recover := is_run(working):
                _refuse_other_config(params, working)
            elif prepare:
                working.mkdir(exist_ok=True)
                params.to_file(str(working / "config.json"))
                Meta.new().to_file(working / "meta.json")
                prepare(working)
            train_model(params, working, recover or prepare is not None, **options)
    except FloatingPointError as error:
        raise InputError(
            f"{error}. The last good checkpoint and weights are in {folder}."
        ) from error
    except ProcessRaisedException as error:
        _raise_workers_error(str(error))
        raise
    if not args.dry_run:
        print(f"archive: {folder / 'model.tar.gz'}", file=sys.stderr)


def _raise_workers_error(report: str) -> None:
    """A worker's exception arrives as the text of its traceback."""
    for kind in ("InputError: ", "ConfigurationError: ", "FloatingPointError: ", "\nOSError: "):
        if kind in report:
            raise InputError(report.rpartition(kind)[2].strip())
