"""Hugging Face models as token embedders: an encoder's last states, or a reader's logits."""

import inspect
from contextlib import nullcontext
from typing import Any

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.answering.pieces import longest_input, tokenizer_settings
from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.pretrained import transformer_files
from qa_plugins.device import active_dtype
from qa_plugins.modules import hugging_face
from qa_plugins.modules.embedders.contextual import ContextualEmbedder
from qa_plugins.modules.heads.base import ExactLinear
from qa_plugins.modules.masking import take_positions

_BERTS = {"bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}
# These are tested in padded batches and in bf16. Any other is run unpadded and in fp32.
FAST_TYPES = _BERTS | {
    *("albert", "bart", "deberta-v2", "gpt2", "llama", "longformer", "modernbert", "mpnet"),
    *("qwen2", "qwen3"),
}


@TokenEmbedder.register("qa_transformer")
class TransformerEmbedder(ContextualEmbedder):
    """`model_name` is a folder, or a hub name with an optional `@revision`.

    The passage is read together with its question. With `num_layers`, only so many of the first
    layers are kept: the last ones serve the task that the model was trained on.
    """

    network: Any  # one of transformers' models

    def __init__(
        self,
        model_name: str,
        trainable: bool = False,
        cache_gigabytes: float = 50,
        num_layers: int | None = None,
        serialization_dir: str | None = None,
    ) -> None:
        files = transformer_files(model_name, serialization_dir)
        config = hugging_face.stored_config(files)
        if config.model_type == "big_bird":  # or it would switch for good at its first short row
            config.attention_type = "original_full"
        if num_layers is not None:
            if not 0 < num_layers <= config.num_hidden_layers:
                raise ConfigurationError(
                    f"num_layers must be from 1 to {config.num_hidden_layers}, for {model_name}"
                )
            config.num_hidden_layers = num_layers
        network, width = self.build(config)
        super().__init__(network, width, trainable, cache_gigabytes)
        self.files, self._model_name = files, model_name
        self.ignores_padding = config.model_type in FAST_TYPES
        self._max_length = longest_input(config.to_dict())
        takes = inspect.signature(network.forward).parameters
        self._options = {name: False for name in ("use_cache", "use_mems") if name in takes}
        self.has_types = "token_type_ids" in takes and _has_types(config, tokenizer_settings(files))

        body = network.base_model
        if getattr(body, "pooler", None) is not None and config.model_type != "squeezebert":
            body.pooler = None
        if config.model_type in _BERTS:
            body.embeddings.dropout = _Narrowing(body.embeddings.dropout.p).train(network.training)
        if torch.cuda.is_available() and network._supports_sdpa:  # on a CPU it is slower in bf16
            network.set_attn_implementation("sdpa")
        if not weights_are_stored(serialization_dir):
            self.load_pretrained()

    network_class = staticmethod(hugging_face.encoder_class)

    def build(self, config: Any) -> tuple[Any, int]:
        """The network, and the width of what it gives."""
        return hugging_face.empty_network(self.network_class(config), config), config.hidden_size

    def load_pretrained(self) -> None:
        kind = self.network_class(self.network.config)
        weights = hugging_face.pretrained_network(kind, self._model_name).state_dict()
        kept = {name: weights[name] for name in self.network.state_dict()}
        self.network.load_state_dict(kept, assign=True)
        self.network.tie_weights()

    @override
    def fold(self, pieces: Tensor) -> Tensor:
        length = pieces[:, : self._max_length].size(1)  # a trace would fix the result of `min`
        rows = (pieces.size(1) + length - 1) // length
        return nn.functional.pad(pieces, (0, rows * length - pieces.size(1))).reshape(-1, length)

    @override
    def run_network(self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor) -> Tensor:
        more = {}
        if (config := self.network.config).model_type == "longformer":  # as its reader does
            more["global_attention_mask"] = (piece_ids == config.sep_token_id).cumsum(1) == 0
        return self._call(piece_ids, piece_mask, type_ids, **more).last_hidden_state

    def _call(self, ids: Tensor, mask: Tensor, types: Tensor, **more: Tensor) -> Any:
        inputs = {"input_ids": ids, "attention_mask": mask.long(), **more}
        if self.has_types:
            inputs["token_type_ids"] = types
        tested = self.network.config.model_type in FAST_TYPES
        with nullcontext() if tested else torch.autocast(ids.device.type, enabled=False):
            return self.network(**inputs, **self._options, return_dict=True)


@TokenEmbedder.register("qa_transformer_reader")
class TransformerReaderEmbedder(TransformerEmbedder):
    """Each piece's start and end logit, from the model's own question answering class.

    It needs the `qa_transformer` tokenizer, and the `qa_logits` head.
    """

    network_class = staticmethod(hugging_face.reader_class)

    @override
    def build(self, config: Any) -> tuple[Any, int]:
        network = hugging_face.empty_network(self.network_class(config), config)
        for name, layer in list(network.named_children()):
            if isinstance(layer, nn.Linear):
                exact = ExactLinear(layer.in_features, layer.out_features, layer.bias is not None)
                setattr(network, name, exact)
        return network, 2

    @override
    def fold(self, pieces: Tensor) -> Tensor:
        return pieces  # its windows are cut to fit

    @override
    def run_network(self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor) -> Tensor:
        output = self._call(piece_ids, piece_mask, type_ids)
        return torch.stack([output.start_logits, output.end_logits], -1)

    @override
    def pool(self, states: Tensor, spans: Tensor) -> Tensor:
        return take_positions(states, spans[..., 0])


def _has_types(config: Any, settings: dict[str, Any]) -> bool:
    """Whether the model's own tokenizer would pass them."""
    if "model_input_names" not in settings:
        return getattr(config, "type_vocab_size", 0) > 1
    usable = getattr(config, "type_vocab_size", 2) > 1
    return usable and "token_type_ids" in settings["model_input_names"]


class _Narrowing(nn.Dropout):
    """Under autocast the residual stream would stay fp32, and be converted for every product."""

    def forward(self, states: Tensor) -> Tensor:
        return super().forward(states) if self.training else states.to(active_dtype(states))
