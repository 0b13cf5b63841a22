"""What a trainer writes into a checkpoint, and how it takes up from one."""

import math
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from allennlp.training import GradientDescentTrainer
from allennlp.training.trainer import TrainerCheckpoint
from overrides import override

from qa_plugins.archives.layout import BEST_WEIGHTS, INITIAL_WEIGHTS
from qa_plugins.archives.tensors import load_tensors, save_tensors
from qa_plugins.errors import InputError
from qa_plugins.training.loss_meter import LossMeter


class RecoverableTrainer(GradientDescentTrainer):
    """Tensors that are never trained are written once, with the initial weights."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._folder = Path(self._serialization_dir)
        self._loss_meter = LossMeter(self.cuda_device)
        self._metrics: dict[str, Any] = {}
        self._seconds = 0.0

    def _steps_per_epoch(self) -> int | None:
        try:
            return math.ceil(len(self.data_loader) / self._num_gradient_accumulation_steps)
        except TypeError:
            return None

    def _maybe_checkpoint(self) -> None:
        if self._checkpointer is not None:
            done = self._epochs_completed, self._batches_in_epoch_completed
            self._checkpointer.maybe_save_checkpoint(self, *done)

    def _changing_state(self) -> dict[str, torch.Tensor]:
        parameters = self.model.named_parameters(remove_duplicate=False)
        # What a schedule has frozen since may have been trained first.
        trained = {each for group in self.optimizer.param_groups for each in group["params"]}
        frozen = {name for name, each in parameters if not (each.requires_grad or each in trained)}
        return {
            name: value for name, value in self.model.state_dict().items() if name not in frozen
        }

    def _check_finite(self) -> None:
        self._loss_meter.synchronize()
        trained = (each for each in self.model.parameters() if each.requires_grad)
        if not torch.stack([each.isfinite().all() for each in trained]).all():
            raise FloatingPointError("the weights are no longer finite")

    def _stateful(self) -> dict[str, Any]:
        components = {
            "metric_tracker": self._metric_tracker,
            "optimizer": self.optimizer,
            "learning_rate_scheduler": self._learning_rate_scheduler,
            "momentum_scheduler": self._momentum_scheduler,
            "moving_average": self._moving_average,
            "loss_meter": self._loss_meter,
            **{f"callback_{index}": callback for index, callback in enumerate(self._callbacks)},
        }
        return {name: each for name, each in components.items() if each is not None}

    @override
    def get_checkpoint_state(self) -> TrainerCheckpoint:
        self._check_finite()
        state = {name: each.state_dict() for name, each in self._stateful().items()}
        state |= {
            "epochs_completed": self._epochs_completed,
            "batches_in_epoch_completed": self._batches_in_epoch_completed,
            "total_batches_completed": self._total_batches_completed,
            "steps_per_epoch": self._steps_per_epoch(),
            "metrics": self._metrics,
            "seconds": self._seconds,
        }
        return TrainerCheckpoint(self._changing_state(), state)

    @override
    def _maybe_restore_checkpoint(self) -> None:
        initial = self._folder / INITIAL_WEIGHTS
        resumed = initial.exists()
        found = [self._checkpointer.load_checkpoint() if self._checkpointer else None]
        if self._distributed:  # machines may have been killed at different checkpoints
            dist.broadcast_object_list(found)
            dist.barrier()
        if resumed:
            self.model.load_state_dict(load_tensors(initial))
        elif self._primary:
            save_tensors(self.model.state_dict(), initial)
        if found[0] is None:
            if self._moving_average is not None:
                weights = {name: each.data for name, each in self._pytorch_model.named_parameters()}
                self._moving_average.load_state_dict({"shadows": weights})
            return
        model_state, state = found[0]
        if state["steps_per_epoch"] != self._steps_per_epoch():
            raise InputError("the training data is not what the checkpoint was trained on")
        state.setdefault("loss_meter", state.get("tally"))  # its name in formats 1 and 2
        self.model.load_state_dict(model_state, strict=False)
        for name, each in self._stateful().items():
            each.load_state_dict(state[name])
        self._epochs_completed = state["epochs_completed"]
        self._batches_in_epoch_completed = state["batches_in_epoch_completed"]
        self._total_batches_completed = state["total_batches_completed"]
        self._metrics, self._seconds = state["metrics"], state["seconds"]

    @override
    def get_best_weights_path(self) -> str | None:
        best = self._folder / BEST_WEIGHTS
        return str(best.resolve()) if best.exists() else None
