"""An epoch's running loss and speed."""

import math
import time
from typing import Any

import torch
import torch.distributed as dist
from allennlp.training.util import get_batch_size
from torch import Tensor

_GPU_STEPS_BETWEEN_READS = 50


class LossMeter:
    """Adds losses up on the device. Reading one makes the host wait, so a GPU is read rarely."""

    def __init__(self, device: torch.device) -> None:
        self._pending = torch.zeros(3, dtype=torch.float64, device=device)  # loss, steps, windows
        self._pending_steps = self._pending_windows = 0
        self._interval = 1 if device.type == "cpu" else _GPU_STEPS_BETWEEN_READS
        self._totals = [0.0, 0.0, 0.0]
        self._latest = 0.0
        self.seconds = 0.0
        self.resume()

    def resume(self) -> None:
        self._clock = time.perf_counter()

    def add(self, loss: Tensor, batches: list[dict[str, Any]]) -> dict[str, float]:
        self._pending[0] += loss
        self._pending_steps += 1
        self._pending_windows += sum(map(get_batch_size, batches))
        if self._pending_steps >= self._interval or not self._totals[1]:
            self.synchronize()
        return {"loss": self._totals[0] / self._totals[1], "batch_loss": self._latest}

    def synchronize(self) -> None:
        """Every worker calls this at the same steps, so that all of them stop together."""
        if not self._pending_steps:
            return
        self._pending[1], self._pending[2] = self._pending_steps, self._pending_windows
        if dist.is_initialized():
            dist.all_reduce(self._pending)
        pending = self._pending.tolist()
        if not math.isfinite(pending[0]):
            raise FloatingPointError("the loss is no longer finite")
        self._latest = pending[0] / pending[1]
        self._totals = [total + part for total, part in zip(self._totals, pending, strict=True)]
        self._pending.zero_()
        self._pending_steps = self._pending_windows = 0
        self.seconds += time.perf_counter() - self._clock
        self.resume()

    def summary(self) -> dict[str, float]:
        loss, steps, windows = self._totals
        return {
            "loss": loss / max(steps, 1),
            "windows_per_second": windows / max(self.seconds, 1e-9),
        }

    def state_dict(self) -> dict[str, Any]:
        return {"totals": self._totals, "seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals, self.seconds = state["totals"], state["seconds"]
