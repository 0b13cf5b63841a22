import pytest
import torch
import transformers
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Vocabulary
from torch.testing import assert_close

from qa_plugins import InputError
from qa_plugins.data.batching import to_tensors
from qa_plugins.modules.embedders.sieve import SieveEmbedder
from qa_plugins.modules.gate import GateFeatures, keep_mask
from qa_plugins.modules.rows import PackedRows, PaddedRows
from tests.helpers import ROWS

PAIRS = [(row["question"], row["context"][: 60 + 60 * n]) for n, row in enumerate(ROWS[::10])]


def passages(name):
    pieces = {"type": "qa_transformer", "model_name": str(name)}
    config = {"type": "qa_squad", "tokenizer": pieces, "token_indexers": {"x": dict(pieces)}}
    reader = DatasetReader.from_params(Params(config))
    instances = [reader.text_to_instance(*pair) for pair in PAIRS]
    return to_tensors(instances, reader, Vocabulary(), torch.device("cpu"))["passage"]


@pytest.mark.parametrize("layout", [PackedRows, PaddedRows])
def test_with_no_threshold_it_is_the_hugging_face_model(sources, layout):
    sieve = SieveEmbedder(str(sources.encoder), threshold=0).eval()
    found = sieve.prune(passages(sources.encoder), layout)
    tokenizer = transformers.AutoTokenizer.from_pretrained(sources.encoder)
    bert = transformers.AutoModel.from_pretrained(sources.encoder)
    for pair, states, read in zip(PAIRS, found.states, found.read, strict=True):
        encoded = tokenizer(*pair, return_tensors="pt")
        places = [0, *(n for n, side in enumerate(encoded.sequence_ids()) if side == 1)]
        expected = bert(**encoded).last_hidden_state[0, places]
        assert_close(states[read[:, -1]], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("gated_layers", [None, [1]])
def test_dropping_tokens_equals_masking_them(sources, gated_layers):
    torch.manual_seed(0)
    sieve = SieveEmbedder(str(sources.encoder), threshold=0.01, gated_layers=gated_layers).eval()
    for gate in sieve.gates:
        gate.score.weight.data *= 100  # so that it drops tokens
    results = []
    for layout in (PackedRows, PaddedRows):
        found = sieve.prune(passages(sources.encoder), layout)
        loss = found.states[..., 0].sum() + found.logits.logsumexp(1).sum()
        results.append((found.states, found.read, torch.autograd.grad(loss, sieve.parameters())))
    counts = found.read.sum((0, 1)).tolist()
    assert len(counts) == 1 + len(gated_layers or sieve.layers)
    assert counts == sorted(set(counts), reverse=True) and found.read[:, 0].all()
    assert_close(*results, atol=1e-3, rtol=1e-3)


def test_a_gate_keeps_the_question_and_the_answers_sentence_before_the_next():
    ids = torch.arange(10, 110)[None]
    ids[0, 52] = 1  # a full stop
    types = (torch.arange(100)[None] >= 5).long()
    features = GateFeatures.of(ids, torch.ones(1, 100, dtype=torch.bool), types, full_stop=1)
    logits = torch.zeros(1, 100).index_fill(1, torch.tensor(50), 30)
    for threshold, first, last in ((0.005, 34, 56), (1.0, 46, 52)):
        kept = keep_mask(logits, features, threshold)[0].nonzero()[:, 0].tolist()
        assert kept == [*range(5), *range(first, last + 1), 99]


def test_another_kind_of_encoder_is_refused_by_name(sources):
    with pytest.raises(InputError, match="roberta is not a BERT"):
        SieveEmbedder(str(sources.roberta))


@pytest.mark.parametrize("gated_layers", [[], [0, 2], [-1]])
def test_gates_must_stand_before_layers_that_exist(sources, gated_layers):
    with pytest.raises(ConfigurationError, match="layers from 0 to 1"):
        SieveEmbedder(str(sources.encoder), gated_layers=gated_layers)


def test_the_spare_tokens_of_bf16_change_nothing(sources):
    sieve, batch = (
        SieveEmbedder(str(sources.encoder), threshold=0).eval(),
        passages(sources.encoder),
    )
    rows = PackedRows(torch.ones(3, 67, dtype=torch.bool))
    expected = sieve.prune(batch).states
    with torch.autocast("cpu", torch.bfloat16):
        assert len(rows.take(rows.mask)) == 208
        assert_close(sieve.prune(batch).states.float(), expected, atol=0.1, rtol=0)


@pytest.mark.parametrize("size", [0, 999])
def test_it_can_only_be_narrower_than_its_encoder(sources, size):
    with pytest.raises(ConfigurationError, match="intermediate_size must be from 1 to"):
        SieveEmbedder(str(sources.encoder), intermediate_size=size)
