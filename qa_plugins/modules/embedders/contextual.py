"""The base of pretrained embedders: pooling pieces to tokens, freezing, and caching."""

from functools import cached_property
from typing import Self

import torch
from allennlp.modules import TokenEmbedder
from overrides import override
from torch import Tensor, nn

from qa_plugins.cache import Store, digest
from qa_plugins.device import active_dtype
from qa_plugins.modules.identity import fingerprint

_PIECES_AT_ONCE = 1536
_LENGTH_STEP = 16


class ContextualEmbedder(TokenEmbedder):
    """A frozen network runs once for each question and window; later epochs read the disk."""

    ignores_padding = True  # if not, only rows of one length are run together

    def __init__(
        self, network: nn.Module, width: int, trainable: bool, cache_gigabytes: float
    ) -> None:
        super().__init__()
        self.network, self._width, self.trainable = network, width, trainable
        if not trainable:
            network.requires_grad_(False).eval()
        self._cache_gigabytes = 0 if trainable else cache_gigabytes
        self._caches = self._exported = False

    def prepare_for_export(self) -> None:
        """An exported graph gets one window a call, so it has no padding to shed."""
        self._exported, self._caches = True, False

    def run_network(self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor) -> Tensor:
        """(batch, pieces, width)"""
        raise NotImplementedError

    @override
    def get_output_dim(self) -> int:
        return self._width

    @override(check_signature=False)
    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.network.train(mode and self.trainable)
        # Only once training begins: prediction sees each text once, and should leave no trace.
        self._caches |= mode and self._cache_gigabytes > 0
        return self

    def forward(
        self,
        piece_ids: Tensor,
        piece_mask: Tensor,
        spans: Tensor,
        mask: Tensor,
        type_ids: Tensor | None = None,
    ) -> Tensor:
        """Gives (batch, tokens, width). `spans` is (batch, tokens, 2), and `mask` is by token."""
        types = torch.zeros_like(piece_ids) if type_ids is None else type_ids
        inputs = piece_ids, piece_mask, types, spans
        return self._cached(inputs, mask) if self._caches else self._pooled(*inputs)

    def _pooled(
        self, piece_ids: Tensor, piece_mask: Tensor, type_ids: Tensor, spans: Tensor
    ) -> Tensor:
        inputs = [self.fold(tensor) for tensor in (piece_ids, piece_mask, type_ids)]
        states = self.run_network(*inputs) if self._exported else self._run_in_parts(*inputs)
        return self.pool(states.reshape(piece_ids.size(0), -1, self._width), spans)

    def fold(self, pieces: Tensor) -> Tensor:
        """(batch, pieces) becomes the rows that the network reads."""
        return pieces

    def _run_in_parts(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        """A few rows at a time stay in the processor's cache, and shed the batch's padding."""
        if self.ignores_padding and (not ids.is_cpu or self.network.training):
            return self.run_network(ids, mask, types)
        lengths = mask.sum(1).tolist()
        order = sorted(filter(lengths.__getitem__, range(len(ids))), key=lambda row: -lengths[row])
        states = None
        while order:
            length = lengths[order[0]]
            rows = order[: max(_PIECES_AT_ONCE // length, 1)]
            if not self.ignores_padding:
                rows = [row for row in rows if lengths[row] == length]
            elif self.training:
                # oneDNN keeps a kernel for each shape. An epoch of new ones would fill its cache.
                rows = rows[: 1 << len(rows).bit_length() - 1]
                length = min(length + -length % _LENGTH_STEP, ids.size(1))
            part = self.run_network(*(tensor[rows, :length] for tensor in (ids, mask, types)))
            states = part.new_zeros(*ids.shape, self._width) if states is None else states
            states[rows, :length], order = part, order[len(rows) :]
        return torch.zeros(*ids.shape, self._width, device=ids.device) if states is None else states

    def pool(self, states: Tensor, spans: Tensor) -> Tensor:
        """The mean of each token's pieces."""
        steps = torch.arange(states.size(1), device=states.device)
        member = ((spans[..., :1] <= steps) & (steps < spans[..., 1:])).to(states.dtype)
        return (member / member.sum(-1, keepdim=True).clamp(min=1)) @ states

    @cached_property
    def _store(self) -> Store:
        """Named after the weights, which are in place by the first batch."""
        return Store(
            f"states-{fingerprint(self.network, self.network.config)}", self._cache_gigabytes
        )

    def _cached(self, inputs: tuple[Tensor, ...], mask: Tensor) -> Tensor:
        dtype = active_dtype(next(self.network.parameters()))
        lengths = mask.sum(1).tolist()
        ids, real, types, spans = (tensor.cpu().numpy() for tensor in inputs)
        keys = [
            digest(
                str(dtype),
                *(
                    part.tobytes()
                    for part in (ids[row, real[row]], types[row, real[row]], spans[row, :length])
                ),
            )
            for row, length in enumerate(lengths)
        ]

        def compute(rows: list[int]) -> list[bytes]:
            pooled = self._pooled(*(tensor[rows] for tensor in inputs)).to("cpu", dtype)
            raw = pooled.contiguous().view(torch.uint8).numpy()
            return [states[: lengths[row]].tobytes() for states, row in zip(raw, rows, strict=True)]

        batch = torch.zeros(*mask.shape, self._width, dtype=dtype)
        for target, value in zip(batch, self._store.fetch(keys, compute), strict=True):
            memoryview(target.view(torch.uint8).numpy()).cast("B")[: len(value)] = value
        return batch.to(mask.device)
