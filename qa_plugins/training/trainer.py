"""AllenNLP's trainer, with a loop that recovers exactly and does not wait for the GPU."""

import datetime
import inspect
import itertools
import json
import random
import time
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
import torch.distributed as dist
from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import lazy_groups_of, peak_cpu_memory
from allennlp.nn.parallel import DdpAccelerator, TorchDdpAccelerator
from allennlp.training import GradientDescentTrainer, Trainer, TrainerCallback
from overrides import override

from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.tensors import load_tensors, save_tensors
from qa_plugins.data.batching import micro_batch_tokens, micro_batches
from qa_plugins.memory import FreedMemory
from qa_plugins.progress import progress
from qa_plugins.threads import WORKER_THREADS, has_worker_threads
from qa_plugins.training.callbacks import CalibrationCallback, EpochLineCallback
from qa_plugins.training.checkpointer import AtomicCheckpointer
from qa_plugins.training.compiling import compile_if_it_pays
from qa_plugins.training.cuda_graphs import CudaGraphRunner
from qa_plugins.training.loader import WindowLoader, worker
from qa_plugins.training.loss_meter import LossMeter
from qa_plugins.training.micro_batches import MicroBatchRunner, Part, is_plain
from qa_plugins.training.recovery import RecoverableTrainer
from qa_plugins.training.run_folder import step_taken
from qa_plugins.writing import replacing


