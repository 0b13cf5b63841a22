"""`qa ask`."""

import argparse
import os
import sys

from qa_plugins.commands.common import (
    DEFAULT_MODEL,
    MODEL_HELP,
    Command,
    add_device,
    add_threshold,
    threshold,
)
from qa_plugins.commands.documents import PATH_HELP, open_documents
from qa_plugins.errors import InputError


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", metavar="QUESTION")
    parser.add_argument("paths", metavar="PATH", nargs="+", help=PATH_HELP)
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"{MODEL_HELP} (default: the first)")
    parser.add_argument("--top-k", type=int, metavar="K", help="list the K best answers")
    parser.add_argument("--json", action="store_true", help="print a row as `qa predict` does")
    add_device(parser)
    add_threshold(parser)


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.answering.outputs import write_jsonl
    from qa_plugins.answering.reader import check_top_k
    from qa_plugins.commands.showing import shown
    from qa_plugins.datasets.examples import Example
    from qa_plugins.loading import load
    from qa_plugins.writing import open_output, refuse_overwriting

    Example(args.question, ())  # what can be refused at once is, before any file is read
    check_top_k(args.top_k)
    cut = threshold(args)
    if not os.path.exists(os.path.expanduser(args.paths[0])):
        if os.path.exists(args.question):
            raise InputError('the question comes first: qa ask "QUESTION" PATH')
        if args.paths[1:] and args.paths[0].isalpha() and " " not in args.question:
            raise InputError(
                f"there is no file or folder {args.paths[0]!r}. Put the question in quotes."
            )
    refuse_overwriting([], args.paths)
    reader = load(args.model, cuda_device=args.cuda_device)
    documents = open_documents(args.paths)
    assert documents
    answer = reader.answer(args.question, documents, top_k=args.top_k, no_answer_threshold=cut)
    with open_output(None) as stream:
        if args.json:
            write_jsonl([answer], stream)
        else:
            bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
            stream.write(shown(args.question, answer, bold))


COMMAND = Command("ask", "Answer a question from files and folders.", _add_arguments, _run)
