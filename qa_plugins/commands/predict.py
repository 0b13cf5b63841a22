"""`allennlp predict`."""

import argparse
import sys
from collections.abc import Iterable, Iterator

from allennlp.commands.predict import Predict, _predict
from allennlp.commands.subcommand import Subcommand
from overrides import override

from qa_plugins.commands.common import (
    add_threshold,
    friendly,
    refuse_overwriting,
    run_stock,
)
from qa_plugins.commands.models import adapt_model_options, open_reader, threshold
from qa_plugins.errors import InputError
from qa_plugins.squad.reading import read_rows

_FAILURES_SHOWN = 10


@Subcommand.register("predict", exist_ok=True)
class PredictCommand(Predict):
    requires_plugins = False

    @override
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        adapt_model_options(subparser, "JSON Lines, any dataset layout, or - for standard input")
        subparser.add_argument(
            "--output-format", choices=["jsonl", "squad", "csv"], help="(default = jsonl)"
        )
        subparser.add_argument("--top-k", type=int, metavar="K", help="list the K best spans")
        add_threshold(subparser)
        subparser.set_defaults(func=_run)
        return subparser


@friendly
def _run(args: argparse.Namespace) -> None:
    from qa_plugins.decoding.answers import Answer, Failure
    from qa_plugins.inference.outputs import WRITERS, open_output
    from qa_plugins.inference.reader import reporting

    custom = args.predictor not in (None, "qa_reader") or args.predictor_args.strip()
    reader = None if custom else open_reader(args)
    if reader is None:
        return run_stock(_predict, args, batch_size=1, cuda_device=-1)
    refuse_overwriting([args.output_file], [args.input_file, args.archive_file])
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

    rows = read_rows(args.input_file)
    results = reader.stream(rows, top_k=args.top_k, no_answer_threshold=threshold(args))
    shown = bool(args.output_file) or not sys.stdout.isatty()
    with open_output(args.output_file) as stream, reporting(reader, "answering", shown=shown):
        WRITERS[args.output_format or "jsonl"](counted(results), stream)
    if failed:
        raise InputError(f"{failed:,} of {total:,} rows could not be answered")
