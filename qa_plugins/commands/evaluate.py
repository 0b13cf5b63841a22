"""`qa evaluate`, and `allennlp evaluate`."""

import argparse
import json
import sys
from pathlib import Path

from qa_plugins.commands.common import Command, add_model_and_file, open_reader, threshold
from qa_plugins.commands.documents import add_documents, open_documents
from qa_plugins.errors import InputError
from qa_plugins.writing import open_output, refuse_overwriting


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_file(parser, "a labelled file, or several with commas between them")
    parser.add_argument("--output-file", help="also write the scores here")
    parser.add_argument("--predictions-output-file", help="write the answers here")
    parser.add_argument(
        "--auto-names",
        choices=["NONE", "METRICS", "PREDS", "ALL"],
        default="NONE",
        help="name these outputs after each FILE, with .outputs and .preds",
    )
    add_documents(parser)


def _outputs(given: str | None, files: list[str], automatic: bool, suffix: str) -> list[str | None]:
    """One output for each file, under the stock command's rules."""
    if automatic:
        return [str(Path(name).with_suffix(suffix)) for name in files]
    if given is None:
        return [None] * len(files)
    names = given.split(",") if len(files) > 1 else [given]
    if len(names) != len(files):
        raise InputError(f"{len(files)} files need {len(files)} output names, but got {given}")
    return list(names)


def _run(args: argparse.Namespace) -> None:
    from qa_plugins.answering.answers import decide
    from qa_plugins.answering.evaluation import measure
    from qa_plugins.answering.nbest import NBest
    from qa_plugins.answering.outputs import write_jsonl
    from qa_plugins.answering.reader import reporting, searched
    from qa_plugins.answering.retrieval import recall
    from qa_plugins.datasets.alignment import absent_answers
    from qa_plugins.datasets.reading import read_examples

    reader = open_reader(args)
    if getattr(args, "extend_vocab", False):
        raise InputError("--extend-vocab is not needed: a reader keeps its vectors' common words")
    files = [args.input_file] if Path(args.input_file).exists() else args.input_file.split(",")
    metric_files = _outputs(
        args.output_file, files, args.auto_names in ("METRICS", "ALL"), ".outputs"
    )
    answer_files = _outputs(
        args.predictions_output_file, files, args.auto_names in ("PREDS", "ALL"), ".preds"
    )
    inputs = [*files, args.archive_file, args.weights_file, *(args.documents or ())]
    refuse_overwriting([*metric_files, *answer_files], inputs)
    documents = open_documents(args.documents)
    calibration, cut = reader.calibration, threshold(args)
    for name, metric_file, answer_file in zip(files, metric_files, answer_files, strict=True):
        examples = read_examples(name, needs_context=documents is None)
        if absent := absent_answers(examples):
            print(f"{name}: {absent}", file=sys.stderr)
        with reporting(reader, name, len(examples)):
            found = list(reader.nbest(searched(examples, documents) if documents else examples))
        scores = measure(found).get_metric(True, calibration, cut)
        if documents:
            scores |= recall(each.example for each in found if isinstance(each, NBest))
        report = json.dumps(scores, indent=2)
        print(report)
        if metric_file:
            with open_output(metric_file) as stream:
                stream.write(report + "\n")
        if answer_file:
            answers = (
                decide(each, calibration, cut, False) for each in found if isinstance(each, NBest)
            )
            with open_output(answer_file) as stream:
                write_jsonl(answers, stream)


COMMAND = Command("evaluate", "Score a reader on labelled questions.", _add_arguments, _run)
