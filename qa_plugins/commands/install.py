"""Puts this package's commands into `allennlp`, before it reads its arguments."""

import logging
from typing import Any


def add_commands(module: Any) -> None:
    # Replacing a stock command is logged, at every start.
    logging.getLogger("allennlp.common.registrable").addFilter(
        lambda record: not record.getMessage().endswith("overwriting with Subcommand")
    )
    from qa_plugins.commands import calibrate, evaluate, finetune, predict, report, serve, train  # noqa: F401
