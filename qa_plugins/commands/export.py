"""`allennlp qa-export`."""

import argparse
import sys
from pathlib import Path

from qa_plugins.commands.common import MODEL_HELP, Command
from qa_plugins.errors import InputError
from qa_plugins.writing import refuse_overwriting


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "--output-file", required=True, help="the archive to write; for transformers, the folder"
    )
    parser.add_argument(
        "--int8", action="store_true", help="compute large layers in 8 bits: smaller and faster"
    )
    parser.add_argument(
        "--format", choices=["onnx", "transformers"], default="onnx", help="(default: onnx)"
    )
    parser.add_argument("-o", "--overrides", default="", help="JSON changes to the model's config")


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.backends.opening import opened

    if args.int8 and args.format != "onnx":
        raise InputError("--int8 is for --format onnx")
    refuse_overwriting([args.output_file], [args.model])
    target = Path(args.output_file).expanduser()
    with opened(args.model, cuda_device=-1, overrides=args.overrides) as source:
        if args.format == "transformers":
            from qa_plugins.backends.hub_export import export_transformers

            difference = export_transformers(source, target)
            print(f"difference from the source: logits within {difference:.1e}")
        else:
            from qa_plugins.backends.exporting import export

            for precision, found in export(source, target, args.int8).items():
                print(f"difference from the source in {precision}: {found}")
    print(f"export: {target}", file=sys.stderr)


COMMAND = Command(
    "export", "Write a reader for ONNX Runtime, or for transformers.", _add_arguments, _run
)
