"""The MODEL argument of `evaluate` and `predict`."""

import argparse
from typing import TYPE_CHECKING

from qa_plugins.commands.common import MODEL_HELP, add_include_package, option

if TYPE_CHECKING:
    from qa_plugins.inference.reader import Reader


def adapt_model_options(parser: argparse.ArgumentParser, file_help: str) -> None:
    option(parser, "archive_file").help = MODEL_HELP
    option(parser, "input_file").help = file_help
    option(
        parser, "batch_size"
    ).help = "windows in a batch (default = 32; other models keep theirs)"
    option(parser, "cuda_device").help = "GPU to use, or -1 (a reader takes the first GPU there is)"
    parser.set_defaults(batch_size=None, cuda_device=None)
    add_include_package(parser)


def open_reader(args: argparse.Namespace) -> "Reader | None":
    """None for somebody else's model."""
    from qa_plugins.data.batching import DEFAULT_BATCH_SIZE
    from qa_plugins.inference.loading import OtherModelError, opened

    batch_size = DEFAULT_BATCH_SIZE if args.batch_size is None else args.batch_size
    try:
        with opened(
            args.archive_file, args.cuda_device, batch_size, args.overrides, args.weights_file
        ) as (reader, _, _):
            return reader
    except OtherModelError:
        return None


def threshold(args: argparse.Namespace) -> float:
    from qa_plugins.decoding.answers import DEFAULT_THRESHOLD
    from qa_plugins.inference.reader import check_threshold

    value = DEFAULT_THRESHOLD if args.no_answer_threshold is None else args.no_answer_threshold
    check_threshold(value)
    return value
