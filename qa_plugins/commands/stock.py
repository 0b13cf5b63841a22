"""Working beside AllenNLP's own commands and plugins."""

import argparse
import importlib
import logging
from typing import Any

from allennlp.common import logging as allennlp_logging
from allennlp.common.plugins import discover_plugins, import_plugins

from qa_plugins.commands.error_handler import Run, StockError
from qa_plugins.errors import InputError


def option(parser: argparse.ArgumentParser, name: str) -> argparse.Action:
    return next(action for action in parser._actions if action.dest == name)


def import_users_plugins() -> None:
    """But not all of AllenNLP and allennlp-models, which load when a config names a part."""
    for plugin in discover_plugins():
        try:
            importlib.import_module(plugin)
        except ModuleNotFoundError as error:
            logging.error("Plugin %s could not be loaded: %s", plugin, error)


def with_plugins(command: Run) -> Run:
    def run(args: argparse.Namespace) -> None:
        allennlp_logging.FILE_FRIENDLY_LOGGING = getattr(args, "file_friendly_logging", False)
        import_users_plugins()
        command(args)

    return run


def run_stock(command: Run, args: argparse.Namespace, **defaults: Any) -> None:
    """Runs AllenNLP's own command as if this plugin were not there."""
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
        raise StockError from error
