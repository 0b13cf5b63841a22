"""`qa predict`, and `allennlp predict`."""

import argparse
import sys
from collections.abc import Iterable, Iterator

from qa_plugins.commands.common import Command, add_model_and_file, open_reader, threshold
from qa_plugins.commands.documents import add_documents, open_documents
from qa_plugins.errors import InputError
from qa_plugins.writing import open_output, refuse_overwriting

_FAILURES_SHOWN = 10


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_file(parser, "JSON Lines, any dataset layout, or - for standard input")
    parser.add_argument("--output-file", help="(default: standard output)")
    parser.add_argument(
        "--output-format", choices=["jsonl", "squad", "csv"], help="(default = jsonl)"
    )
    parser.add_argument("--top-k", type=int, metavar="K", help="list the K best spans")
    add_documents(parser)


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.answering.answers import Answer, Failure
    from qa_plugins.answering.outputs import WRITERS
    from qa_plugins.answering.reader import reporting
    from qa_plugins.datasets.reading import read_rows

    inputs = [args.input_file, args.archive_file, args.weights_file, *(args.documents or ())]
    refuse_overwriting([args.output_file], inputs)
    reader = open_reader(args)
    if args.top_k is not None and args.output_format not in (None, "jsonl"):
        raise InputError(
            f"--top-k needs --output-format jsonl: {args.output_format} holds one answer"
        )
    failed = total = 0

    def counted(results: Iterable[Answer | Failure]) -> Iterator[Answer | Failure]:
        nonlocal failed, total
        for result in results:
            total += 1
            failed += isinstance(result, Failure)
            if isinstance(result, Failure) and failed <= _FAILURES_SHOWN:
                print(f"error: {result.error}", file=sys.stderr)
            yield result

    documents = open_documents(args.documents)
    rows = read_rows(args.input_file, needs_context=documents is None)
    results = reader.stream(rows, documents, top_k=args.top_k, no_answer_threshold=threshold(args))
    shown = bool(args.output_file) or not sys.stdout.isatty()
    with open_output(args.output_file) as stream, reporting(reader, "answering", shown=shown):
        WRITERS[args.output_format or "jsonl"](counted(results), stream)
    if failed:
        raise InputError(f"{failed:,} of {total:,} rows could not be answered")


COMMAND = Command("predict", "Answer the questions in a file.", _add_arguments, _run)
