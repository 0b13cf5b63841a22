"""Opens a MODEL for answering, on the lightest back end that can run it."""

import os
from typing import Any

from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
from qa_plugins.answering.reader import Reader
from qa_plugins.archives.unpacking import find_archive, is_export, is_hugging_face
from qa_plugins.backends.hardware import may_have_gpu
from qa_plugins.errors import require


def load(
    model: str | os.PathLike[str],
    *,
    cuda_device: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    overrides: str | dict[str, Any] = "",
    weights_file: str | None = None,
) -> Reader:
    """A GPU is used when there is one, unless `cuda_device` is -1.

    On a CPU an export runs on ONNX Runtime, unless the other arguments change its network.
    """
    name = os.fspath(model)
    if weights_file is None and not is_hugging_face(name):
        path = find_archive(name)
        if is_export(path) and _on_cpu(cuda_device):
            from qa_plugins.backends.onnx import onnx_reader

            if reader := onnx_reader(path, overrides, batch_size):
                return reader
    require("allennlp")
    from qa_plugins.backends.opening import opened

    with opened(name, cuda_device, batch_size, overrides, weights_file) as found:
        return found.reader


def _on_cpu(cuda_device: int | None) -> bool:
    if cuda_device is None and may_have_gpu():
        from qa_plugins.device import default_cuda_device

        cuda_device = default_cuda_device()
    return cuda_device is None or cuda_device < 0
