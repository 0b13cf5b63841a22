"""Opens a MODEL in torch: an archive, shipped or not, a run folder, or a Hugging Face reader."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from allennlp.common import Registrable
from allennlp.common.checks import check_for_gpu
from allennlp.models import Model, load_archive

from qa_plugins.answering.pools import DEFAULT_BATCH_SIZE
from qa_plugins.answering.reader import Reader
from qa_plugins.archives.packing import read_config
from qa_plugins.archives.unpacking import HUB_PREFIX, find_archive, is_hugging_face, unpacked
from qa_plugins.backends.pytorch import torch_reader
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.device import chosen_cuda_device
from qa_plugins.errors import InputError, OtherModelError
from qa_plugins.models.span import SpanModel
from qa_plugins.registry import is_ours


class Opened(NamedTuple):
    reader: Reader
    config: dict[str, Any]
    folder: Path  # with the model's assets
    model: SpanModel
    dataset_reader: SquadReader


def is_reader(config: dict[str, Any]) -> bool:
    """Whether a config's model is a SpanModel, ours or somebody's subclass."""
    model = config.get("model")
    name = model.get("type") if isinstance(model, dict) else None
    if not isinstance(name, str):
        return False
    return is_ours(name) or issubclass(
        Registrable._registry[Model].get(name, [object])[0], SpanModel
    )


def reader_for(model: SpanModel, dataset_reader: SquadReader) -> Reader:
    """For what `load_archive` gave. An export on a CPU runs its graph, as in `qa_plugins.load`."""
    from qa_plugins.backends.onnx import onnx_reader

    exported = onnx_reader(*model.export) if model.export and model.device.type == "cpu" else None
    return exported or torch_reader(model, dataset_reader)


@contextmanager
def opened(
    model: str | os.PathLike[str],
    cuda_device: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    overrides: str | dict[str, Any] = "",
    weights_file: str | None = None,
) -> Iterator[Opened]:
    name = os.fspath(model)
    cuda_device = chosen_cuda_device(cuda_device)
    check_for_gpu(cuda_device)
    if is_hugging_face(name):
        if weights_file is not None:
            raise InputError(f"--weights-file is for archives, and {name} is not one")
        from qa_plugins.backends.hub import hub_model

        with tempfile.TemporaryDirectory(prefix="qa_plugins-") as scratch:
            source = name.removeprefix(HUB_PREFIX)
            with torch.inference_mode(False):
                network, dataset_reader, config = hub_model(source, scratch, cuda_device, overrides)
            reader = torch_reader(network, dataset_reader, batch_size)
            yield Opened(reader, config, Path(scratch), network, dataset_reader)
        return
    with unpacked(find_archive(name)) as folder:
        if not is_reader(read_config(folder, name)):
            raise OtherModelError(f"{name} is an AllenNLP model, but not a qa_plugins reader")
        archive = load_archive(folder, cuda_device, overrides, weights_file)
        if not isinstance(archive.validation_dataset_reader, SquadReader):
            raise OtherModelError(f"{name} does not use the qa_squad dataset reader")
        archive.model.export = None  # callers are here for torch, and may change the weights
        parts = archive.model, archive.validation_dataset_reader
        config = archive.config.as_dict(quiet=True)
        yield Opened(torch_reader(*parts, batch_size), config, folder, *parts)
