"""`allennlp qa-report`."""

import argparse
import re
import sys
from pathlib import Path

from qa_plugins.commands.common import MODEL_HELP, Command, add_device
from qa_plugins.errors import InputError
from qa_plugins.writing import open_output, refuse_overwriting, replacing

_NO_FONT = (
    "No font on this machine has some labels' script, so the PNG files number those tokens. "
    "Install one, such as Noto, or use --figure-format svg."
)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="*", help=f"{MODEL_HELP}; or a sweep's folder")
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

    inputs = [args.data, *args.model]
    refuse_overwriting([args.output_file], inputs)
    if args.figures and args.figures.expanduser().is_file():
        raise InputError(f"{args.figures} is a file. Name a folder.")
    page, charts = build_report(args.model, args.data, args.question, args.cuda_device)
    files = {
        args.figures
        / f"{re.sub(r'[^A-Za-z0-9]+', '-', chart.name)[:150]}.{args.figure_format}": chart
        for chart in (charts if args.figures else ())
    }
    refuse_overwriting([args.output_file, *files], inputs)
    with open_output(args.output_file) as stream:
        stream.write(page)
    lacks_font = False
    for path, chart in files.items():
        image, replaced = chart.image(args.figure_format)
        lacks_font |= replaced
        with replacing(path) as draft:
            draft.write_bytes(image)
    if lacks_font:
        print(_NO_FONT, file=sys.stderr)
    print(f"report: {args.output_file}", file=sys.stderr)


COMMAND = Command(
    "report",
    "Write an HTML report on a data file, and on any models' answers to it.",
    _add_arguments,
    _run,
)
