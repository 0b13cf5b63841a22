"""Has torch.compile fuse the small layers of a long run on a GPU."""

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from qa_plugins.modules.attention import RelativeSelfAttention
from qa_plugins.modules.encoders.qanet import Sublayer

_FEWEST_STEPS = 3000  # compiling takes about as long as it saves in these


def _has_tools() -> bool:
    """Triton builds its launchers with a C compiler, against Python's headers."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return bool(compiler and headers.exists() and find_spec("triton"))


def compile_if_it_pays(model: nn.Module, steps: int) -> None:
    """Sublayers of one kind share their compiled code, at every length."""
    sublayers = [each for each in model.modules() if isinstance(each, Sublayer)]
    if any(isinstance(each.layer, RelativeSelfAttention) for each in sublayers):
        return  # torch 2.11's compiler fails on its shifted scores
    if sublayers and steps >= _FEWEST_STEPS and _has_tools():
        from torch.fx.experimental import _config

        torch._dynamo.config.suppress_errors = True  # what it cannot compile runs as written
        _config.use_duck_shape = False  # or sizes that happen to be equal are taken to stay so
        for sublayer in sublayers:
            sublayer.scaled = torch.compile(sublayer.scaled, dynamic=True)  # type: ignore[method-assign]
