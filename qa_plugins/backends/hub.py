"""Hugging Face's extractive readers, each run by its own class inside this package's model."""

import json
from typing import Any

import torch
from allennlp.common import Params
from allennlp.common.params import parse_overrides, with_overrides
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from qa_plugins.answering.pieces import tokenizer_settings
from qa_plugins.answering.reader import Reader
from qa_plugins.backends.pytorch import torch_reader
from qa_plugins.configs import experiments_folder
from qa_plugins.data.pretrained import transformer_files
from qa_plugins.errors import InputError

# A model that was never taught to abstain answers even these.
_UNANSWERABLE = [
    {"question": "Who invented the telephone?", "context": "The river freezes in January."},
    {
        "question": "When did the war end?",
        "context": "Lena bought 3 lemons at the market in Porto.",
    },
    {"question": "How tall is the tower?", "context": "Omar plays the cello on Tuesdays."},
]


def hub_model(
    name: str, folder: str, cuda_device: int, overrides: str | dict[str, Any]
) -> tuple[Model, DatasetReader, dict[str, Any]]:
    """With its config, which is the `transformer` experiment's. Assets go in `folder`."""
    experiment = str(experiments_folder() / "transformer.jsonnet")
    config = Params.from_file(experiment, ext_vars={"QA_ENCODER": name, "QA_TEACHER": ""}).params
    config["model"]["embedder"]["token_embedders"]["pieces"]["type"] = "qa_transformer_reader"
    config["model"]["head"] = {"type": "qa_logits"}
    changes = parse_overrides(overrides) if isinstance(overrides, str) else overrides
    config["model"]["abstains"] = None
    config = with_overrides(config, changes)
    stated = config["model"].pop("abstains", None)

    params = Params(json.loads(json.dumps(config)))
    model = Model.from_params(params["model"], vocab=Vocabulary(), serialization_dir=folder)
    dataset_reader = DatasetReader.from_params(params["dataset_reader"], serialization_dir=folder)
    reader = torch_reader(model.cuda(cuda_device) if cuda_device >= 0 else model, dataset_reader)
    if stated is None:
        stated = _was_taught_to_abstain(name, folder, reader)
    model.abstains = config["model"]["abstains"] = stated
    return model, dataset_reader, config


def _was_taught_to_abstain(name: str, folder: str, reader: Reader) -> bool:
    """Nothing in a model's files says which SQuAD it was trained on."""
    try:
        results = [result.to_json() for result in reader.answer_many(_UNANSWERABLE)]
    except torch.OutOfMemoryError:
        raise
    except (ValueError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise InputError(f"{name} cannot answer from plain text alone ({error})") from error
    if tokenizer_settings(transformer_files(name, folder)).get("is_causal"):
        return False  # transformers teaches it at the first position, which sees no passage
    return sum(result.get("answer") == "" for result in results) > len(_UNANSWERABLE) / 2
