"""The loop over epochs: batches, validation, the best weights and checkpoints."""

import datetime
import itertools
import json
import time
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from allennlp.common.util import lazy_groups_of, peak_cpu_memory
from overrides import override

from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.tensors import load_tensors, save_tensors
from qa_plugins.progress import progress
from qa_plugins.training.loader import WindowLoader
from qa_plugins.training.loss_meter import LossMeter
from qa_plugins.training.run_folder import step_taken
from qa_plugins.training.steps import SteppingTrainer
from qa_plugins.writing import replacing


class EpochTrainer(SteppingTrainer):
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
            bar.note(f"loss {metrics['loss']:.3f}")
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
            if self._total_batches_completed == 1:
                self._check_finite()
                if self._primary:
                    step_taken(self._folder)
            self._maybe_checkpoint()
        self._check_finite()
        return self._loss_meter.summary() | self.model.get_metrics(reset=True)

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
