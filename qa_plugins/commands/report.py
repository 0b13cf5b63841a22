"""`allennlp qa-report`."""

import argparse
import sys
from pathlib import Path

from allennlp.commands.subcommand import Subcommand
from overrides import override

from qa_plugins.commands.common import add_reader_command, friendly, refuse_overwriting


@Subcommand.register("qa-report")
class ReportCommand(Subcommand):
    requires_plugins = False

    @override
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        description = "Write an HTML report on a data file, and on any models' answers to it."
        subparser = add_reader_command(parser, self.name, description, _run, models="*")
        subparser.add_argument("--data", required=True, help="the questions, in any layout")
        subparser.add_argument("--output-file", default="report.html", help="the page to write")
        subparser.add_argument(
            "--question",
            action="append",
            default=[],
            metavar="ID",
            help="show its attention; may be repeated",
        )
        subparser.add_argument(
            "--figures", type=Path, metavar="FOLDER", help="also save each figure here"
        )
        subparser.add_argument("--figure-format", choices=["png", "svg"], default="png")
        return subparser


@friendly
def _run(args: argparse.Namespace) -> None:
    from qa_plugins.analysis.report import build_report
    from qa_plugins.inference.outputs import open_output

    refuse_overwriting([args.output_file], [args.data, *args.model])
    page = build_report(
        args.model, args.data, args.question, args.cuda_device, args.figures, args.figure_format
    )
    with open_output(args.output_file) as stream:
        stream.write(page)
    print(f"report: {args.output_file}", file=sys.stderr)
