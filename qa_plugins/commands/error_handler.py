"""Ends a command on the user's errors with a message, and no traceback."""

import argparse
import functools
import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from qa_plugins.errors import InputError, NotInstalledError
from qa_plugins.memory import own_process

Run = Callable[[argparse.Namespace], Any]


class StockError(Exception):
    """Carries another model's error past `handle_errors`, unchanged."""


def handle_errors(command: Run) -> Run:
    @functools.wraps(command)
    def run(args: argparse.Namespace) -> None:
        logging.disable(logging.INFO)
        own_process()
        gc.freeze()  # the libraries' million objects need not be visited by every collection
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        interruptions: Any = KeyboardInterrupt, *_loaded("allennlp.common.util", "SigTermReceived")
        try:
            for package in args.include_package:
                importlib.import_module(package)
            command(args)
        except StockError as error:
            raise error.__cause__ or error from None
        except interruptions:
            print("interrupted", file=sys.stderr)
            sys.exit(130)
        except BrokenPipeError:  # as in `allennlp predict ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except _loaded("torch", "OutOfMemoryError"):
            sys.exit("error: the GPU ran out of memory. Lower the batch size.")
        except Exception as error:
            if not is_users_error(error):
                raise
            sys.exit(f"error: {error}")

    return run


def _loaded(module: str, name: str) -> tuple[type[Exception], ...]:
    """A library's error class, if the library is in use at all."""
    return (getattr(sys.modules[module], name),) if module in sys.modules else ()


def is_users_error(error: Exception) -> bool:
    kinds = InputError, OSError, FloatingPointError, NotInstalledError
    return isinstance(error, kinds + _loaded("allennlp.common.checks", "ConfigurationError"))
