"""What the commands share: plugins, options and error messages."""

import argparse
import functools
import gc
import importlib
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from allennlp.common import logging as allennlp_logging
from allennlp.common.checks import ConfigurationError
from allennlp.common.plugins import discover_plugins
from allennlp.common.util import SigTermReceived

from qa_plugins.errors import InputError

Command = Callable[[argparse.Namespace], Any]
MODEL_HELP = "builtin:compact, an archive, a run folder, or hf://NAME"


def option(parser: argparse.ArgumentParser, name: str) -> argparse.Action:
    return next(action for action in parser._actions if action.dest == name)


def add_include_package(parser: argparse.ArgumentParser) -> None:
    """AllenNLP gives this flag only to commands that first spend seconds importing everything."""
    parser.add_argument(
        "--include-package", action="append", default=[], help="additional packages to include"
    )


def add_reader_command(
    parsers: argparse._SubParsersAction,
    name: str,
    description: str,
    run: Command,
    models: str | None = None,
) -> argparse.ArgumentParser:
    """A new command that takes a MODEL, or as many as `models` says."""
    parser = parsers.add_parser(name, description=description, help=description)
    parser.add_argument("model", nargs=models, help=MODEL_HELP)
    parser.add_argument("--cuda-device", type=int, help="GPU to use, or -1 (default: the first)")
    add_include_package(parser)
    parser.set_defaults(func=run)
    return parser


def add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-answer-threshold",
        type=float,
        metavar="T",
        help="abstain when no_answer_probability is above T; 1 always answers (default = 0.5)",
    )


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    sources = [Path(name) for name in inputs if Path(name).is_file()]
    for output in filter(None, outputs):
        if Path(output).is_file() and any(map(Path(output).samefile, sources)):
            raise InputError(f"{output} is also an input, and would be overwritten")


def run_stock(command: Command, args: argparse.Namespace, **defaults: Any) -> None:
    """Runs AllenNLP's own command as if this plugin were not there."""
    from allennlp.common.plugins import import_plugins

    for name in ("top_k", "no_answer_threshold", "output_format"):
        if getattr(args, name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} works only with qa_plugins readers")
    for name, value in defaults.items():
        if getattr(args, name) is None:
            setattr(args, name, value)
    logging.disable(logging.NOTSET)
    import_plugins()
    try:
        command(args)
    except InputError:
        raise
    except Exception as error:
        raise _StockError from error


class _StockError(Exception):
    """Carries another model's error past `friendly`, unchanged."""


def friendly(command: Command) -> Command:
    """Imports the user's plugins, and ends on the user's errors with a message and no traceback."""

    @functools.wraps(command)
    def run(args: argparse.Namespace) -> None:
        allennlp_logging.FILE_FRIENDLY_LOGGING = getattr(args, "file_friendly_logging", False)
        logging.disable(logging.INFO)
        gc.freeze()  # the libraries' million objects need not be visited by every collection
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            for plugin in discover_plugins():
                try:
                    importlib.import_module(plugin)
                except ModuleNotFoundError as error:
                    logging.error("Plugin %s could not be loaded: %s", plugin, error)
            command(args)
        except _StockError as error:
            raise error.__cause__ or error from None
        except (KeyboardInterrupt, SigTermReceived):
            print("interrupted", file=sys.stderr)
            sys.exit(130)
        except BrokenPipeError:  # as in `allennlp predict ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except torch.OutOfMemoryError:
            sys.exit("error: the GPU ran out of memory. Lower the batch size.")
        except Exception as error:
            if not is_users_error(error):
                raise
            sys.exit(f"error: {error}")

    return run


def is_config_error(error: Exception) -> bool:
    """AllenNLP reports a wrong type, a bad override and bad Jsonnet as plain built-in errors."""
    if isinstance(error, ConfigurationError):
        return True
    origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    in_config_code = origin.name in ("from_params.py", "params.py", "patches.py")
    return in_config_code and isinstance(error, TypeError | ValueError | RuntimeError)


def is_users_error(error: Exception) -> bool:
    return isinstance(error, InputError | OSError | FloatingPointError) or is_config_error(error)
