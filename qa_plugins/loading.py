"""Opens a MODEL for answering, on the lightest back end that can run it."""

import os
from typing import Any

from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
from qa_plugins.answering.reader import Reader
from qa_plugins.errors import require


def load(
    model: str | os.PathLike[str],
    *,
    cuda_device: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    overrides: str | dict[str, Any] = "",
    weights_file: str | None = None,
) -> Reader:
    """A GPU is used when there is one, unless `cuda_device` is -1."""
    require("allennlp")
    from qa_plugins.backends.opening import opened

    with opened(model, cuda_device, batch_size, overrides, weights_file) as found:
        return found.reader
