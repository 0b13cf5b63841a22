"""A BERT whose later layers read less and less of the passage."""

from typing import NamedTuple

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import TextFieldTensors
from allennlp.modules import TextFieldEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.answering.pieces import Pieces
from qa_plugins.archives.layout import weights_are_stored
from qa_plugins.data.hub_files import from_pretrained
from qa_plugins.data.pretrained import transformer_files
from qa_plugins.files import read_json
from qa_plugins.modules.bert import BertInput, BertLayer, BertShape, copy_bert
from qa_plugins.modules.gate import Gate, GateFeatures, keep_mask
from qa_plugins.modules.masking import take_positions
from qa_plugins.modules.rows import OneRow, PackedRows, PaddedRows
from qa_plugins.threads import generator

_SPREAD = 4.0  # in training, each row's thresholds are from 1/4 to 4 times those of the config


class Pruned(NamedTuple):
    """By passage position, where 0 is the no-answer token."""

    states: Tensor  # (batch, length, width); zero for a dropped token
    logits: Tensor  # (batch, length, gates): where each gate thought that the answer was
    read: Tensor  # (batch, length, gates + 1): the tokens at the start, and after each gate
    kept: Tensor  # (batch, length): those in the last layer
    first_kept: Tensor  # (batch, pieces): by piece instead, those that the first gate kept


@TextFieldEmbedder.register("qa_sieve")
class SieveEmbedder(TextFieldEmbedder):
    """A gate before each of the `gated_layers` drops the tokens far from any likely answer.

    `threshold` is the first gate's, and each later one's is `growth` times the last. Training
    varies them, so both can be changed afterwards: higher is faster, and 0 reads everything.
    A smaller `intermediate_size` than the encoder's keeps only its first feed-forward neurons;
    the `qa_pruned` initializer chooses better ones.

    It needs the `qa_transformer` tokenizer and indexer.
    """

    export_settings = ("threshold", "growth")  # stay inputs of an exported graph

    def __init__(
        self,
        model_name: str,
        threshold: float = 1e-3,
        growth: float = 1.5,
        dropout: float = 0.1,
        gated_layers: list[int] | None = None,
        intermediate_size: int | None = None,
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__()
        if threshold < 0 or growth < 0:
            raise ConfigurationError("threshold and growth must be at least 0")
        files = transformer_files(model_name, serialization_dir)
        shape = BertShape.of(read_json(files / "config.json"), model_name)
        if intermediate_size is not None:
            if not 0 < intermediate_size <= shape.intermediate_size:
                raise ConfigurationError(
                    f"intermediate_size must be from 1 to {shape.intermediate_size}"
                )
            shape = shape._replace(intermediate_size=intermediate_size)
        self.threshold, self.growth = threshold, growth
        self._layout: type[PaddedRows] | None = None
        self._full_stop = Pieces(files).tokenizer.token_to_id(".") or -1
        self.inputs = BertInput(shape, dropout)
        layers = [BertLayer(shape, dropout) for _ in range(shape.num_hidden_layers)]
        self.layers = nn.ModuleList(layers)
        self._gated = sorted({*(range(len(layers)) if gated_layers is None else gated_layers)})
        if not (self._gated and 0 <= self._gated[0] <= self._gated[-1] < len(layers)):
            raise ConfigurationError(f"gated_layers must name layers from 0 to {len(layers) - 1}")
        self.gates = nn.ModuleList(Gate(shape.hidden_size) for _ in self._gated)
        self._model_name = model_name
        if not weights_are_stored(serialization_dir):
            self.load_pretrained()

    def load_pretrained(self) -> None:
        from transformers import AutoModel

        bert = from_pretrained(AutoModel, self._model_name, dtype=torch.float32)
        copy_bert(bert, self.inputs, self.layers)

    @override
    def get_output_dim(self) -> int:
        return self.inputs.pieces.embedding_dim

    def prepare_for_export(self) -> None:
        self._layout = OneRow

    def rows(self, mask: Tensor) -> PaddedRows:
        """In the fastest layout for the device."""
        return (self._layout or (PackedRows if mask.is_cpu else PaddedRows))(mask)

    def forward(self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0) -> Tensor:
        raise ConfigurationError(
            "the qa_sieve embedder needs the qa_sieve model, to teach its gates"
        )

    def prune(self, passage: TextFieldTensors, layout: type[PaddedRows] | None = None) -> Pruned:
        (pieces,) = passage.values()
        ids, mask, types = (pieces[key] for key in ("piece_ids", "piece_mask", "type_ids"))
        features = GateFeatures.of(ids, mask, types, self._full_stop)
        rows = layout(mask) if layout else self.rows(mask)
        positions = (mask.cumsum(1) - 1) * mask
        states = self.inputs(*map(rows.take, (ids, positions, types, features.matches)))
        threshold: Tensor | float = self.threshold
        if self.training:
            draws = 2 * torch.rand(len(ids), 1, device=ids.device, generator=generator()) - 1
            threshold = threshold * _SPREAD**draws
        logits, read, gates = [], [mask], iter(self.gates)
        for number, layer in enumerate(self.layers):
            if number in self._gated:
                guess = next(gates)(states, rows, features)
                logits.append(rows.restore(guess))
                states = rows.keep(states, keep_mask(guess, features, threshold))
                read.append(rows.restore(rows.mask))
                features, threshold = features.narrowed(rows), threshold * self.growth
            states = layer(states, rows)
        grids = torch.stack(logits, -1), torch.stack(read, -1), read[-1][..., None]
        states, guesses, was_read, kept = (
            take_positions(grid, pieces["spans"][..., 0])
            for grid in (rows.restore(rows.spread(states)), *grids)
        )
        real = pieces["mask"]
        return Pruned(states, guesses, was_read & real[..., None], kept[..., 0] & real, read[1])
