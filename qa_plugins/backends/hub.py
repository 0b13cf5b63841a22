"""Hugging Face's extractive readers, as this package's own model with their weights."""

import json
from typing import Any

from allennlp.common import Params
from allennlp.common.params import parse_overrides, with_overrides
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from qa_plugins.backends.pytorch import torch_reader
from qa_plugins.compat.patches import experiments_folder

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
    config["model"]["head"]["model_name"] = name
    changes = parse_overrides(overrides) if isinstance(overrides, str) else overrides
    config["model"]["abstains"] = None
    config = with_overrides(config, changes)
    stated = config["model"].pop("abstains", None)

    params = Params(json.loads(json.dumps(config)))
    model = Model.from_params(params["model"], vocab=Vocabulary(), serialization_dir=folder)
    dataset_reader = DatasetReader.from_params(params["dataset_reader"], serialization_dir=folder)
    reader = torch_reader(model.cuda(cuda_device) if cuda_device >= 0 else model, dataset_reader)
    if stated is None:  # nothing in a model's files says which SQuAD it was trained on
        results = (result.to_json() for result in reader.answer_many(_UNANSWERABLE))
        stated = sum(result.get("answer") == "" for result in results) > len(_UNANSWERABLE) / 2
    model.abstains = config["model"]["abstains"] = stated
    return model, dataset_reader, config
