import contextlib
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from allennlp.commands import main
from allennlp.commands.train import TrainModel
from allennlp.common import Params

import qa_plugins
from qa_plugins.commands import qa as qa_command
from qa_plugins.configs import experiments_folder

FIXTURES = Path(__file__).parent / "fixtures"
SAMPLE = Path(qa_plugins.__file__).parent / "sample" / "sample.json"
ROWS = [
    {"context": paragraph["context"], **row}
    for article in json.loads(SAMPLE.read_text())["data"]
    for paragraph in article["paragraphs"]
    for row in paragraph["qas"]
]
EXPERIMENTS = sorted(
    str(path.relative_to(experiments_folder()).with_suffix(""))
    for path in experiments_folder().rglob("*.jsonnet")
)
ALLENNLP = [sys.executable, "-m", "allennlp"]
QA = [sys.executable, "-m", "qa_plugins"]
LEARNS = """{ dropout:: 0, word_dropout:: 0, hidden:: 24, trainer+: { num_epochs: 25,
    patience: null, optimizer: { type: 'adam', lr: 0.01 }, learning_rate_scheduler: null } }"""


def small_config(folder, experiment, sources, changes="{}", train=SAMPLE, dev=SAMPLE):
    """Writes a shipped experiment at a small size, over the tiny sources, as plain JSON."""
    snippet = folder / "small.jsonnet"
    snippet.write_text(
        f"""(import '{experiment}.jsonnet') {{
            hidden:: 16, embedding_width:: self.hidden, batch_size:: 8, templated:: 20,
            gated_layers:: [0, 1], neurons:: 24, cross_encoder:: '{sources.cross_encoder}',
            character_width:: std.min(super.character_width, 8),
            transformer_xl+:: {{ model_name: '{sources.xl}' }},
            qanet_head+:: {{ head+: {{ encoder+: {{ num_blocks: 2 }} }} }},
            trainer+: {{ num_epochs: 1 }},
        }} + {changes}"""
    )
    variables = {
        "QA_TRAIN": train,
        "QA_DEV": dev,
        "QA_VECTORS": sources.vectors,
        "QA_PIPELINE": sources.pipeline,
        "QA_ENCODER": sources.encoder,
        "QA_TEACHER": "none",
        "QA_START": "none",
        "QA_NATURAL": train,
    }
    params = Params.from_file(snippet, ext_vars={k: str(v) for k, v in variables.items()})
    params.to_file(str(folder / "small.json"))
    return folder / "small.json"


def build(folder, experiment, sources, changes="{}", **files):
    """The trainer of a small experiment, with its model and loaders."""
    params = Params.from_file(small_config(folder, experiment, sources, changes, **files))
    for seed in ("random_seed", "numpy_seed", "pytorch_seed"):  # `train` takes these itself
        params.pop(seed, None)
    return TrainModel.from_params(
        params, serialization_dir=str(folder / "run"), local_rank=0
    ).trainer


def allennlp(*arguments):
    """The command line, in this process. An error raises SystemExit with its message."""
    root = logging.getLogger()
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(sys, "argv", ["allennlp", *map(str, arguments)]))
        stack.enter_context(mock.patch.object(sys, "excepthook", sys.excepthook))
        stack.enter_context(mock.patch.object(root, "handlers", []))
        stack.enter_context(mock.patch.dict(os.environ))
        stack.callback(logging.disable, logging.NOTSET)
        stack.callback(root.setLevel, root.level)
        main("allennlp")


def qa(*arguments):
    """The `qa` command, in this process."""
    with mock.patch.object(logging, "disable"):
        qa_command.main(list(map(str, arguments)))


def shell(*arguments, status=0, env=None, program=ALLENNLP, **options):
    """The command line, as a user runs it."""
    variables = os.environ | {key: str(value) for key, value in (env or {}).items()}
    if "PYTHONPATH" in (env or {}) and "PYTHONPATH" in os.environ:
        variables["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    done = subprocess.run(
        [*program, *map(str, arguments)], env=variables, capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
