"""Any Hugging Face encoder's last hidden states, as token embeddings."""

import inspect
from pathlib import Path
from typing import Any

import torch
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.pretrained import from_pretrained, transformer_files
from qa_plugins.device import active_dtype
from qa_plugins.errors import InputError
from qa_plugins.files import read_json
from qa_plugins.modules.embedders.contextual import ContextualEmbedder


@TokenEmbedder.register("qa_transformer")
class TransformerEmbedder(ContextualEmbedder):
    """`model_name` is a hub name or a folder. The passage is read together with its question."""

    def __init__(
        self,
        model_name: str,
        trainable: bool = False,
        cache_gigabytes: float = 50,
        serialization_dir: str | None = None,
    ) -> None:
        from transformers import AutoModel

        files = transformer_files(model_name, serialization_dir)
        options = {"attn_implementation": "eager", "dtype": torch.float32}
        if weights_are_stored(serialization_dir):
            network = AutoModel.from_config(
                _stored_config(files), trust_remote_code=False, **options
            )
        else:
            network = from_pretrained(AutoModel, model_name, **options)
        if torch.cuda.is_available() and network._supports_sdpa:  # on a CPU it is slower in bf16
            network.set_attn_implementation("sdpa")
        if getattr(network, "pooler", None) is not None:
            network.pooler = None
        super().__init__(network, network.config.hidden_size, trainable, cache_gigabytes)
        if hasattr(network, "embeddings"):
            network.embeddings.register_forward_hook(_in_compute_dtype)
        self._max_length = getattr(network.config, "max_position_embeddings", 512) - 2
        takes_types = "token_type_ids" in inspect.signature(network.forward).parameters
        self._has_types = takes_types and getattr(network.config, "type_vocab_size", 0) > 1

    @override
    def run_network(self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor) -> Tensor:
        batch, pieces = piece_ids.shape
        length = min(pieces, self._max_length)  # more than that has been folded into rows
        ids, mask, types = (
            nn.functional.pad(tensor, (0, -pieces % length)).reshape(-1, length)
            for tensor in (piece_ids, piece_mask, type_ids)
        )
        extra = {"token_type_ids": types} if self._has_types else {}
        states = self.network(input_ids=ids, attention_mask=mask, **extra).last_hidden_state
        return states.reshape(batch, -1, states.size(-1))[:, :pieces]


def _in_compute_dtype(module: nn.Module, inputs: Any, states: Any) -> Any:
    """Under autocast the residual stream would stay fp32, and be converted for every product."""
    convert = isinstance(states, Tensor) and not module.training
    return states.to(active_dtype(states)) if convert else states


def _stored_config(files: Path) -> Any:
    from transformers import CONFIG_MAPPING

    # Settings that choose an implementation can name code on the hub.
    stored = read_json(files / "config.json")
    settings = {k: v for k, v in stored.items() if "implementation" not in k and k != "auto_map"}
    if settings.get("model_type") not in CONFIG_MAPPING:
        raise InputError(f"transformers does not know the model type {settings.get('model_type')}")
    return CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
