"""Ways to hold a batch whose rows lose tokens from layer to layer."""

import torch
from torch import Tensor

from qa_plugins.modules.attend import attend, split_heads
from qa_plugins.modules.masking import mask_bias


class PaddedRows:
    """States are (batch, length, width), and a dropped token is only masked.

    Shapes never depend on values, so a GPU need not report to the host.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def take(self, grid: Tensor) -> Tensor:
        """From (batch, length, ...) to the layout of the states."""
        return grid

    def spread(self, states: Tensor) -> Tensor:
        """To (batch, length, width), with zeros where there is no token."""
        return states * self.mask[..., None]

    def keep(self, states: Tensor, kept: Tensor) -> Tensor:
        self.mask = self.mask & kept
        return states

    def narrow(self, grid: Tensor) -> Tensor:
        """A grid from before the last `keep`, as long as `mask`."""
        return grid

    def restore(self, grid: Tensor) -> Tensor:
        """A grid that is as long as `mask`, at the length that the rows started with."""
        return grid

    def attend(self, projected: Tensor, num_heads: int) -> Tensor:
        return _attended(projected, self.mask, num_heads)


class PackedRows(PaddedRows):
    """States are (tokens, width), so padding and dropped tokens cost nothing.

    In bf16, oneDNN compiles a product anew for each shape. So a few spare tokens, which nothing
    reads, round their number up, and attention is in fp32.
    """

    def take(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, _with_spares(self._places()))

    def spread(self, states: Tensor) -> Tensor:
        grid, places = states.new_zeros(self.mask.numel(), states.size(1)), self._places()
        return grid.index_copy_(0, places, states[: len(places)]).unflatten(0, self.mask.shape)

    def keep(self, states: Tensor, kept: Tensor) -> Tensor:
        staying = kept.flatten()[self._places()].nonzero()[:, 0]
        return super().keep(states.index_select(0, _with_spares(staying)), kept)

    def attend(self, projected: Tensor, num_heads: int) -> Tensor:
        lengths = self.mask.sum(1).tolist()
        *rows, spare = projected[None].float().split([*lengths, len(projected) - sum(lengths)], 1)
        with torch.autocast("cpu", enabled=False):
            attended = [_attended(row, None, num_heads) for row in rows]
        blank = spare.new_zeros(1, spare.size(1), spare.size(2) // 3)
        return torch.cat([*attended, blank], 1)[0].to(projected.dtype)

    def _places(self) -> Tensor:
        return self.mask.flatten().nonzero()[:, 0]


def _with_spares(indices: Tensor) -> Tensor:
    """Under autocast, one of eight lengths between each power of two and the next."""
    step = 2 ** max(len(indices).bit_length() - 4, 0) if torch.is_autocast_enabled("cpu") else 1
    return torch.nn.functional.pad(indices, (0, -len(indices) % step))


class OneRow(PaddedRows):
    """One row with no padding, for an export. Its grids shrink with it, so gates cost less."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__(mask)
        self._steps = self._places = torch.arange(mask.size(1), device=mask.device)

    def spread(self, states: Tensor) -> Tensor:
        return states

    def keep(self, states: Tensor, kept: Tensor) -> Tensor:
        self._staying = kept.nonzero()[:, 1]
        self._places = self._places.index_select(0, self._staying)
        self.mask = self.narrow(self.mask)
        return self.narrow(states)

    def narrow(self, grid: Tensor) -> Tensor:
        return grid.index_select(1, self._staying)

    def restore(self, grid: Tensor) -> Tensor:
        present = self._steps[:, None] == self._places  # (first length, length)
        found = grid.index_select(1, present.long().argmax(1))
        here = present.any(1).view(1, -1, *[1] * (grid.dim() - 2))
        return found & here if grid.dtype == torch.bool else found * here

    def attend(self, projected: Tensor, num_heads: int) -> Tensor:
        return _attended(projected, None, num_heads)


def _attended(projected: Tensor, mask: Tensor | None, num_heads: int) -> Tensor:
    if mask is None:
        bias = projected.new_zeros(1, 1, 1, projected.size(1))
    else:
        bias = mask_bias(mask[:, None, None], projected.dtype)
    query, key, value = split_heads(projected, num_heads)
    return attend(query, key, value, bias).transpose(1, 2).flatten(2)
