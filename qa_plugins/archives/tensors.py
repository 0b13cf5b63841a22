"""Reading and writing tensor files."""

import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from qa_plugins.errors import InputError
from qa_plugins.writing import replacing

_DAMAGE = (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError)


def load_tensors(path: Path | str) -> dict[str, Any]:
    """Tensors and plain values only: a file that asks to run code is refused."""
    try:
        if Path(path).suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (*_DAMAGE, safetensors.SafetensorError) as error:
        raise InputError(f"{Path(path).name} is damaged, or holds more than tensors") from error
    if not isinstance(state, dict):
        raise InputError(f"{Path(path).name} does not hold named tensors")
    return state


def save_tensors(state: dict[str, Any], path: Path) -> None:
    try:
        with replacing(path) as draft, draft.open("wb") as stream:
            torch.save(state, stream)
    except (OSError, RuntimeError) as error:  # torch wraps the OSError of a full disk
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise OSError(f"could not write {path} ({cause}). Earlier files are intact.") from error
