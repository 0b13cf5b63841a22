"""`allennlp qa-calibrate`."""

import argparse
import json
import math
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from qa_plugins.archives.layout import MANIFEST
from qa_plugins.archives.packing import pack
from qa_plugins.commands.common import MODEL_HELP, Command, add_device
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import InputError
from qa_plugins.run_files import PROVENANCE
from qa_plugins.writing import refuse_overwriting

if TYPE_CHECKING:
    from qa_plugins.backends.opening import Opened


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    add_device(parser)
    parser.add_argument("input_file", help="labelled questions, like those that you will ask")
    parser.add_argument("--output-file", required=True, help="the archive to write")
    parser.add_argument(
        "--no-answer-factor", type=float, metavar="S", help="use this s, and fit the rest"
    )
    parser.add_argument(
        "--int8", action="store_true", help="store large matrices in 8 bits, and fit on those"
    )


def _save_archive(base: "Opened", target: Path, int8: bool) -> None:
    from qa_plugins.archives.quantization import quantized
    from qa_plugins.training.finetuning import save_model_files

    with tempfile.TemporaryDirectory() as scratch:
        save_model_files(base, Path(scratch))
        Path(scratch, "config.json").write_text(json.dumps(base.config, indent=2))
        if (base.folder / PROVENANCE).exists():
            shutil.copy(base.folder / PROVENANCE, scratch)
        weights = base.model.cpu().state_dict()
        pack(Path(scratch), quantized(weights) if int8 else weights, target)


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.answering.evaluation import measure
    from qa_plugins.answering.reader import reporting
    from qa_plugins.archives.quantization import dequantized, quantized
    from qa_plugins.backends.opening import opened
    from qa_plugins.loading import load
    from qa_plugins.training.mixing import with_negatives

    if args.no_answer_factor is not None and not 0 < args.no_answer_factor < math.inf:
        raise InputError("--no-answer-factor must be a number above 0")
    refuse_overwriting([args.output_file], [args.input_file, args.model])
    examples, target = read_examples(args.input_file), Path(args.output_file).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    with opened(args.model, args.cuda_device) as base:
        model = base.model
        fits_factor = model.abstains and not (args.no_answer_factor or model.no_answer_factor)
        if fits_factor and all(each.answers for each in examples):
            given, examples = len(examples), with_negatives(examples)
            print(
                f"{args.input_file} has no unanswerable question, so {len(examples) - given:,} "
                "were made by asking its questions of its other passages",
                file=sys.stderr,
            )
        exported = (base.folder / MANIFEST).exists()
        if args.int8 and exported:
            raise InputError("an export keeps its precision. Use: allennlp qa-export --int8")
        if args.int8:
            model.load_state_dict(dequantized(quantized(model.state_dict())))
        reader = load(args.model, cuda_device=-1) if exported else base.reader  # by its graph
        with reporting(reader, args.input_file, len(examples)):
            metric = measure(reader.nbest(examples))
        before = metric.get_metric(False, model.calibration)
        model.calibrate(metric, args.no_answer_factor)
        after = metric.get_metric(True, model.calibration)
        if exported:
            from qa_plugins.backends.exporting import save_recalibrated

            save_recalibrated(base, target)
        else:
            _save_archive(base, target, args.int8)
    for name in ("exact", "f1", "calibration_error"):
        print(f"{name}: {before[name]:.3f} -> {after[name]:.3f}")
    print("These come from the file that was fitted, so evaluate on another.", file=sys.stderr)
    print(f"archive: {target}", file=sys.stderr)


COMMAND = Command(
    "calibrate",
    "Refit when a reader abstains, and its confidence, on your own labelled file.",
    _add_arguments,
    _run,
)
