"""Trainers' callbacks. The `qa_trainer` adds `qa_calibration` and `qa_epoch_line` by itself."""

import math
import sys
from typing import Any

from allennlp.training import TrainerCallback
from allennlp.training.metric_tracker import MetricTracker
from overrides import override

from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.tensors import save_tensors
from qa_plugins.training.loader import WindowLoader


@TrainerCallback.register("qa_calibration")
class CalibrationCallback(TrainerCallback):
    """Lets each validation fit s and `confidence`, in time to be saved with the best weights.

    It also raises the model's usual length of answer to cover the training data's.
    """

    @override(check_signature=False)
    def on_start(self, trainer: Any, is_primary: bool = True, **kwargs: Any) -> None:
        trainer.model.fits_calibration = True
        if isinstance(trainer.data_loader, WindowLoader):
            trainer.model.usual_length.clamp_(min=trainer.data_loader.usual_answer_length())

    @override(check_signature=False)
    def on_end(self, trainer: Any, **kwargs: Any) -> None:
        trainer.model.fits_calibration = False


@TrainerCallback.register("qa_epoch_line")
class EpochLineCallback(TrainerCallback):
    @override(check_signature=False)
    def on_epoch(
        self,
        trainer: Any,
        metrics: dict[str, Any],
        epoch: int,
        is_primary: bool = True,
        **kwargs: Any,
    ) -> None:
        shown = {
            "loss {:.3f}": "training_loss",
            "EM {:.1f}": "validation_exact",
            "F1 {:.1f}": "validation_f1",
            "AvNA {:.1f}": "validation_AvNA",
            "s {:.3g}": "validation_no_answer_factor",
            "{:.0f} windows/s": "training_windows_per_second",
        }
        parts = [form.format(metrics[key]) for form, key in shown.items() if key in metrics]
        best = ["best"] if metrics.get("best_epoch") == epoch else []
        if is_primary:
            print(
                f"epoch {epoch + 1}/{trainer._num_epochs}", *parts, *best, sep="  ", file=sys.stderr
            )


class _TrackerWithFloors(MetricTracker):
    """An epoch that is below any of `floors` is never the best."""

    def __init__(self, tracker: MetricTracker, floors: dict[str, float]) -> None:
        self.__dict__ = vars(tracker) | {"_floors": floors}

    @override
    def combined_score(self, metrics: dict[str, float]) -> float:
        if any(metrics[name] < floor for name, floor in self._floors.items()):
            return -math.inf
        return super().combined_score(metrics)


@TrainerCallback.register("qa_beat_the_start")
class BeatTheStartCallback(TrainerCallback):
    """The first weights are the best until an epoch validates better. It needs the `qa_trainer`.

    That epoch must also be as good in each metric of `no_worse`.
    """

    _SHOWN = {
        "f1": "F1",
        "HasAns_f1": "F1 on answerable questions",
        "NoAns_f1": "unanswerable ones refused, %",
        "no_answer_factor": "s",
    }

    def __init__(self, serialization_dir: str, no_worse: list[str] | None = None) -> None:
        super().__init__(serialization_dir)
        self._no_worse = no_worse or []

    @override(check_signature=False)
    def on_start(self, trainer: Any, is_primary: bool = True, **kwargs: Any) -> None:
        metrics = trainer._metrics  # checkpoints keep them
        if "best_epoch" not in metrics:
            trainer.model.fits_calibration, fits = False, trainer.model.fits_calibration
            start = trainer._validate()
            trainer.model.fits_calibration = fits
            trainer._metric_tracker.add_metrics(start)
            metrics["best_epoch"] = -1
            for name, value in start.items():
                metrics[f"start_validation_{name}"] = metrics[f"best_validation_{name}"] = value
            if is_primary:
                save_tensors(trainer._changing_state(), trainer._folder / BEST_WEIGHTS)
        floors = {name: metrics[f"start_validation_{name}"] for name in self._no_worse}
        trainer._metric_tracker = _TrackerWithFloors(trainer._metric_tracker, floors)

    @override(check_signature=False)
    def on_end(self, trainer: Any, is_primary: bool = True, **kwargs: Any) -> None:
        metrics = trainer._metrics
        lines = [f"{'':30}{'before':>8}{'after':>8}"]
        for name, label in self._SHOWN.items():
            if f"start_validation_{name}" in metrics:
                scores = (metrics[f"{when}_validation_{name}"] for when in ("start", "best"))
                lines.append(f"{label:30}" + "".join(f"{score:8.3g}" for score in scores))
        if metrics.get("best_epoch") == -1:
            lines.append("No epoch beat the model that training started from, so it is kept.")
        if is_primary and "best_epoch" in metrics:
            print(*lines, sep="\n", file=sys.stderr)
