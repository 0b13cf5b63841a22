"""`allennlp qa-report`."""

import argparse
import sys
from pathlib import Path

from qa_plugins.commands.common import MODEL_HELP, Command, add_device
from qa_plugins.writing import open_output, refuse_overwriting


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="*", help=MODEL_HELP)
    add_device(parser)
    parser.add_argument("--data", required=True, help="the questions, in any layout")
    parser.add_argument("--output-file", default="report.html", help="the page to write")
    parser.add_argument(
        "--question",
        action="append",
        default=[],
        metavar="ID",
        help="show its attention; may be repeated",
    )
    parser.add_argument("--figures", type=Path, metavar="FOLDER", help="also save each figure here")
    parser.add_argument("--figure-format", choices=["png", "svg"], default="png")


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.analysis.report import build_report

    refuse_overwriting([args.output_file], [args.data, *args.model])
    page = build_report(
        args.model, args.data, args.question, args.cuda_device, args.figures, args.figure_format
    )
    with open_output(args.output_file) as stream:
        stream.write(page)
    print(f"report: {args.output_file}", file=sys.stderr)


COMMAND = Command(
    "report",
    "Write an HTML report on a data file, and on any models' answers to it.",
    _add_arguments,
    _run,
)
