"""A learning rate that warms up, step by step, and then holds."""

import torch
from allennlp.training.learning_rate_schedulers import LearningRateScheduler
from overrides import override


@LearningRateScheduler.register("qa_warmup")
class Warmup(LearningRateScheduler):
    """QANet's schedule. Stock `constant_with_warmup` counts epochs where it says steps."""

    def __init__(self, optimizer: torch.optim.Optimizer, warmup_steps: int = 1000) -> None:
        super().__init__(optimizer)
        self.warmup_steps, self.steps = warmup_steps, 0

    @override
    def get_values(self) -> list[float]:
        share = min(self.steps / self.warmup_steps, 1) if self.warmup_steps else 1
        return [rate * share for rate in self.base_values]

    @override
    def step_batch(self, batch_num_total: int | None = None) -> None:
        self.steps = self.steps + 1 if batch_num_total is None else batch_num_total
        for group, rate in zip(self.optimizer.param_groups, self.get_values(), strict=True):
            group["lr"] = rate
