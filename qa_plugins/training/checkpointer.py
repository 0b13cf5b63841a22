"""Checkpoints that are one file each, and appear only when whole."""

import re
import time
from pathlib import Path

import torch.distributed as dist
from allennlp.training import Checkpointer, Trainer
from allennlp.training.trainer import TrainerCheckpoint
from overrides import override

from qa_plugins.archives.layout import FORMAT_VERSION
from qa_plugins.archives.tensors import load_tensors, save_tensors
from qa_plugins.errors import InputError


@Checkpointer.register("qa_atomic")
class AtomicCheckpointer(Checkpointer):
    def __init__(
        self,
        serialization_dir: str,
        save_completed_epochs: bool = True,
        save_every_num_seconds: float | None = None,
        save_every_num_batches: int | None = 500,
        keep_most_recent_by_count: int | None = 2,
    ) -> None:
        super().__init__(
            serialization_dir,
            save_completed_epochs,
            None,  # each worker would go by its own clock
            save_every_num_batches,
            keep_most_recent_by_count,
        )
        self._seconds = save_every_num_seconds

    def _time_is_up(self) -> bool:
        """By the first worker's clock, since all of them must take part in a checkpoint."""
        if self._seconds is None:
            return False
        due = [time.time() - self._last_save_time >= self._seconds]
        if dist.is_initialized():
            dist.broadcast_object_list(due)
        return due[0]

    @override
    def maybe_save_checkpoint(
        self, trainer: Trainer, num_epochs_completed: int, num_batches_in_epoch_completed: int
    ) -> bool:
        if self._time_is_up():
            self.save_checkpoint(trainer)
            return True
        done = num_epochs_completed, num_batches_in_epoch_completed
        return super().maybe_save_checkpoint(trainer, *done)

    def _paths(self) -> list[Path]:
        """Oldest first."""
        paths = Path(self._serialization_dir).glob("checkpoint_e*_b*.th")
        return sorted(paths, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])

    @override
    def save_checkpoint(self, trainer: Trainer) -> None:
        model_state, state = trainer.get_checkpoint_state()
        epochs, batches = state["epochs_completed"], state["batches_in_epoch_completed"]
        self._last_save_time = time.time()
        self._last_save_num_epochs_completed = epochs
        self._last_save_num_batches_in_epoch_completed = batches
        if trainer._primary:
            contents = {"format_version": FORMAT_VERSION, "model": model_state, "trainer": state}
            save_tensors(
                contents, Path(self._serialization_dir, f"checkpoint_e{epochs}_b{batches}.th")
            )
            if self._keep_most_recent_by_count is not None:
                for path in self._paths()[: -max(self._keep_most_recent_by_count, 1)]:
                    path.unlink()

    @override
    def find_latest_checkpoint(self) -> None:
        return None  # stock callers expect a pair of files, and save the weights themselves without

    @override
    def load_checkpoint(self) -> TrainerCheckpoint | None:
        if not (paths := self._paths()):
            return None
        contents = load_tensors(paths[-1])
        if contents["format_version"] > FORMAT_VERSION:
            raise InputError(f"{paths[-1]} was written by a newer qa_plugins. Upgrade it.")
        return TrainerCheckpoint(contents["model"], contents["trainer"])
