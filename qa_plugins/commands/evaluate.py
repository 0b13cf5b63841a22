"""`allennlp evaluate`."""

import argparse
import json
from pathlib import Path

from allennlp.commands.evaluate import Evaluate, evaluate_from_args
from allennlp.commands.subcommand import Subcommand
from overrides import override

from qa_plugins.commands.common import add_threshold, friendly, refuse_overwriting, run_stock
from qa_plugins.commands.models import adapt_model_options, open_reader, threshold
from qa_plugins.errors import InputError
from qa_plugins.squad.reading import read_examples


@Subcommand.register("evaluate", exist_ok=True)
class EvaluateCommand(Evaluate):
    requires_plugins = False

    @override
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        adapt_model_options(subparser, "a labelled file, or several with commas between them")
        add_threshold(subparser)
        subparser.set_defaults(func=_run)
        return subparser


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


@friendly
def _run(args: argparse.Namespace) -> None:
    from qa_plugins.decoding.answers import decide
    from qa_plugins.decoding.spans import Evidence
    from qa_plugins.inference.outputs import open_output, write_jsonl
    from qa_plugins.inference.reader import measure, reporting

    reader = open_reader(args)
    if reader is None:
        return run_stock(evaluate_from_args, args, cuda_device=-1)
    if args.extend_vocab:
        raise InputError("--extend-vocab is not needed: a reader keeps its vectors' common words")
    files = [args.input_file] if Path(args.input_file).exists() else args.input_file.split(",")
    metric_files = _outputs(
        args.output_file, files, args.auto_names in ("METRICS", "ALL"), ".outputs"
    )
    answer_files = _outputs(
        args.predictions_output_file, files, args.auto_names in ("PREDS", "ALL"), ".preds"
    )
    refuse_overwriting([*metric_files, *answer_files], [*files, args.archive_file])
    calibration, cut = reader.model.calibration, threshold(args)
    for name, metric_file, answer_file in zip(files, metric_files, answer_files, strict=True):
        examples = read_examples(name)
        with reporting(reader, name, len(examples)):
            found = list(reader.evidence(examples))
        report = json.dumps(measure(found).get_metric(True, calibration, cut), indent=2)
        print(report)
        if metric_file:
            with open_output(metric_file) as stream:
                stream.write(report + "\n")
        if answer_file:
            answers = (
                decide(each, calibration, cut, False)
                for each in found
                if isinstance(each, Evidence)
            )
            with open_output(answer_file) as stream:
                write_jsonl(answers, stream)