@Trainer.register("qa_trainer", constructor="from_partial_objects")
class ReaderTrainer(RecoverableTrainer):
    """Takes the stock trainer's options, but for `use_amp`: the model chooses its precision.

    On one GPU it replays CUDA graphs where it knows that to be safe, unless `cuda_graphs` is false.
    """

    @classmethod
    @override(check_signature=False)
    def from_partial_objects(  # the signature is set below, from the stock one
        cls, ddp_accelerator: DdpAccelerator | None = None, **options: Any
    ) -> Trainer:
        if options.get("use_amp"):
            raise ConfigurationError("use_amp is not needed: bf16 is used where the device has it")
        if options.get("distributed") and ddp_accelerator is None:
            # Dropped layers have no gradient.
            ddp_accelerator = TorchDdpAccelerator(
                find_unused_parameters=True, cuda_device=options["cuda_device"]
            )
        if options.get("checkpointer"):
            options["checkpointer"]._params.params.setdefault("type", "qa_atomic")
        defaults = {
            "validation_metric": "+f1",
            "checkpointer": Lazy(AtomicCheckpointer),
            "enable_default_callbacks": False,
            "run_confidence_checks": False,  # it rejects any bias before a LayerNorm
        }
        return super().from_partial_objects(ddp_accelerator=ddp_accelerator, **defaults | options)

    def __init__(
        self, *args: Any, patience: int | None = None, cuda_graphs: bool = True, **kwargs: Any
    ) -> None:
        # The stock constructor warns when there is no early stopping.
        super().__init__(*args, patience=2**31 if patience is None else patience, **kwargs)
        if self._ddp_wrapped_model is not None and self._ddp_wrapped_model.is_sharded:
            raise ConfigurationError("qa_trainer does not support a sharded ddp_accelerator")
        if self._num_epochs < 1:
            raise ConfigurationError("num_epochs must be at least 1")
        self._callbacks += [
            CalibrationCallback(str(self._folder)),
            EpochLineCallback(str(self._folder)),
        ]
        for loader, training in ((self.data_loader, True), (self._validation_data_loader, False)):
            if isinstance(loader, WindowLoader):
                loader.training = training
        for group in self.optimizer.param_groups:
            fast = "fused" if isinstance(self.optimizer, torch.optim.Adam) else "foreach"
            if group.get(fast, False) is None:
                group[fast] = True
        self._freed = FreedMemory(allowance_gigabytes=2.2)
        self._micro_batch_tokens = micro_batch_tokens(self.model)
        self._seed, self._cuda_graphs = torch.initial_seed(), cuda_graphs

    @cached_property
    def _runner(self) -> MicroBatchRunner | None:
        """The device's fast way, if it is safe. Chosen at the first step, when hooks are set."""
        if self._distributed or not (
            isinstance(self.data_loader, WindowLoader)
            and all(type(c).on_backward is TrainerCallback.on_backward for c in self._callbacks)
            and is_plain(self.model)
        ):
            return None
        if self.cuda_device.type == "cpu":
            return MicroBatchRunner(self.model, self._forward) if has_worker_threads() else None
        if not self._cuda_graphs:
            return None
        epochs_left = self._num_epochs - self._epochs_completed
        compile_if_it_pays(self.model, epochs_left * len(self.data_loader))
        return CudaGraphRunner(self.model, self._forward)

    def _forward(self, part: dict[str, Any]) -> dict[str, Any]:
        self._freed.release_if_over()
        return self.batch_outputs(part, for_training=True)

    @override
    def _try_train(self) -> tuple[dict[str, Any], int]:
        while (
            self._epochs_completed < self._num_epochs
            and not self._metric_tracker.should_stop_early()
        ):
            epoch = self._epochs_completed
            training = self._train_epoch(epoch)
            self._finish_epoch(epoch, training)
        if (self._folder / BEST_WEIGHTS).exists():
            self.model.load_state_dict(load_tensors(self._folder / BEST_WEIGHTS), strict=False)
        return self._metrics, self._epochs_completed - 1

    def _reseed(self, *place: object) -> None:
        """Randomness depends only on where training is, so a checkpoint need not store any."""
        random.seed(str((self._seed, worker()[0], *place)))
        torch.manual_seed(random.getrandbits(63))

    def _remaining_batches(self, epoch: int) -> Iterable[dict[str, Any]]:
        done = self._batches_in_epoch_completed * self._num_gradient_accumulation_steps
        self._reseed("epoch", epoch)
        if isinstance(self.data_loader, WindowLoader):
            self.data_loader.start_at(epoch, done)
            return self.data_loader
        return itertools.islice(self.data_loader, done, None)

    @override
    def _train_epoch(self, epoch: int) -> dict[str, float]:
        self._pytorch_model.train()
        groups = lazy_groups_of(
            self._remaining_batches(epoch), self._num_gradient_accumulation_steps
        )
        bar = progress(
            groups,
            f"epoch {epoch + 1}/{self._num_epochs}",
            "batch",
            total=self._steps_per_epoch(),
            initial=self._batches_in_epoch_completed,
            shown=self._primary,
        )
        self._loss_meter.resume()
        for group in bar:
            outputs, norm = self._step(group)
            self._batches_in_epoch_completed += 1
            self._total_batches_completed += 1
            metrics = self._loss_meter.add(
                torch.stack([each["loss"].detach() for each in outputs]).sum(), group
            )
            bar.set_postfix_str(f"loss {metrics['loss']:.3f}", refresh=False)
            for callback in self._callbacks:
                callback.on_batch(
                    self,
                    group,
                    outputs,
                    metrics,
                    epoch,
                    self._batches_in_epoch_completed,
                    is_training=True,
                    is_primary=self._primary,
                    batch_grad_norm=norm,
                )
            if self._total_batches_completed == 1 and self._primary:
                self._check_finite()
                step_taken(self._folder)
            self._maybe_checkpoint()
        self._check_finite()
        return self._loss_meter.summary() | self.model.get_metrics(reset=True)

    def _step(self, group: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], Any]:
        step = self._total_batches_completed + 1
        self._reseed("step", step)
        if self._runner and self._runner.is_outdated():
            del self._runner
            self.optimizer.zero_grad()
        lanes = WORKER_THREADS if self._runner and self.cuda_device.type == "cpu" else 1
        parts = [
            (part, share / len(group))
            for batch in group
            for part, share in micro_batches(batch, self._micro_batch_tokens, lanes)
        ]
        outputs = (self._runner or self._backpropagate)(parts)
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

    def _backpropagate(self, parts: list[Part]) -> list[dict[str, Any]]:
        self.optimizer.zero_grad()
        outputs: list[dict[str, Any]] = []
        for part, share in parts:
            last = len(outputs) == len(parts) - 1  # workers exchange gradients once a step
            with nullcontext() if last or not self._distributed else self._pytorch_model.no_sync():
                outputs.append(self._forward(part))
                outputs[-1]["loss"] = outputs[-1]["loss"] * share
                called = False
                for callback in self._callbacks:
                    called |= callback.on_backward(self, outputs[-1], called)
                if not called:
                    outputs[-1]["loss"].backward()
        return outputs

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        """On the bare model: workers have uneven numbers of batches, and meet only at the end."""
        self.model.eval()
        totals = torch.zeros(2, device=self.cuda_device)
        for batch in progress(
            self._validation_data_loader, "validating", "batch", shown=self._primary
        ):
            self._freed.release_if_over()
            totals[0] += self.model(**batch).get("loss", 0.0)
            totals[1] += 1
        if self._distributed:
            dist.all_reduce(totals)
        return self.model.get_metrics(reset=True) | {"loss": (totals[0] / totals[1]).item()}

    def _finish_epoch(self, epoch: int, training: dict[str, float]) -> None:
        metrics, started, score = self._metrics, time.time(), None
        metrics |= {"epoch": epoch} | {f"training_{key}": value for key, value in training.items()}
        validates = self._validation_data_loader is not None and self._should_validate_this_epoch
        if self._moving_average is not None:
            self._moving_average.assign_average_value()
        if validates:
            validation = self._validate()
            score = self._metric_tracker.combined_score(validation)
            self._metric_tracker.add_metrics(validation)
            metrics |= {f"validation_{key}": value for key, value in validation.items()}
            if self._metric_tracker.is_best_so_far():
                metrics |= {f"best_validation_{key}": value for key, value in validation.items()}
        if (
            self._metric_tracker.is_best_so_far()
            if validates
            else "best_validation_loss" not in metrics
        ):
            metrics["best_epoch"] = epoch
            # Before the checkpoint: a run that is killed between the two repeats this step.
            if self._primary:
                save_tensors(self._changing_state(), self._folder / BEST_WEIGHTS)
        if self._moving_average is not None:
            self._moving_average.restore()

        self._seconds += self._loss_meter.seconds + time.time() - started
        metrics["training_duration"] = str(datetime.timedelta(seconds=round(self._seconds)))
        metrics["peak_memory_MB"] = max(peak_cpu_memory().values()) / 2**20
        if self._primary:
            with replacing(self._folder / f"metrics_epoch_{epoch}.json") as draft:
                draft.write_text(json.dumps(metrics, indent=2))
        for scheduler in filter(None, (self._learning_rate_scheduler, self._momentum_scheduler)):
            scheduler.step(score)
        for callback in self._callbacks:
            callback.on_epoch(self, metrics=metrics, epoch=epoch, is_primary=self._primary)
        self._epochs_completed, self._batches_in_epoch_completed = epoch + 1, 0
        self._loss_meter = LossMeter(self.cuda_device)
        self._maybe_checkpoint()
        if self._distributed:
            dist.barrier()


# AllenNLP reads a constructor's signature as its config schema. The stock one ends in **kwargs,
# which lets a misspelt key pass in silence.
_stock = inspect.signature(GradientDescentTrainer.from_partial_objects.__func__)
ReaderTrainer.from_partial_objects.__func__.__signature__ = _stock.replace(  # type: ignore[attr-defined]
    parameters=[
        *(each for each in _stock.parameters.values() if each.kind != each.VAR_KEYWORD),
        inspect.signature(ReaderTrainer.__init__).parameters["cuda_graphs"],
    ]
)
