import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from allennlp.common.checks import ConfigurationError
from torch.testing import assert_close

import qa_plugins
from qa_plugins.backends.onnx import OnnxBackend
from qa_plugins.modules.relevance import CrossEncoder, Relevance
from qa_plugins.modules.rows import PackedRows, PaddedRows
from tests.helpers import ROWS, SAMPLE, allennlp, build, small_config

PLAIN = """{ data_loader+: { mix: [{}] },
    model+: { embedder+: { threshold: 0 }, relevance+: { floor: -99 } },
    trainer+: { cuda_device: -1, no_grad: [] } }"""


@pytest.mark.parametrize("layout", [PackedRows, PaddedRows])
def test_the_teacher_scores_the_kept_pieces_as_hugging_face_does(sources, layout):
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(sources.cross_encoder)
    torch.manual_seed(0)
    ids, kept = torch.randint(5, 100, (3, 20)), torch.rand(3, 20) < 0.6
    types, kept[:, 0] = (torch.arange(20) > 6).long().expand(3, 20), True
    expected = [
        theirs(row[here][None], token_type_ids=sides[here][None]).logits[0, 0]
        for row, sides, here in zip(ids, types, kept, strict=True)
    ]
    ours = CrossEncoder(str(sources.cross_encoder), theirs.config.vocab_size)
    assert_close(ours(ids, types, layout(kept)), torch.stack(expected), atol=1e-3, rtol=0)


def test_a_teacher_with_other_scores_or_pieces_is_refused(sources):
    size = transformers.AutoConfig.from_pretrained(sources.encoder).vocab_size
    for name, pieces in ((sources.encoder, size), (sources.cross_encoder, size + 1)):
        with pytest.raises(ConfigurationError, match="one score and the embedder's vocabulary"):
            CrossEncoder(str(name), pieces)


def test_it_learns_from_the_teacher_if_there_is_one_and_else_from_the_labels(tmp_path, sources):
    trainer = build(tmp_path, "compact_deep", sources, PLAIN)
    model, batch = trainer.model.train(), next(iter(trainer.data_loader))
    relevance = model.relevance

    def gradient(strength):
        relevance.strength = strength
        return torch.autograd.grad(model(**batch)["loss"], relevance.score.bias)[0]

    (pieces,) = batch["passage"].values()
    teacher = transformers.AutoModelForSequenceClassification.from_pretrained(sources.cross_encoder)
    logits = teacher(
        *(pieces[key].long() for key in ("piece_ids", "piece_mask", "type_ids"))
    ).logits
    wanted = 2 * (relevance.score.bias - logits.mean() / 4)
    assert_close([gradient(0), gradient(1)], [wanted, wanted], atol=1e-3, rtol=0)
    relevance.cross_encoder = None
    assert gradient(0) == 0 != gradient(1)


def test_a_guess_counts_down_to_the_floor():
    relevance = Relevance(1, vocab_size=10, strength=0.5, floor=-3)
    relevance.score.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})
    assert relevance(torch.tensor([[2.0], [-0.5], [-2.0]])).tolist() == [[4], [-1], [-1.5]]


def test_it_shifts_the_odds_and_is_stored_exported_and_tuned_without_its_teacher(tmp_path, sources):
    teacher = shutil.copytree(sources.cross_encoder, tmp_path / "teacher")
    changes = f"{PLAIN} + {{ cross_encoder:: '{teacher}' }}"
    config = small_config(tmp_path, "compact_deep", sources, changes)
    allennlp("train", config, "-s", run := tmp_path / "run")
    assert list(json.loads((run / "provenance.json").read_text())["teachers"]) == [str(teacher)]
    shutil.rmtree(teacher)
    allennlp("qa-export", run, "--output-file", export := tmp_path / "export.tar.gz")

    def no_answer(model, **settings):
        overrides = {f"model.relevance.{key}": value for key, value in settings.items()}
        reader = qa_plugins.load(model, cuda_device=-1, overrides=overrides)
        assert isinstance(reader.backend, OnnxBackend) == (model == export)
        return np.array([row[0] for row in reader.read(ROWS[::10], lambda _, x: x.no_answer)])

    plain, once, thrice = (no_answer(export, strength=each) for each in (0, 1, 3))
    assert np.abs(once - plain).min() > 0.01
    np.testing.assert_allclose(thrice - plain, 3 * (once - plain), atol=1e-3)
    np.testing.assert_allclose(no_answer(run, strength=3), thrice, atol=1e-3)
    options = ["-s", tuned := tmp_path / "tuned", "-o", '{"trainer.num_epochs": 1}']
    allennlp("qa-finetune", export, SAMPLE, SAMPLE, *options)
    assert qa_plugins.load(tuned).backend.model.relevance.cross_encoder is None
