"""Each fast layer against a plain or stock one."""

import copy

import pytest
import torch
from allennlp.common import Params
from allennlp.data import Vocabulary
from allennlp.modules import Embedding, Seq2SeqEncoder
from allennlp.modules.matrix_attention import LinearMatrixAttention
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from torch import nn
from torch.testing import assert_close

from qa_plugins.modules import attend, linear
from qa_plugins.modules.attention import RelativeSelfAttention, SelfAttention, sinusoids
from qa_plugins.modules.dropout import Dropout
from qa_plugins.modules.embedders.characters import CharacterEmbedder
from qa_plugins.modules.embedders.highway import HighwayEmbedder
from qa_plugins.modules.encoders.lstm import BiLstm
from qa_plugins.modules.encoders.qanet import QaNetEncoder, SeparableConvolution, Sublayer
from qa_plugins.modules.interactions.bidaf import AttentionFlow, TrilinearAttention
from qa_plugins.modules.masking import mask_bias, masked_softmax
from qa_plugins.modules.pair import Pair
from qa_plugins.modules.preparing import prepare_for_torch


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def padded(*lengths, width=8):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return torch.randn(*mask.shape, width, requires_grad=True), mask


def test_lstm_equals_the_stock_packed_one_with_its_gradients():
    ours, stock = BiLstm(8, 5, num_layers=2), LstmSeq2SeqEncoder(8, 5, 2, bidirectional=True)
    stock._module.load_state_dict(
        {
            name.replace("l0", f"l{layer}{suffix}"): value
            for suffix, side in (("", ours.forwards), ("_reverse", ours.backwards))
            for layer, lstm in enumerate(side)
            for name, value in lstm.state_dict().items()
        }
    )
    states, mask = padded(7, 1, 4)
    outputs, weights = [ours(states, mask), stock(states, mask)], torch.randn(3, 7, 10)
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad((each * weights).sum(), states) for each in outputs))


def test_trilinear_equals_stock_linear_attention():
    ours, stock = TrilinearAttention(8), LinearMatrixAttention(8, 8, "x,y,x*y")
    ours.weight.data = stock._weight_vector.data.view(3, 8)
    first, second = torch.randn(2, 5, 8), torch.randn(2, 3, 8)
    assert_close(ours(first, second), stock(first, second))


def test_attention_flow_equals_the_formula():
    flow, pair = AttentionFlow(8), Pair(*padded(3, 2), *padded(4, 6))
    found = flow(pair).passage
    for row, (q_length, p_length) in enumerate([(3, 4), (2, 6)]):
        q, c = pair.question[row, :q_length], pair.passage[row, :p_length]
        scores = flow.similarity(c[None], q[None])[0]
        a, b = scores.softmax(1) @ q, (scores.softmax(1) @ scores.softmax(0).T) @ c
        assert_close(found[row, :p_length], torch.cat([c, a, c * a, c * b], 1))


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("scale", [1, 30])
@pytest.mark.parametrize("unfused", [torch.float32, None])
def test_self_attention_equals_torchs(monkeypatch, learning, scale, unfused):
    monkeypatch.setattr(attend, "_SLOW_WHEN_FUSED", unfused)
    monkeypatch.setattr(attend, "_SCORES_AT_ONCE", 50)
    ours, stock = SelfAttention(8, 2), nn.MultiheadAttention(8, 2, batch_first=True)
    stock.in_proj_weight, stock.in_proj_bias = ours.projection.weight, ours.projection.bias
    stock.out_proj.load_state_dict(ours.output.state_dict())
    states, mask = padded(5, 2)
    states = states * scale  # at 30, exp overflows without softmax's shift
    expected = stock(states, states, states, key_padding_mask=~mask)[0]
    with torch.set_grad_enabled(learning):
        found = ours(states, mask)
        assert_close(found, expected, atol=1e-4, rtol=1e-4)
        assert_close(ours(states[1:], mask[1:]), expected[1:], atol=1e-4, rtol=1e-4)
    if learning:
        weights = torch.randn_like(found)
        gradients = (torch.autograd.grad(each, states, weights) for each in (found, expected))
        assert_close(*gradients, atol=1e-4 * scale, rtol=1e-3)


