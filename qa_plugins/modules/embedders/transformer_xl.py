"""Transformer-XL's last hidden states, as token embeddings."""

import safetensors.torch
import torch
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor

from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.archives.tensors import load_tensors
from qa_plugins.data.hub_files import model_file
from qa_plugins.data.pretrained import transformer_xl_files
from qa_plugins.errors import InputError
from qa_plugins.files import read_json
from qa_plugins.modules.embedders.contextual import ContextualEmbedder
from qa_plugins.modules.transformer_xl import TransformerXl, XlConfig


@TokenEmbedder.register("qa_transformer_xl")
class TransformerXlEmbedder(ContextualEmbedder):
    """`model_name` is a hub name or a folder, in the layout of transfo-xl/transfo-xl-wt103."""

    def __init__(
        self,
        model_name: str,
        trainable: bool = False,
        cache_gigabytes: float = 50,
        serialization_dir: str | None = None,
    ) -> None:
        files = transformer_xl_files(model_name, serialization_dir)
        config = XlConfig.from_json(read_json(files / "config.json"))
        with torch.device("meta"):  # every weight is about to be replaced
            network = TransformerXl(config)
        network.to_empty(device="cpu")
        super().__init__(network, config.d_model, trainable, cache_gigabytes)
        self._model_name = model_name
        if not weights_are_stored(serialization_dir):
            self.load_pretrained()

    def load_pretrained(self) -> None:
        path = model_file(self._model_name, "pytorch_model.bin", "model.safetensors")
        stored = load_tensors(path) if path.suffix == ".bin" else safetensors.torch.load_file(path)
        state = {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
        try:  # the language model's head, `crit`, is left behind
            self.network.load_state_dict({name: state[name] for name in self.network.state_dict()})
        except (KeyError, RuntimeError) as error:
            problem = f"the weights do not fit config.json ({error})"
            raise InputError(f"{self._model_name}: {problem}") from error

    @override
    def run_network(self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor) -> Tensor:
        return self.network(piece_ids)
