"""`qa index`."""

import argparse
import os

from qa_plugins.commands.common import Command
from qa_plugins.commands.documents import warn
from qa_plugins.errors import InputError


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file or a folder")
    parser.add_argument(
        "--output",
        metavar="FOLDER",
        required=True,
        help="a new folder, or an index, which will then hold these PATHs and nothing else",
    )


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.documents.index import Index
    from qa_plugins.documents.indexing import update
    from qa_plugins.documents.reports import described
    from qa_plugins.documents.walking import existing, is_index

    paths, folder = existing(args.paths), os.path.expanduser(args.output)
    if not folder:
        raise InputError("--output is empty. Name a folder.")
    for path in filter(is_index, paths):
        raise InputError(f"{path} is an index. Name the documents that it was made from.")
    done = update(Index(folder, create=True), paths, shown=True)
    for problem in described(done.skipped):
        warn(problem)
    states = ("new", "changed", "unchanged", "removed")
    counts = ", ".join(f"{done.files[state]:,} {state}" for state in states)
    print(f"{args.output} holds {done.passages:,} passages. Files: {counts}.")


COMMAND = Command("index", "Index documents, or bring an index up to date.", _add_arguments, _run)
