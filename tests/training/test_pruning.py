import pytest
import torch
from allennlp.common.checks import ConfigurationError
from torch.testing import assert_close

from qa_plugins.backends.opening import opened
from qa_plugins.training.pruning import PrunedInitializer, pruned
from tests.helpers import SAMPLE, allennlp, build, small_config

ON_THE_CPU = "{ trainer+: { cuda_device: -1 } }"


def moments(inputs):
    values = torch.nn.functional.pad(inputs, (0, 1), value=1).double()
    return values.T @ values


def test_copies_and_constants_go_first_and_the_rest_stand_in_for_them():
    torch.manual_seed(0)
    layer, free = torch.nn.Linear(12, 5), torch.randn(2000, 8)
    inputs = torch.cat([free[:, :2] + 1, torch.full((2000, 2), 3.0), free], 1)
    kept, weight, bias = pruned(layer.weight, layer.bias, moments(inputs), 8)
    assert kept.sum() == 8 and kept[6:].all()
    assert_close(inputs[:, kept] @ weight.T + bias, layer(inputs), atol=0.01, rtol=0)


def test_what_is_kept_is_the_least_squares_fit():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(20, 5), (torch.randn(2000, 20) @ torch.randn(20, 20)).relu()
    kept, weight, bias = pruned(layer.weight, layer.bias, moments(inputs), 9)
    design = torch.nn.functional.pad(inputs[:, kept], (0, 1), value=1)
    fit = torch.linalg.lstsq(design, layer(inputs).detach()).solution.T
    assert_close(torch.cat([weight, bias[:, None]], 1), fit, atol=0.01, rtol=0)


def test_a_narrower_sieve_starts_close_to_its_source(tmp_path, sources):
    config = small_config(tmp_path, "compact_deep", sources, ON_THE_CPU)
    allennlp("train", config, "-s", start := tmp_path / "wide")
    trainer = build(tmp_path, "compact", sources, f"{ON_THE_CPU} + {{ start:: '{start}' }}")
    narrow, seen = trainer.model.eval(), []
    with opened(start, cuda_device=-1) as source:
        wide = source.model
    assert narrow.relevance.score.weight.equal(wide.relevance.score.weight)
    ours, theirs = (each.embedder.layers[1] for each in (narrow, wide))
    theirs.inner.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    wide(**next(iter(trainer.data_loader)))
    found, wanted = (
        each.outer(torch.nn.functional.gelu(each.inner(seen[0]))) for each in (ours, theirs)
    )
    assert ours.inner.out_features == 24 < theirs.inner.out_features
    assert (found - wanted).square().mean() < 0.3 * wanted.var(0).mean()
    with pytest.raises(ConfigurationError, match="a sieve with 999 neurons or more"):
        PrunedInitializer(str(start), str(SAMPLE), 999)
