import pytest
import torch
from torch.testing import assert_close

from qa_plugins.training import loader
from qa_plugins.training.compiling import compile_if_it_pays
from qa_plugins.training.cuda_graphs import padded
from qa_plugins.training.micro_batches import is_plain
from tests.helpers import build

REPLAYED = ["bidaf", "qanet", "qanet_xl", "ablations/fusion_plausible", "compact_squad"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("experiment", REPLAYED)
def test_padding_to_a_graphs_shape_changes_no_loss(tmp_path, sources, experiment):
    trainer = build(tmp_path, experiment, sources)
    model, batch = trainer.model.eval(), next(iter(trainer.data_loader))
    plain, longer = model(**batch), model(**padded(batch))
    assert is_plain(model) and longer["start"].size(1) % 16 == 0
    assert_close(longer["loss"], plain["loss"], atol=1e-4, rtol=0)


def test_hooks_and_other_peoples_modules_are_not_replayed(tmp_path, sources):
    stock = "{ model+: { encoder: { type: 'gru', hidden_size: 8 } } }"
    for name, changes in (("bidaf", stock), ("transformer", "{}")):
        (folder := tmp_path / name).mkdir()
        assert not is_plain(build(folder, name, sources, changes).model)
    model = build(tmp_path, "bidaf", sources).model
    model.head.register_forward_hook(print)
    assert not is_plain(model)


def test_a_frozen_language_model_runs_in_threads_but_is_not_replayed(tmp_path, sources):
    model = build(tmp_path, "ablations/fusion_minilm", sources).model
    assert is_plain(model, replayed=False) and not is_plain(model)
    (folder := tmp_path / "tuned").mkdir()
    assert not is_plain(build(folder, "transformer", sources).model, replayed=False)


@needs_gpu
@pytest.mark.parametrize("experiment", REPLAYED)
def test_replayed_steps_give_the_plain_gradients(tmp_path, sources, experiment):
    still = """{ trainer+: { optimizer: { type: 'sgd', lr: 0 }, grad_norm: false },
        data_loader+: { batch_size: 2 } }"""
    trainer = build(tmp_path, experiment, sources, still)
    for module in trainer.model.modules():  # cuDNN's LSTM has a gradient only in training
        module.training = isinstance(module, torch.nn.LSTM)
    batches = [batch | {"metadata": None} for batch in trainer.data_loader]
    for pair in zip(batches, batches[1:], strict=False):
        outputs, _ = trainer._step(list(pair))
        trained = [each for each in trainer.model.parameters() if each.grad is not None]
        loss = sum(trainer.model(**batch)["loss"] for batch in pair) / 2
        assert_close(sum(each["loss"] for each in outputs), loss, atol=1e-4, rtol=1e-4)
        expected = torch.autograd.grad(loss, trained)
        assert_close([each.grad for each in trained], list(expected), atol=1e-3, rtol=1e-3)
        del loss
    assert any(trainer._runner._recordings.values())


@needs_gpu
@pytest.mark.parametrize("experiment", REPLAYED)
def test_a_replay_draws_afresh_and_never_waits_for_the_gpu(tmp_path, sources, experiment):
    still = "{ trainer+: { optimizer: { type: 'adam', lr: 0 } } }"
    trainer, losses = build(tmp_path, experiment, sources, still), []
    batch = next(iter(trainer.data_loader))
    try:
        for step in range(5):
            torch.cuda.set_sync_debug_mode("error" if step > 1 else "default")
            trainer._total_batches_completed = step
            losses.append(trainer._step([batch])[0][0]["loss"])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len({loss.item() for loss in losses}) == 5


def test_workers_give_the_same_batches_in_the_same_order(tmp_path, sources, monkeypatch):
    data_loader, epochs = build(tmp_path, "fusion", sources).data_loader, []
    for workers in (0, 2):
        monkeypatch.setattr(loader, "useful_workers", lambda *_, count=workers: count)
        data_loader.start_at(0, 1)
        epochs.append(list(data_loader))
    assert len(epochs[0]) == 5
    for plain, fetched in zip(*epochs, strict=True):
        assert plain.pop("metadata") == fetched.pop("metadata")
        assert_close(plain, fetched)


@needs_gpu
def test_compiled_sublayers_give_the_plain_gradients(tmp_path, sources):
    still = "{ dropout:: 0, blocks+:: { layer_dropout: 1e-9 } }"
    trainer, results = build(tmp_path, "qanet_bidaf", sources, still), []
    batch = padded(next(iter(trainer.data_loader)))
    for steps in (0, 10**6):
        compile_if_it_pays(trainer.model, steps)
        loss = trainer.model.train()(**batch)["loss"]
        results.append((loss, torch.autograd.grad(loss, trainer.model.encoder.parameters())))
    assert "scaled" in vars(trainer.model.encoder.sublayers[0])
    assert_close(*results, atol=1e-3, rtol=1e-3)
