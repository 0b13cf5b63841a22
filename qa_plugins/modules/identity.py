"""A fingerprint of a module's weights, for naming what was computed from them."""

import hashlib

import torch
from torch import nn


def fingerprint(module: nn.Module, *settings: object) -> str:
    hasher = hashlib.sha256(str(settings).encode())
    for name, tensor in module.state_dict().items():
        hasher.update(str((name, tensor.dtype, tensor.shape)).encode())
        hasher.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()[:16]
