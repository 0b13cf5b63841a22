"""Puts this package's commands into `allennlp`, before it reads its arguments."""

from typing import Any


def add_commands(module: Any) -> None:
    from qa_plugins.commands import calibrate, evaluate, finetune, predict, train  # noqa: F401
