"""A quick fingerprint of a module's weights, for naming what was computed from them."""

from torch import nn

from qa_plugins.cache import digest

_SAMPLES = 256  # of each tensor; training changes nearly every value


def fingerprint(module: nn.Module, *settings: object) -> str:
    samples = (
        each.flatten()[:: each.numel() // _SAMPLES + 1] for each in module.state_dict().values()
    )
    values = (sample.float().cpu().numpy().tobytes() for sample in samples)
    return digest(str(settings), *values).hex()[:16]
