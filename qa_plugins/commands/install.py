"""Puts this package's commands into `allennlp`, before it reads its arguments."""

import argparse
from collections.abc import Callable
from typing import Any

from allennlp.commands.evaluate import Evaluate
from allennlp.commands.predict import Predict
from allennlp.commands.subcommand import Subcommand

from qa_plugins.commands import (
    calibrate,
    evaluate,
    export,
    finetune,
    predict,
    report,
    serve,
    sweep,
    tools,
    train,
)
from qa_plugins.commands.common import Command
from qa_plugins.commands.error_handler import handle_errors
from qa_plugins.commands.stock import run_stock, with_plugins
from qa_plugins.errors import InputError, OtherModelError

_NEW_COMMANDS = (calibrate, export, finetune, report, serve, sweep)


def add_commands(module: Any) -> None:
    _replace("train", train.TrainCommand)
    for name, tool in tools.TOOLS.items():
        _replace(name, tool)
    for each in _NEW_COMMANDS:
        _register(f"qa-{each.COMMAND.name}", each.COMMAND)
    _register("predict", predict.COMMAND, Predict)
    _register("evaluate", evaluate.COMMAND, Evaluate)


def _replace(name: str, command: type[Subcommand]) -> None:
    Subcommand._registry[Subcommand].pop(name, None)  # or every start would log the replacement
    Subcommand.register(name)(command)


def _register(name: str, command: Command, stock: type[Subcommand] | None = None) -> None:
    class Adapter(Subcommand):
        requires_plugins = False  # which would first spend seconds importing everything

        def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
            ours = command.add_parser(parser, name)
            run = _or_stock(command, ours, stock()) if stock else command.run
            ours.set_defaults(func=handle_errors(with_plugins(run)))
            return ours

    _replace(name, Adapter)


def _or_stock(
    command: Command, ours: argparse.ArgumentParser, stock: Subcommand
) -> Callable[[argparse.Namespace], None]:
    """Adds the stock command's other flags, and hands it the models that are not readers."""
    theirs = stock.add_subparser(argparse.ArgumentParser().add_subparsers())
    known = {action.dest for action in ours._actions}
    for action in theirs._actions:
        if action.dest not in known:
            ours._add_action(action)
    defaults = {name: theirs.get_default(name) for name in ("batch_size", "cuda_device")}

    def run(args: argparse.Namespace) -> None:
        options = vars(args)
        custom = options.get("predictor") not in (None, "qa_reader")
        if not (custom or options.get("predictor_args", "").strip()):
            try:
                return command.run(args)
            except OtherModelError:
                pass
        for name in sorted(known - {action.dest for action in theirs._actions}):
            if name != "include_package" and options[name] is not None:
                raise InputError(f"--{name.replace('_', '-')} works only with qa_plugins readers")
        return run_stock(theirs.get_default("func"), args, **defaults)

    return run
