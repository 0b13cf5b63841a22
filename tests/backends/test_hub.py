import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from torch.testing import assert_close

import qa_plugins
from qa_plugins import InputError
from qa_plugins.data.batching import to_tensors
from qa_plugins.modules.embedders.transformer import FAST_TYPES, TransformerEmbedder
from tests import tiny
from tests.helpers import ROWS, SAMPLE, allennlp, build

OTHER_TYPES = [
    "big_bird",
    "convbert",
    "deberta",
    "funnel",
    "splinter",
    "squeezebert",
    "t5",
    "xlnet",
]
UNEVEN = [
    {"question": row["question"], "context": row["context"][: 60 + 7 * i].strip()}
    for i, row in enumerate(ROWS[::12])
]


def logits_of(reader, rows=UNEVEN):
    def real(window, logits):
        return torch.tensor(np.stack(logits[:2])[:, : len(window.passage)])

    return [found for (found,) in reader.read(rows, real)]


@pytest.mark.parametrize("family", [*sorted(FAST_TYPES), *OTHER_TYPES])
def test_a_padded_batch_gives_the_models_own_logits_for_each_row_alone(
    tmp_path, monkeypatch, family
):
    path = tiny.transformer(tmp_path / "model", family)
    reader = qa_plugins.load(f"hf://{path}")
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    exact = logits_of(reader)
    for row, found in zip(UNEVEN, exact, strict=True):
        side = int(family != "xlnet")  # transformers' scripts give XLNet the passage first
        texts = [row["question"], row["context"]][:: 1 if side else -1]
        encoded = tokenizer(*texts, return_tensors="pt")
        with torch.no_grad():
            output = model(**encoded)
        places = [i for i, each in enumerate(encoded.sequence_ids()) if each == side]
        theirs = torch.cat([output.start_logits, output.end_logits])
        assert_close(found[:, 1:], theirs[:, places], atol=1e-4, rtol=0)
        if tokenizer.cls_token_id is not None:
            cls = encoded.input_ids[0].tolist().index(tokenizer.cls_token_id)
            assert_close(found[:, 0], theirs[:, cls], atol=1e-4, rtol=0)
    monkeypatch.setenv("QA_PRECISION", "bf16")
    assert_close(logits_of(reader), exact, atol=0.1, rtol=0.1)


@pytest.mark.parametrize(
    ("experiment", "family"),
    [("transformer", family) for family in ("gpt2", "longformer", "xlnet")]
    + [("ablations/fusion_minilm", family) for family in ("gpt2", "t5")],
)
def test_any_encoder_reads_both_texts_and_so_does_the_no_answer_position(
    tmp_path, sources, experiment, family
):
    path = tiny.transformer(tmp_path / "model", family, head=False)
    trainer = build(tmp_path, experiment, SimpleNamespace(**vars(sources) | {"encoder": path}))
    assert trainer._step([next(iter(trainer.data_loader))])[0][0]["loss"].isfinite()
    (embedder,) = (m for m in trainer.model.eval().modules() if isinstance(m, TransformerEmbedder))
    reader = trainer.data_loader.reader
    pairs = [("Who?", "It was the sea"), ("Why?", "It was the sea"), ("Who?", "It was the day")]
    instances = [reader.text_to_instance(*pair) for pair in pairs]
    inputs = to_tensors(instances, reader, trainer.model.vocab, torch.device("cpu"))["passage"]
    first, other_question, other_passage = embedder(**inputs.get("pieces") or inputs["contextual"])
    assert (first[1] - other_question[1]).abs().max() > 1e-4
    assert (first[0] - other_passage[0]).abs().max() > 1e-4
    assert (first[1] - first[2]).abs().max() > 1e-4


def test_a_short_causal_model_gets_windows_that_fit(tmp_path):
    reader = qa_plugins.load(tiny.transformer(tmp_path / "model", "gpt2"))
    assert not reader.backend.model.abstains
    assert reader.answer("Who won?", "The tide rose. " * 200).answer


def test_missing_weights_are_refused_for_the_true_reason(sources, tmp_path):
    path = tiny.transformer(tmp_path / "xlnet", "xlnet")
    config = transformers.AutoConfig.from_pretrained(path)
    transformers.XLNetForQuestionAnswering(config).save_pretrained(path)
    with pytest.raises(InputError, match="lack qa_outputs.*from XLNetForQuestionAnswering"):
        qa_plugins.load(path)
    path = shutil.copytree(sources.bert, tmp_path / "bert")
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match=r"lack bert\.encoder\.layer\.2"):
        qa_plugins.load(path)


def test_the_config_that_0_2_0_gave_a_hub_model_answers_alike(sources):
    old = {
        "model.embedder.token_embedders.pieces.type": "qa_transformer",
        "model.head": {"type": "qa_linear", "model_name": str(sources.bert)},
    }
    both = [logits_of(qa_plugins.load(sources.bert, overrides=each)) for each in (old, {})]
    assert_close(*both, atol=1e-5, rtol=0)


def test_a_model_without_a_trained_head_is_refused_by_name(sources):
    with pytest.raises(InputError, match="encoder has no trained question answering head"):
        qa_plugins.load(f"hf://{sources.encoder}")
    with pytest.raises(InputError, match="could not load nobody/nothing"):
        qa_plugins.load("hf://nobody/nothing")


@pytest.mark.parametrize(("pull", "abstains"), [(-50, False), (50, True)])
def test_a_model_that_answers_anything_is_taken_for_squad_1(sources, tmp_path, pull, abstains):
    """The first token is made to stand out, and the head to shun it or to seek it."""
    shutil.copytree(sources.bert, tmp_path / "model")
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(sources.bert)
    model.bert.embeddings.position_embeddings.weight.data[0, 0] = 100
    model.qa_outputs.weight.data[:, 0] = pull
    model.save_pretrained(tmp_path / "model")
    reader = qa_plugins.load(tmp_path / "model")
    assert reader.backend.model.abstains == abstains
    assert all(bool(each.answer) != abstains for each in reader.answer_many(ROWS[:6]))


def test_no_remote_code_runs(sources, tmp_path):
    shutil.copytree(sources.bert, tmp_path / "model")
    (tmp_path / "model" / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "model" / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / "model" / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError):
        qa_plugins.load(f"hf://{tmp_path / 'model'}")
    assert not (tmp_path / "ran").exists()


def test_calibrating_makes_an_archive_that_stands_alone(sources, tmp_path):
    shutil.copytree(sources.roberta, tmp_path / "model")
    name = f"hf://{tmp_path / 'model'}"
    before = qa_plugins.load(name).answer_many(ROWS, no_answer_threshold=1)
    allennlp("qa-calibrate", name, SAMPLE, "--output-file", tmp_path / "model.tar.gz")
    shutil.rmtree(tmp_path / "model")
    after = qa_plugins.load(tmp_path / "model.tar.gz").answer_many(ROWS, no_answer_threshold=1)
    assert [each.answer for each in after] == [each.answer for each in before]
    assert [each.confidence for each in after] != [each.confidence for each in before]
