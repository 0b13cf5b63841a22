"""`allennlp train`: shipped experiments by name, a default folder, and a quiet console."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from allennlp.commands.train import Train, train_model, train_model_from_args
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.meta import Meta
from overrides import override

from qa_plugins.archives.layout import INITIAL_WEIGHTS
from qa_plugins.archives.packing import settings, uses_plugin
from qa_plugins.commands.error_handler import Run, handle_errors
from qa_plugins.commands.stock import option, run_stock, with_plugins
from qa_plugins.commands.workers import workers_errors
from qa_plugins.configs import find_experiment, refuse_unread_fields
from qa_plugins.errors import InputError
from qa_plugins.run_files import has_finished, is_run
from qa_plugins.training.run_folder import claimed, refuse_folder
from qa_plugins.training.stock import COMMAND_VARIABLE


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
        subparser.set_defaults(func=ours_or_stock(run_training, train_model_from_args))
        return subparser


def read_experiment(name: str, overrides: str) -> Params:
    path = find_experiment(name)
    params = Params.from_file(path, overrides)
    if uses_plugin(params.params):
        refuse_unread_fields(path, overrides)
    return params


def ours_or_stock(ours: Callable[[Params, argparse.Namespace], None], stock: Run) -> Run:
    """For a command that takes a config: it may be an experiment's name, or not ours at all."""

    def run(args: argparse.Namespace) -> None:
        name, args.param_path = args.param_path, find_experiment(args.param_path)
        if getattr(args, "serialization_dir", "") is None:
            args.serialization_dir = str(Path("runs", Path(args.param_path).stem))
        try:
            params = read_experiment(args.param_path, args.overrides)
            if not uses_plugin(params.params):
                return run_stock(stock, args)
            ours(params, args)
        except ConfigurationError as error:
            raise InputError(f"{name}: {error}") from error

    return handle_errors(with_plugins(run))


def refuse_existing_run(folder: Path, args: argparse.Namespace) -> None:
    refuse_folder(folder, args.recover, args.force)


def refuse_other_run(params: Params, folder: Path, reads: Sequence[str] = ()) -> None:
    """Names whatever differs from the run in `folder`."""
    from qa_plugins.training.provenance import refuse_other_inputs

    old = Params(json.loads((folder / "config.json").read_bytes())).as_flat_dict()
    new = params.as_flat_dict()
    changes = [
        f"{key} was {json.dumps(old.get(key))} and is now {json.dumps(new.get(key))}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key, ...) != new.get(key, ...)
    ]
    if changes:
        raise InputError(f"{folder} cannot be recovered with other settings: {'; '.join(changes)}")
    refuse_other_inputs(folder, params.params, reads)


def run_training(
    params: Params,
    args: argparse.Namespace,
    prepare: Callable[[Path], None] | None = None,
    reads: Sequence[str] = (),
) -> None:
    """Trains in `args.serialization_dir`, under the rules of `--recover` and `--force`.

    `prepare` writes a new run's vocabulary, assets and initial weights into the folder that it is
    given. `reads` names the models that it starts from.
    """
    from qa_plugins.training.provenance import record_start

    folder = Path(args.serialization_dir).expanduser()
    os.environ[COMMAND_VARIABLE] = "1"
    logging.disable(logging.NOTSET)
    logging.getLogger().setLevel(logging.WARNING)  # until the run's log file takes over
    options: dict[str, Any] = {
        key: getattr(args, key)
        for key in ("node_rank", "include_package", "dry_run", "file_friendly_logging")
    }
    named = (value for key, value in settings(params.params) if key != "type")
    inputs = [*reads, *(value for value in named if isinstance(value, str))]
    try:
        with claimed(folder, args.recover, args.force, inputs) as working:
            if recover := is_run(working):
                refuse_other_run(params, working, reads)
                if has_finished(working) and not (working / INITIAL_WEIGHTS).exists():
                    print(f"{folder} has finished already", file=sys.stderr)
                    return
            elif prepare:
                working.mkdir(exist_ok=True)
                params.to_file(str(working / "config.json"))
                Meta.new().to_file(working / "meta.json")
                prepare(working)
                record_start(working, reads)
            with workers_errors(working):
                train_model(params, working, recover or prepare is not None, **options)
    except FloatingPointError as error:
        raise InputError(
            f"{error}. The last good checkpoint and weights are in {folder}."
        ) from error
    if not args.dry_run:
        print(f"archive: {folder / 'model.tar.gz'}", file=sys.stderr)
