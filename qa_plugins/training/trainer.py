"""AllenNLP's trainer, with a loop that recovers exactly and does not wait for the GPU."""

from typing import Any

from allennlp.common import Lazy
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader
from allennlp.models import Model
from allennlp.nn.parallel import DdpAccelerator, TorchDdpAccelerator
from allennlp.training import Checkpointer, Trainer, TrainerCallback
from allennlp.training.learning_rate_schedulers import LearningRateScheduler
from allennlp.training.momentum_schedulers import MomentumScheduler
from allennlp.training.moving_average import MovingAverage
from allennlp.training.optimizers import Optimizer
from overrides import override

from qa_plugins.device import chosen_cuda_device
from qa_plugins.training.callbacks import CalibrationCallback, EpochLineCallback
from qa_plugins.training.checkpointer import AtomicCheckpointer
from qa_plugins.training.epochs import EpochTrainer
from qa_plugins.training.loader import WindowLoader


@Trainer.register("qa_trainer", constructor="from_partial_objects")
class ReaderTrainer(EpochTrainer):
    """Takes the stock trainer's options, but for `use_amp`: the model chooses its precision.

    On one GPU it replays CUDA graphs where it knows that to be safe, unless `cuda_graphs` is false.
    """

    @classmethod
    @override(check_signature=False)
    def from_partial_objects(
        cls,
        model: Model,
        serialization_dir: str,
        data_loader: DataLoader,
        validation_data_loader: DataLoader | None = None,
        local_rank: int = 0,
        patience: int | None = None,
        validation_metric: str | list[str] = "+f1",
        num_epochs: int = 20,
        cuda_device: int | None = None,
        grad_norm: float | bool = False,
        grad_clipping: float | None = None,
        distributed: bool = False,
        world_size: int = 1,
        num_gradient_accumulation_steps: int = 1,
        use_amp: bool = False,
        no_grad: list[str] | None = None,
        optimizer: Lazy[Optimizer] = Lazy(Optimizer.default),
        learning_rate_scheduler: Lazy[LearningRateScheduler] | None = None,
        momentum_scheduler: Lazy[MomentumScheduler] | None = None,
        moving_average: Lazy[MovingAverage] | None = None,
        checkpointer: Lazy[Checkpointer] | None = Lazy(AtomicCheckpointer),
        callbacks: list[Lazy[TrainerCallback]] | None = None,
        enable_default_callbacks: bool = False,
        run_confidence_checks: bool = False,
        grad_scaling: bool = True,
        ddp_accelerator: DdpAccelerator | None = None,
        cuda_graphs: bool = True,
    ) -> Trainer:
        options = {
            name: value for name, value in locals().items() if name not in ("cls", "__class__")
        }
        if use_amp:
            raise ConfigurationError("use_amp is not needed: bf16 is used where the device has it")
        options["cuda_device"] = chosen_cuda_device(cuda_device)
        if distributed and ddp_accelerator is None:
            # Dropped layers have no gradient.
            options["ddp_accelerator"] = TorchDdpAccelerator(
                find_unused_parameters=True, cuda_device=cuda_device
            )
        if checkpointer and checkpointer._constructor is Checkpointer:
            checkpointer._params.params.setdefault("type", "qa_atomic")
        return super().from_partial_objects(**options)

    def __init__(self, *args: Any, patience: int | None = None, **kwargs: Any) -> None:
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
