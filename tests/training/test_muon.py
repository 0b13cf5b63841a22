import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from qa_plugins.training.muon import Muon

MATRICES = {"wide.weight", "tall.weight", "twin.weight"}


def network():
    torch.manual_seed(0)
    layers = {"wide": (48, 16), "tall": (16, 32), "twin": (16, 32), "output": (32, 1)}
    return nn.ModuleDict(
        {name: nn.Linear(*sizes) for name, sizes in layers.items()}
        | {name: nn.Embedding(20, 48) for name in ("embedding", "pieces")}
    )


def train(model, optimizers, steps):
    for step in steps:
        generator = torch.Generator().manual_seed(step)
        for parameter in model.parameters():
            parameter.grad = torch.randn(parameter.shape, generator=generator)
        if step == 1:  # as when stochastic depth skips a layer
            model["twin"].weight.grad = None
        for optimizer in optimizers:
            optimizer.step()
    return model.state_dict()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_matrices_move_as_under_torchs_muon_and_the_rest_as_under_adamw(monkeypatch, precision):
    monkeypatch.setenv("QA_PRECISION", precision)
    ours, theirs, start = network(), network(), network().state_dict()
    named, options = dict(theirs.named_parameters()), {"lr": 0.05, "weight_decay": 0.5}
    references = (
        torch.optim.Muon(
            [named.pop(n) for n in MATRICES], adjust_lr_fn="match_rms_adamw", **options
        ),
        torch.optim.AdamW(named.values(), betas=(0.9, 0.99), **options),
    )
    expected = train(theirs, references, range(4))
    found = train(ours, [Muon(list(ours.named_parameters()), **options)], range(4))
    for name, value in expected.items():
        share = 0.05 if name in MATRICES else 1e-4  # torch's always works in bf16
        assert (found[name] - value).norm() < share * (value - start[name]).norm()
    assert all(each.grad is not None for each in ours.parameters())


def test_it_carries_on_from_its_stored_state():
    model, unbroken = network(), network()
    first, second = (Muon(list(model.named_parameters())) for _ in range(2))
    train(model, [first], range(2))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    expected = train(unbroken, [Muon(list(unbroken.named_parameters()))], range(4))
    assert_close(train(model, [second], range(2, 4)), expected, atol=0, rtol=0)