def test_attention_in_bf16_is_as_close_to_fp32_as_torchs_own():
    inputs = [(torch.randn(3, 4, 50, 16) * 1.5).bfloat16().requires_grad_() for _ in range(3)]
    mask, weights = padded(50, 7, 30)[1][:, None, None], torch.randn(3, 4, 50, 16)

    def results(function, dtype):
        output = function(*(each.to(dtype) for each in inputs), mask_bias(mask, dtype))
        return torch.stack([output, *torch.autograd.grad(output, inputs, weights)]).float()

    def plain(query, key, value, bias):
        return (query @ key.mT / 4 + bias).softmax(-1) @ value

    exact = results(plain, torch.float32)
    ours, stock = (
        (results(each, torch.bfloat16) - exact).flatten(1).norm(dim=1)
        for each in (attend.attend, plain)
    )
    assert (ours < 1.5 * stock).all()


@pytest.mark.parametrize(("memory", "length"), [(0, 5), (3, 4), (2, 1)])
def test_relative_attention_equals_a_loop(memory, length):
    layer = RelativeSelfAttention(8, 2)
    nn.init.normal_(layer.content_bias), nn.init.normal_(layer.position_bias)
    states, mask = padded(memory + length)
    query, key, value = layer.projection(states[0]).view(-1, 3, 2, 4).unbind(1)
    expected = []
    for i in range(memory, memory + length):
        apart = layer.distance(sinusoids(i - torch.arange(len(key)), 8)).view(-1, 2, 4)
        scores = (query[i] + layer.content_bias[:, 0]) * key
        scores += (query[i] + layer.position_bias[:, 0]) * apart
        expected.append(((scores.sum(-1, keepdim=True) / 2).softmax(0) * value).sum(0).flatten())
    assert_close(layer(states, mask, memory)[0], layer.output(torch.stack(expected)))


@pytest.mark.parametrize("learning", [True, False])
def test_separable_convolution_equals_conv1d(learning):
    layer, (states, mask) = SeparableConvolution(8, 5), padded(9, 3)
    short = states[1, :3].T
    depthwise = nn.functional.conv1d(short, layer.depthwise.weight[:, :, 0], padding=2, groups=8)
    with torch.set_grad_enabled(learning):
        assert_close(layer(states, mask)[1, :3], layer.pointwise(depthwise.T).relu())


def test_characters_equal_a_plain_convolution_and_distinct_words_change_nothing():
    vocab = Vocabulary(tokens_to_add={"token_characters": "abc"})
    characters = CharacterEmbedder(vocab, 4, 6)
    ids = torch.tensor([[[2, 0, 0], [2, 3, 4], [2, 0, 0]], [[4, 3, 2], [2, 3, 4], [3, 2, 0]]])
    weight, bias = characters.convolution.weight[:, :, 0], characters.convolution.bias
    for word, found in zip(ids.flatten(0, 1), characters(ids).flatten(0, 1), strict=True):
        plain = nn.functional.conv1d(
            characters.embedding(word[word > 0]).T, weight, bias, padding=2
        )
        assert_close(found, plain.amax(1).relu())
    embedder = HighwayEmbedder({"c": characters}, 5)
    expected = embedder.highway(embedder.projection(characters(ids)))
    assert_close(embedder({"c": {"token_characters": ids}}), expected)


def test_an_embedder_that_reads_neighbours_gets_the_sentence_itself():
    class Recurrent(Embedding):
        def forward(self, tokens):
            return super().forward(tokens).cumsum(1)

    words, ids = Recurrent(4, 9), torch.tensor([[5, 2, 5, 3], [3, 3, 8, 2]])
    embedder = HighwayEmbedder({"w": words}, 5)
    expected = embedder.highway(embedder.projection(words(ids)))
    assert_close(embedder({"w": {"tokens": ids}}), expected)


def test_stochastic_depth_can_be_counted_within_each_block():
    encoder = QaNetEncoder(8, 8, num_blocks=2, num_convolutions=2, layer_dropout_per_block=True)
    survivals = [each._survival for each in encoder.sublayers]
    assert survivals == pytest.approx([0.975, 0.95, 0.925, 0.9] * 2)


