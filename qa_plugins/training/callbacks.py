"""Callbacks for any trainer. The `qa_trainer` adds both by itself."""

import sys
from typing import Any

from allennlp.training import TrainerCallback
from overrides import override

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
