"""One step of training, by the fastest way that is safe for the model and the device."""

import random
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
from allennlp.training import TrainerCallback

from qa_plugins.data.batching import micro_batch_tokens, micro_batches
from qa_plugins.memory import FreedMemory
from qa_plugins.modules.preparing import prepare_for_torch
from qa_plugins.threads import WORKER_THREADS, has_worker_threads
from qa_plugins.training.compiling import compile_if_it_pays
from qa_plugins.training.cuda_graphs import CudaGraphRunner
from qa_plugins.training.loader import WindowLoader, worker
from qa_plugins.training.micro_batches import MicroBatch, MicroBatchRunner, is_plain
from qa_plugins.training.recovery import RecoverableTrainer


class SteppingTrainer(RecoverableTrainer):
    def __init__(self, *args: Any, cuda_graphs: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for group in self.optimizer.param_groups:
            fast = "fused" if isinstance(self.optimizer, torch.optim.Adam) else "foreach"
            if group.get(fast, False) is None:
                group[fast] = True
        prepare_for_torch(self.model)
        self._freed = FreedMemory(allowance_gigabytes=2.2)
        self._micro_batch_tokens = micro_batch_tokens(self.model)
        self._seed, self._cuda_graphs = torch.initial_seed(), cuda_graphs

    @cached_property
    def _runner(self) -> MicroBatchRunner | None:
        """The device's fast way, if it is safe. Chosen at the first step, when hooks are set."""
        if self._distributed or not (
            isinstance(self.data_loader, WindowLoader)
            and all(type(c).on_backward is TrainerCallback.on_backward for c in self._callbacks)
            and is_plain(self.model, replayed=self.cuda_device.type != "cpu")
        ):
            return None
        if self.cuda_device.type == "cpu":
            return MicroBatchRunner(self.model, self._forward) if has_worker_threads() else None
        if not self._cuda_graphs:
            return None
        epochs_left = self._num_epochs - self._epochs_completed
        compile_if_it_pays(self.model, epochs_left * len(self.data_loader))
        return CudaGraphRunner(self.model, self._forward)

    def _forward(self, batch: dict[str, Any]) -> dict[str, Any]:
        self._freed.release_if_over()
        return self.batch_outputs(batch, for_training=True)

    def _reseed(self, *place: object) -> None:
        """Randomness depends only on where training is, so a checkpoint need not store any."""
        random.seed(str((self._seed, worker()[0], *place)))
        torch.manual_seed(random.getrandbits(63))

    def _step(self, group: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], Any]:
        step = self._total_batches_completed + 1
        self._reseed("step", step)
        if self._runner and self._runner.is_outdated():
            del self._runner
            self.optimizer.zero_grad()
        threads = WORKER_THREADS if self._runner and self.cuda_device.type == "cpu" else 1
        shares = [
            (rows, share / len(group))
            for batch in group
            for rows, share in micro_batches(batch, self._micro_batch_tokens, threads)
        ]
        outputs = (self._runner or self._backpropagate)(shares)
        norm = None
        if not isinstance(self._grad_norm, bool):
            norm = torch.nn.utils.clip_grad_norm_(
                self.model.parameters(), self._grad_norm, foreach=True
            )
        self.clip_gradient()
        for scheduler in filter(None, (self._learning_rate_scheduler, self._momentum_scheduler)):
            scheduler.step_batch(step)
        self.optimizer.step()
        if self._moving_average is not None:
            self._moving_average.apply(step)
        return outputs, norm

    def _backpropagate(self, shares: list[MicroBatch]) -> list[dict[str, Any]]:
        self.optimizer.zero_grad()
        outputs: list[dict[str, Any]] = []
        for rows, share in shares:
            last = len(outputs) == len(shares) - 1  # workers exchange gradients once a step
            with nullcontext() if last or not self._distributed else self._pytorch_model.no_sync():
                outputs.append(self._forward(rows))
                outputs[-1]["loss"] = outputs[-1]["loss"] * share
                called = False
                for callback in self._callbacks:
                    called |= callback.on_backward(self, outputs[-1], called)
                if not called:
                    outputs[-1]["loss"].backward()
        return outputs
