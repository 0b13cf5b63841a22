"""Our command's spawned workers. A user's error comes back as such, and not as a traceback."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch.multiprocessing import ProcessRaisedException, parent_process

from qa_plugins.commands.error_handler import is_users_error
from qa_plugins.commands.stock import import_users_plugins
from qa_plugins.errors import InputError
from qa_plugins.memory import own_process
from qa_plugins.training.stock import COMMAND_VARIABLE
from qa_plugins.writing import replacing

_MESSAGE = ".error.draft"


def patch_train_worker(train: Any) -> None:
    stock = train._train_worker

    @functools.wraps(stock)
    def worker(
        process_rank: int, params: Any, serialization_dir: Any, *args: Any, **kwargs: Any
    ) -> Any:
        ours = parent_process() is not None and os.environ.get(COMMAND_VARIABLE)
        if ours:
            own_process()
            train.import_plugins = import_users_plugins  # which starts seconds sooner
        try:
            return stock(process_rank, params, serialization_dir, *args, **kwargs)
        except Exception as error:
            if ours and is_users_error(error):
                with replacing(Path(serialization_dir, _MESSAGE)) as draft:
                    draft.write_text(str(error), "utf-8", "replace")
            raise

    train._train_worker = worker


@contextmanager
def workers_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except ProcessRaisedException:
        if not (folder / _MESSAGE).exists():
            raise
        message = (folder / _MESSAGE).read_text("utf-8")
        (folder / _MESSAGE).unlink()
        raise InputError(message) from None
