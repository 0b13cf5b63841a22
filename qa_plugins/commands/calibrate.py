"""`allennlp qa-calibrate`."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

from allennlp.commands.subcommand import Subcommand
from overrides import override

from qa_plugins.archives.packing import pack
from qa_plugins.commands.common import add_reader_command, friendly, refuse_overwriting
from qa_plugins.errors import InputError
from qa_plugins.squad.reading import read_examples


@Subcommand.register("qa-calibrate")
class CalibrateCommand(Subcommand):
    requires_plugins = False

    @override
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        description = "Refit when a reader abstains, and its confidence, on your own labelled file."
        subparser = add_reader_command(parser, self.name, description, _run)
        subparser.add_argument(
            "input_file", help="labelled questions, like those that you will ask"
        )
        subparser.add_argument("--output-file", required=True, help="the archive to write")
        subparser.add_argument(
            "--no-answer-factor", type=float, metavar="S", help="use this s, and fit the rest"
        )
        subparser.add_argument(
            "--int8", action="store_true", help="store large matrices in 8 bits, and fit on those"
        )
        return subparser


@friendly
def _run(args: argparse.Namespace) -> None:
    from qa_plugins.archives.rounding import restored, rounded
    from qa_plugins.inference.loading import opened
    from qa_plugins.inference.reader import measure, reporting
    from qa_plugins.training.finetuning import save_model_files

    if args.no_answer_factor is not None and not 0 < args.no_answer_factor < math.inf:
        raise InputError("--no-answer-factor must be a number above 0")
    refuse_overwriting([args.output_file], [args.input_file])
    examples, target = read_examples(args.input_file), Path(args.output_file)
    target.parent.mkdir(parents=True, exist_ok=True)
    with opened(args.model, args.cuda_device) as base, tempfile.TemporaryDirectory() as scratch:
        model = base.reader.model
        if args.int8:
            model.load_state_dict(restored(rounded(model.state_dict())))
        with reporting(base.reader, args.input_file, len(examples)):
            metric = measure(base.reader.evidence(examples))
        before = metric.get_metric(False, model.calibration)
        model.calibrate(metric, args.no_answer_factor)
        after = metric.get_metric(True, model.calibration)
        save_model_files(base, Path(scratch))
        Path(scratch, "config.json").write_text(json.dumps(base.config, indent=2))
        weights = model.cpu().state_dict()
        pack(Path(scratch), rounded(weights) if args.int8 else weights, target)
    for name in ("exact", "f1", "calibration_error"):
        print(f"{name}: {before[name]:.3f} -> {after[name]:.3f}")
    print("These come from the file that was fitted, so evaluate on another.", file=sys.stderr)
    print(f"archive: {target}", file=sys.stderr)
