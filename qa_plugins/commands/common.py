"""What a command is, and the options that several share. Nothing here loads torch."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from qa_plugins.answering.reader import Reader

DEFAULT_MODEL = "builtin:compact"
MODEL_HELP = "builtin:compact, an archive, a run folder, an export, or hf://NAME"


class Command(NamedTuple):
    """Written once, for `qa` and `allennlp`. `run` imports what it needs, so all start fast."""

    name: str
    description: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], None]

    def add_parser(self, parsers: argparse._SubParsersAction, name: str) -> argparse.ArgumentParser:
        parser = parsers.add_parser(name, description=self.description, help=self.description)
        self.add_arguments(parser)
        parser.add_argument(
            "--include-package", action="append", default=[], help="import your own parts first"
        )
        return parser


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cuda-device", type=int, help="GPU to use, or -1 (default: the first)")


def add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-answer-threshold",
        type=float,
        metavar="T",
        help="abstain when no_answer_probability is above T; 1 always answers (default: 0.5)",
    )


def threshold(args: argparse.Namespace) -> float:
    from qa_plugins.answering.answers import DEFAULT_THRESHOLD
    from qa_plugins.answering.reader import check_threshold

    value = DEFAULT_THRESHOLD if args.no_answer_threshold is None else args.no_answer_threshold
    check_threshold(value)
    return value


def add_model_and_file(parser: argparse.ArgumentParser, file_help: str) -> None:
    """Under the names of AllenNLP's own `predict` and `evaluate`, which may get the arguments."""
    parser.add_argument("archive_file", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("input_file", metavar="FILE", help=file_help)
    parser.add_argument("--batch-size", type=int, help="windows in a batch (default: 32)")
    parser.add_argument("-o", "--overrides", default="", help="JSON changes to the model's config")
    parser.add_argument("--weights-file", help="other weights for an archive's model")
    add_device(parser)
    add_threshold(parser)


def open_reader(args: argparse.Namespace) -> "Reader":
    """For the arguments of `add_model_and_file`."""
    from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
    from qa_plugins.loading import load

    return load(
        args.archive_file,
        cuda_device=args.cuda_device,
        batch_size=DEFAULT_BATCH_SIZE if args.batch_size is None else args.batch_size,
        overrides=args.overrides,
        weights_file=args.weights_file,
    )
