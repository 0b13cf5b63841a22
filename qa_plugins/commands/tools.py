"""AllenNLP's `find-lr`, `count-instances` and `diff`, for this package's configs and models."""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from allennlp.commands import count_instances, diff, find_learning_rate
from allennlp.commands.subcommand import Subcommand
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.util import prepare_environment
from allennlp.training.util import data_loaders_from_params

from qa_plugins.archives.tensors import load_tensors
from qa_plugins.commands.error_handler import Run, handle_errors
from qa_plugins.commands.stock import with_plugins
from qa_plugins.commands.train import ours_or_stock
from qa_plugins.errors import InputError, OtherModelError
from qa_plugins.writing import replacing


def _running(stock: type[Subcommand], run: Run) -> type[Subcommand]:
    """The stock command's arguments, given to `run`."""

    class Adapter(stock):  # type: ignore[valid-type,misc]
        requires_plugins = False

        def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
            subparser = super().add_subparser(parser)
            subparser.add_argument(
                "--include-package", action="append", default=[], help="import your own parts first"
            )
            subparser.set_defaults(func=run)
            return subparser

    return Adapter


def _find_learning_rate(params: Params, args: argparse.Namespace) -> None:
    """Builds everything as `train` does, and writes only the plot."""
    plot = Path(args.serialization_dir, "lr-losses.png").expanduser()
    if plot.exists() and not args.force:
        raise InputError(f"{plot} exists. Replace it with --force, or choose another folder.")
    for unused in ("distributed", "evaluation", "include_in_archive", "validation_data_path"):
        params.pop(unused, None)
    prepare_environment(params)
    with tempfile.TemporaryDirectory(prefix="qa_plugins-") as scratch:
        trainer = TrainModel.from_params(params, serialization_dir=scratch, local_rank=0).trainer
        rates, losses = find_learning_rate.search_learning_rate(
            trainer, args.start_lr, args.end_lr, args.num_batches, args.linear, args.stopping_factor
        )
    with replacing(plot) as draft:
        find_learning_rate._save_plot(rates, find_learning_rate._smooth(losses, 0.98), str(draft))
    print(f"plot: {plot}", file=sys.stderr)


def _count_instances(params: Params, args: argparse.Namespace) -> None:
    loader = data_loaders_from_params(params, validation=False, test=False)["train"]
    count = sum(1 for _ in loader.iter_instances())
    print(f"Success! One epoch of training contains {count} instances.")


def _weights(name: str, prefix: str | None) -> dict[str, torch.Tensor]:
    """Of a MODEL, a checkpoint or a weights file. All are floats, for the sake of a distance."""
    from qa_plugins.backends.opening import opened

    state: dict[str, Any] | None = None
    on_hub = name.startswith("hf://") and not name.endswith((".th", ".pt", ".bin"))
    if on_hub or name.endswith(".tar.gz") or name.startswith("builtin:") or Path(name).is_dir():
        with suppress(OtherModelError), opened(name, cuda_device=-1) as found:
            state = found.model.state_dict()
    if state is None:
        state = load_tensors(diff._get_checkpoint_path(name))
        state = state["model"] if "format_version" in state else state
    return {
        key.removeprefix(prefix or ""): value if value.dtype == torch.float64 else value.float()
        for key, value in state.items()
    }


def _diff(args: argparse.Namespace) -> None:
    first = _weights(args.checkpoint1, args.strip_prefix_1)
    second = _weights(args.checkpoint2, args.strip_prefix_2)
    for step in diff.checkpoint_diff(first, second, args.scale, args.threshold):
        step.display()


TOOLS = {
    "count-instances": _running(
        count_instances.CountInstances,
        ours_or_stock(_count_instances, count_instances.count_instances_from_args),
    ),
    "diff": _running(diff.Diff, handle_errors(with_plugins(_diff))),
    "find-lr": _running(
        find_learning_rate.FindLearningRate,
        ours_or_stock(_find_learning_rate, find_learning_rate.find_learning_rate_from_args),
    ),
}
