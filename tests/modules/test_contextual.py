import json
import shutil

import pytest
import torch
import transformers
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Vocabulary
from allennlp.modules import TokenEmbedder
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from qa_plugins import InputError
from qa_plugins.data.batching import to_tensors
from qa_plugins.modules.embedders.transformer_xl import TransformerXlEmbedder
from tests.helpers import FIXTURES, ROWS

XL = FIXTURES / "transformer_xl"
PAIRS = [("How tall is the tower?", "The tower is 1,000 tall."), ("What?", ROWS[0]["context"])]


def test_transformer_xl_equals_the_references_two_calls_alone_and_padded():
    network = TransformerXlEmbedder(str(XL)).network
    cases = torch.load(XL / "expected.th")["cases"]
    joined = [torch.cat([case["question"], case["passage"]]) for case in cases]
    batched = network(pad_sequence(joined, batch_first=True))
    for ids, row, case in zip(joined, batched, cases, strict=True):
        assert_close(network(ids[None])[0], case["states"], atol=1e-5, rtol=0)
        assert_close(row[: len(ids)], case["states"], atol=1e-5, rtol=0)


def embedding(kind, name, pairs, **options):
    config = {"type": kind, "model_name": str(name)}
    reader = DatasetReader.from_params(
        Params({"type": "qa_squad", "token_indexers": {"x": dict(config)}})
    )
    instances = [reader.text_to_instance(*pair) for pair in pairs]
    inputs = to_tensors(instances, reader, Vocabulary(), torch.device("cpu"))["passage"]["x"]
    return TokenEmbedder.from_params(Params(config | options)), inputs


def test_the_passage_has_its_own_question_as_memory():
    embedder, inputs = embedding("qa_transformer_xl", XL, PAIRS, cache_gigabytes=0)
    ids = json.loads((XL / "vocab.json").read_text())
    spelt = [
        "How",
        "tall",
        "is",
        "the",
        "tower",
        "?",
        "<unk>",
        "tower",
        "is",
        "1",
        "@,@",
        "000",
        "tall",
        ".",
    ]
    states = embedder.network(torch.tensor([[ids[word] for word in spelt]]))[0]
    found = embedder(**inputs)[0]
    assert_close(found[1:4], states[6:9])
    assert_close(found[4], states[9:12].mean(0))


def test_a_hugging_face_encoder_is_pooled_to_our_words(sources):
    embedder, inputs = embedding("qa_transformer", sources.encoder, PAIRS)
    encoded = transformers.AutoTokenizer.from_pretrained(sources.encoder)(
        *PAIRS[0], return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(sources.encoder)(**encoded).last_hidden_state[0]
    first, last = (encoded.char_to_token(0, offset, sequence_index=1) for offset in (13, 17))
    found = embedder(**inputs)[0]
    assert_close(found[0], states[0])
    assert_close(found[4], states[first : last + 1].mean(0))


def test_fewer_layers_give_the_states_after_so_many(sources):
    embedder, inputs = embedding("qa_transformer", sources.encoder, PAIRS[:1], num_layers=1)
    encoded = transformers.AutoTokenizer.from_pretrained(sources.encoder)(
        *PAIRS[0], return_tensors="pt"
    )
    whole = transformers.AutoModel.from_pretrained(sources.encoder)
    states = whole(**encoded, output_hidden_states=True).hidden_states
    assert_close(embedder(**inputs)[0, 0], states[1][0, 0])
    with pytest.raises(ConfigurationError, match="from 1 to 2"):
        embedding("qa_transformer", sources.encoder, PAIRS, num_layers=3)


def test_words_that_overflow_the_encoder_are_folded_and_none_is_lost(sources):
    long = ("Why?", " ".join(row["context"] for row in ROWS[::10]))
    embedder, inputs = embedding(
        "qa_transformer", sources.encoder, [long, PAIRS[0]], cache_gigabytes=0
    )
    _, alone = embedding("qa_transformer", sources.encoder, PAIRS[:1])
    assert inputs["piece_ids"].size(1) > 2 * 192
    found = embedder(**inputs)
    assert (found[inputs["mask"]].abs().sum(-1) > 1).all()
    assert_close(found[1, :7], embedder(**alone)[0, :7])


@pytest.mark.parametrize(("limit", "rows_computed"), [(1, [2]), (1e-9, [2, 2])])
def test_frozen_states_cost_once_within_the_bound(tmp_path, monkeypatch, limit, rows_computed):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    calls, results = [], []
    for _ in range(2):
        embedder, inputs = embedding("qa_transformer_xl", XL, PAIRS, cache_gigabytes=limit)
        embedder.network.register_forward_hook(lambda _, args, __: calls.append(len(args[0])))
        results.append(embedder.train()(**inputs))
    assert calls == rows_computed
    plain, _ = embedding("qa_transformer_xl", XL, PAIRS, cache_gigabytes=0)
    assert_close(results[1], plain(**inputs))


def test_in_training_a_frozen_network_gets_few_shapes_and_gives_the_same_states(sources):
    pairs = [("Why?", "tide " * words) for words in range(1, 46)]
    embedder, inputs = embedding("qa_transformer", sources.encoder, pairs, cache_gigabytes=0)
    expected, shapes = embedder.eval()(**inputs), []
    embedder.network.embeddings.register_forward_hook(lambda *call: shapes.append(call[2].shape))
    assert_close(embedder.train()(**inputs), expected)
    assert all(rows.bit_count() == 1 and length % 8 == 0 for rows, length, _ in shapes)


def test_nothing_is_cached_outside_training(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    embedder, inputs = embedding("qa_transformer_xl", XL, PAIRS)
    embedder.eval()(**inputs)
    assert not any(tmp_path.iterdir())


def test_transformer_xl_can_be_fine_tuned():
    embedder, inputs = embedding("qa_transformer_xl", XL, PAIRS, trainable=True)
    (embedder(**inputs) * torch.randn(16)).sum().backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in embedder.parameters())


def test_a_checkpoint_that_holds_code_is_refused(tmp_path):
    shutil.copytree(XL, tmp_path / "xl")
    torch.save({"weight": print}, tmp_path / "xl" / "pytorch_model.bin")
    with pytest.raises(InputError, match="more than tensors"):
        TransformerXlEmbedder(str(tmp_path / "xl"))
