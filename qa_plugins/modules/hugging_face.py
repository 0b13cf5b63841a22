"""Builds a Hugging Face network from a stored config, and reads its pretrained weights."""

from pathlib import Path
from typing import Any

import torch

from qa_plugins.data.hub_files import from_pretrained, quiet_transformers
from qa_plugins.errors import InputError
from qa_plugins.files import read_json

_OPTIONS = {"attn_implementation": "eager", "dtype": torch.float32}


def stored_config(files: Path) -> Any:
    from transformers import CONFIG_MAPPING

    # Settings that choose an implementation can name code on the hub.
    stored = read_json(files / "config.json")
    settings = {k: v for k, v in stored.items() if "implementation" not in k and k != "auto_map"}
    if settings.get("model_type") not in CONFIG_MAPPING:
        raise InputError(f"transformers does not know the model type {settings.get('model_type')}")
    return CONFIG_MAPPING[settings["model_type"]].from_dict(settings)


def encoder_class(config: Any) -> Any:
    """T5's family cannot run its decoder without a text to decode."""
    from transformers import AutoModel, AutoModelForTextEncoding

    return AutoModelForTextEncoding if config.model_type in ("t5", "mt5", "umt5") else AutoModel


def reader_class(config: Any) -> Any:
    from transformers import MODEL_FOR_QUESTION_ANSWERING_MAPPING, AutoModelForQuestionAnswering

    if type(config) not in MODEL_FOR_QUESTION_ANSWERING_MAPPING:
        raise InputError(f"transformers has no question answering class for {config.model_type}")
    return AutoModelForQuestionAnswering


def empty_network(kind: Any, config: Any) -> Any:
    """Its weights are unset, since stored or pretrained ones always follow."""
    from transformers.initialization import no_init_weights

    with quiet_transformers(), no_init_weights():
        network = kind.from_config(config, trust_remote_code=False, **_OPTIONS)
    network.tie_weights()
    return network


def pretrained_network(kind: Any, model_name: str) -> Any:
    """transformers would fill in what the files lack with random numbers."""
    network, report = from_pretrained(kind, model_name, output_loading_info=True, **_OPTIONS)
    missing = sorted(key for key in report["missing_keys"] if "pooler." not in key)
    if not missing:
        return network
    wanted, stored = type(network).__name__, (network.config.architectures or [""])[0]
    in_body = any(key.startswith(f"{network.base_model_prefix}.") for key in missing)
    if "QuestionAnswering" in wanted and "QuestionAnswering" not in stored and not in_body:
        raise InputError(
            f"{model_name} has no trained question answering head, so its answers would be random. "
            f"Train one with: QA_ENCODER={model_name} allennlp train transformer"
        )
    saved_as = f" They were saved from {stored}." if stored not in ("", wanted) else ""
    raise InputError(f"{model_name}'s weights lack {missing[0]}, which {wanted} needs.{saved_as}")


def pretrained_reader(model_name: str) -> Any:
    from transformers import AutoModelForQuestionAnswering

    return pretrained_network(AutoModelForQuestionAnswering, model_name)
