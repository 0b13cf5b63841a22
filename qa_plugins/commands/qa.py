"""The `qa` command, which uses readers. It loads torch only for a MODEL that needs it."""

import argparse
from collections.abc import Sequence

from qa_plugins.commands import ask, evaluate, index, predict, serve
from qa_plugins.commands.error_handler import handle_errors

COMMANDS = (ask.COMMAND, index.COMMAND, predict.COMMAND, evaluate.COMMAND, serve.COMMAND)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("qa", description="Answer questions from your own text.")
    parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(parsers, command.name).set_defaults(func=command.run)
    args = parser.parse_args(arguments)
    handle_errors(args.func)(args)