@pytest.mark.parametrize("detached", [False, True])
def test_the_memory_can_be_kept_from_the_gradient(detached):
    settings = {"type": "qa_qanet_xl", "hidden_dim": 8, "detach_memory": detached}
    encoder = Seq2SeqEncoder.from_params(Params(settings), input_dim=8).eval()
    pair = Pair(*padded(3, 2), *padded(4, 6))
    encoder.encode_pair(pair).passage[..., 0].sum().backward()
    assert (pair.question.grad is None) == detached and pair.passage.grad.any()


def test_join_leaves_no_gap_and_split_undoes_it():
    pair = Pair(*padded(3, 1), *padded(2, 4))
    joined, mask = pair.join()
    assert mask.sum(1).tolist() == [5, 5]
    assert_close(joined[1, :5], torch.cat([pair.question[1, :1], pair.passage[1]]))
    assert_close(pair.split(joined).passage[pair.passage_mask], pair.passage[pair.passage_mask])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_masked_softmax_keeps_its_mass_on_very_negative_rows(dtype):
    scores = torch.tensor([[-9000.0, -9000.0, 50.0]], dtype=dtype)
    assert masked_softmax(scores, torch.tensor([[True, True, False]])).tolist() == [[0.5, 0.5, 0]]


def test_dropout_has_its_rate_and_keeps_the_mean():
    ones = torch.ones(50, 41, 99)
    dropped = Dropout(0.2)(ones)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    steady = Dropout(0.3, across_time=True)(ones)
    assert (steady == steady[:, :1]).all() and (steady == 0).any()
    assert Dropout(0.2).eval()(ones) is ones


def test_dropped_layers_are_not_computed():
    calls, (states, mask) = [], padded(3)
    sublayer = Sublayer(FakeLayer(calls), 8, dropout=0, survival=0.7)
    mean = torch.stack([sublayer(states, mask) - states for _ in range(1000)]).mean().item()
    assert len(calls) == pytest.approx(700, abs=50) and mean == pytest.approx(1, abs=0.07)
    survivals = [each._survival for each in QaNetEncoder(8, 8, num_convolutions=2).sublayers]
    assert survivals == pytest.approx([0.975, 0.95, 0.925, 0.9])


class FakeLayer(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, states, mask):
        self.calls.append(1)
        return torch.ones_like(states)


def test_qanet_stays_finite_on_huge_embeddings():
    states, mask = padded(9, 4, width=40)
    with torch.autocast("cpu", torch.bfloat16):
        output = QaNetEncoder(40, 16, num_blocks=7, num_heads=2)(states * 1e6, mask)
    assert output.abs().max() < 5


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("inference", [False, True])
def test_packed_linear_equals_the_plain_one_and_follows_its_weights(monkeypatch, bf16, inference):
    if not bf16:  # on every processor, whether it gains there or not
        monkeypatch.setattr(linear, "_onednn_gains", lambda _: torch.backends.mkldnn.is_available())
    with torch.inference_mode(inference), torch.no_grad():
        plain = nn.Sequential(nn.Linear(40, 24))
        packed, inputs = copy.deepcopy(plain).eval(), torch.randn(3, 40, 5).mT
        prepare_for_torch(packed)
        edits = (
            lambda layer: layer.bias.add_(1),
            lambda layer: layer.weight.mul_(2),
            lambda layer: layer.weight.data[7].zero_(),
            lambda layer: None,
        )
        for edit in edits:
            with torch.autocast("cpu", torch.bfloat16, bf16):
                assert_close(packed(inputs), plain(inputs), atol=0.05 if bf16 else 1e-5, rtol=0)
            edit(plain[0]), edit(packed[0])
        assert_close(copy.deepcopy(packed).state_dict(), plain.state_dict())


def test_a_separable_convolution_folded_into_one_is_the_same():
    layer, states = SeparableConvolution(6, 5), torch.randn(3, 9, 6)
    results = []
    for way in (layer.as_one, layer.in_turn):
        output = way(states)
        results.append((output, torch.autograd.grad(output.square().sum(), layer.parameters())))
    assert_close(*results, atol=1e-4, rtol=1e-4)
