import json
import shutil

import pytest
import torch
import transformers

import qa_plugins
from qa_plugins import InputError
from tests.helpers import ROWS, SAMPLE, allennlp


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_scores_equal_the_models_own_logits(sources, family):
    path = getattr(sources, family)
    reader = qa_plugins.load(f"hf://{path}", overrides={"model.abstains": True})
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    rows = [
        {"question": row["question"], "context": row["context"][:150].strip()} for row in ROWS[::9]
    ]
    for row, (found,) in zip(rows, reader.read(rows, lambda _, logits: logits), strict=True):
        encoded = tokenizer(row["question"], row["context"], return_tensors="pt")
        with torch.no_grad():
            output = model(encoded.input_ids, token_type_ids=encoded.get("token_type_ids"))
        places = [0, *(i for i, side in enumerate(encoded.sequence_ids()) if side == 1)]
        for ours, theirs in ((found.start, output.start_logits), (found.end, output.end_logits)):
            assert ours[: len(places)] == pytest.approx(theirs[0, places].numpy(), abs=1e-4)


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
