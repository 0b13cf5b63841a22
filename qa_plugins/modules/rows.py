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
    """States are (tokens, width), so padding and dropped tokens cost nothing."""

    def take(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self._places())

    def spread(self, states: Tensor) -> Tensor:
        grid = states.new_zeros(self.mask.numel(), states.size(1))
        return grid.index_copy_(0, self._places(), states).unflatten(0, self.mask.shape)

    def keep(self, states: Tensor, kept: Tensor) -> Tensor:
        return super().keep(states.index_select(0, self.take(kept).nonzero()[:, 0]), kept)

    def attend(self, projected: Tensor, num_heads: int) -> Tensor:
        rows = projected[None].split(self.mask.sum(1).tolist(), 1)
        return torch.cat([_attended(row, None, num_heads) for row in rows], 1)[0]

    def _places(self) -> Tensor:
        return self.mask.flatten().nonzero()[:, 0]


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
