import numpy as np
import pytest
from transformers import PreTrainedModel

import qa_plugins
from qa_plugins.analysis.inspection import inspect
from tests.helpers import ROWS

BLOCKS = ["Embedding encoder, question", "Embedding encoder, passage"]


@pytest.mark.parametrize(
    ("experiment", "titles"),
    [
        ("bidaf", ["Attention flow"]),
        ("qanet", ["Attention flow", *BLOCKS, "Model encoder, passage"]),
        (
            "qanet_xl",
            ["Attention flow", *BLOCKS, "Model encoder, question", "Model encoder, passage"],
        ),
        ("fusion", ["Low level", "High level", "Full level", "After fusion"]),
        ("compact_squad", ["Last layer, all heads", "Last layer, question"]),
    ],
)
def test_attention_is_caught_only_on_request(untrained, experiment, titles):
    reader = untrained(experiment)
    seen = inspect(reader, next(reader.nbest(ROWS[:1])))
    maps = seen.similarities + seen.self_attention
    assert [each.title for each in maps] == titles
    for each in maps:  # nothing is lost to padding, so every label is in its place
        assert each.weights.shape[1:] == (len(each.rows), len(each.columns))
        if each.title != "Last layer, question":  # the rest of its attention is on the passage
            np.testing.assert_allclose(each.weights.sum(-1), 1, atol=1e-4)
    assert seen.start.sum() == pytest.approx(1, abs=1e-4) and len(seen.end) == len(seen.passage)
    assert not any(module._forward_hooks for module in reader.backend.model.modules())


def test_a_transformers_attention_and_the_window_that_is_shown(sources):
    reader = qa_plugins.load(f"hf://{sources.roberta}")
    (nbest,) = reader.nbest([ROWS[0] | {"context": " ".join(r["context"] for r in ROWS[::6])}])
    seen = inspect(reader, nbest)
    assert seen.self_attention[0].weights.shape == (2, len(seen.question), len(seen.question))
    assert "".join(nbest.best_text.split()) in "".join(seen.passage)


def test_a_transformers_attention_is_the_same_under_the_fused_kernel(sources):
    reader, seen = qa_plugins.load(f"hf://{sources.roberta}"), []
    network = next(
        each for each in reader.backend.model.modules() if isinstance(each, PreTrainedModel)
    )
    for kernel in ("eager", "sdpa"):
        network.set_attn_implementation(kernel)
        seen.append(inspect(reader, next(reader.nbest(ROWS[:1]))).similarities[0].weights)
        assert network.config._attn_implementation == kernel
    np.testing.assert_allclose(*seen, atol=1e-6)
