"""`allennlp qa-finetune`."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from allennlp.common import Params
from allennlp.common.params import parse_overrides, with_overrides

from qa_plugins.archives.packing import settings
from qa_plugins.commands.common import MODEL_HELP, Command
from qa_plugins.commands.train import refuse_existing_run, run_training
from qa_plugins.downloads import downloaded, is_url


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("train_file", help="labelled questions to learn from")
    parser.add_argument("dev_file", help="others, to choose the epoch and to calibrate")
    parser.add_argument("-s", "--serialization-dir", default="runs/finetuned", help="run folder")
    parser.add_argument("-o", "--overrides", default="", help="as for train")
    parser.add_argument("-r", "--recover", action="store_true", help="continue a stopped run")
    parser.add_argument("-f", "--force", action="store_true", help="replace the run folder")
    parser.add_argument("--file-friendly-logging", action="store_true", help="as for train")
    parser.set_defaults(node_rank=0, dry_run=False)


def _vector_source(config: dict[str, Any]) -> str | None:
    """QA_VECTORS, or else the model's own source if that is on this machine."""
    if named := os.environ.get("QA_VECTORS"):
        return None if named == "none" else named
    sources = {value for key, value in settings(config["model"]) if key == "pretrained_file"}
    for source in sources - {"none"}:
        if Path(source).exists() or (is_url(source) and downloaded(source)):
            return source
        print(
            f"{source} is not here. Set QA_VECTORS to give new words their vectors.",
            file=sys.stderr,
        )
    return None


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.backends.opening import opened
    from qa_plugins.training.finetuning import finetuning_config, prepare_run, remove_working_files

    folder = Path(args.serialization_dir).expanduser()
    refuse_existing_run(folder, args)
    with opened(args.model, cuda_device=-1) as base:
        config = finetuning_config(base, args.train_file, args.dev_file)
        run_training(
            Params(with_overrides(config, parse_overrides(args.overrides))),
            args,
            lambda new: prepare_run(base, args.train_file, _vector_source(base.config), new),
            reads=[args.model],
        )
    remove_working_files(folder)


COMMAND = Command(
    "finetune", "Continue training a reader on your own labelled questions.", _add_arguments, _run
)
