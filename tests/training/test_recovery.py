import errno
import json
import os
import shutil
import socket
import subprocess
import time

import pytest
import torch

import qa_plugins
from qa_plugins.training import checkpointer
from qa_plugins.training.trainer import ReaderTrainer
from tests.helpers import ALLENNLP, ROWS, allennlp, small_config, write_rows

THREE_EPOCHS = """{ trainer+: { num_epochs: 3, learning_rate_scheduler+: { warmup_steps: 9 },
    checkpointer: { type: 'qa_atomic', save_every_num_batches: 2 } } }"""
pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.fixture
def on_the_cpu(monkeypatch):
    """Bit-for-bit results are promised there."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def outcome(run):
    metrics = json.loads((run / "metrics.json").read_text())
    scores = {
        k: v
        for k, v in metrics.items()
        if "validation" in k or k in ("training_loss", "best_epoch")
    }
    last = torch.load(run / "checkpoint_e3_b0.th")
    parts = (
        qa_plugins.load(run / "model.tar.gz", cuda_device=-1).backend.model.state_dict(),
        last["model"],
    )
    return scores, [{name: value.tolist() for name, value in part.items()} for part in parts]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, sources):
    folder = tmp_path_factory.mktemp("unbroken")
    config = small_config(
        folder, "qanet_bidaf", sources, THREE_EPOCHS + " + { trainer+: { cuda_device: -1 } }"
    )
    allennlp("train", config, "-s", folder / "run")
    return config, outcome(folder / "run")


def failing(function, call, error):
    calls = iter(range(1, 10**6))

    def wrapper(*args, **kwargs):
        if next(calls) == call:
            raise error
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (ReaderTrainer, "_step", 1),
        (ReaderTrainer, "_validate", 2),
        (checkpointer, "save_tensors", 4),  # between an epoch's best weights and its checkpoint
        (ReaderTrainer, "_finalize_best_model_state", 1),
    ],
)
def test_recovery_ends_as_an_unbroken_run(tmp_path, monkeypatch, unbroken, owner, name, call):
    config, expected = unbroken
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(owner, name, failing(getattr(owner, name), call, SystemExit()))
        allennlp("train", config, "-s", tmp_path)
    allennlp("train", config, "-s", tmp_path, "--recover")
    assert outcome(tmp_path) == expected


def test_a_forced_run_takes_over_after_a_step_and_recovers(
    tmp_path, monkeypatch, unbroken, trained
):
    (config, expected), run = unbroken, shutil.copytree(trained, tmp_path / "run")
    for call, old_run_stays in ((1, True), (10, False)):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(ReaderTrainer, "_step", failing(ReaderTrainer._step, call, SystemExit()))
            allennlp("train", config, "-s", run, "--force")
        assert (run / "model.tar.gz").exists() == old_run_stays
    allennlp("train", config, "-s", run, "--recover")
    assert outcome(run) == expected


def kill_after(pattern, run, *arguments):
    process = subprocess.Popen([*ALLENNLP, *map(str, arguments)], start_new_session=True)
    while not list(run.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, 9)
    process.wait()


def test_recovery_after_real_kills(tmp_path, unbroken):
    config, expected = unbroken
    for pattern in ("out.log", "checkpoint_e1_b2.th"):
        kill_after(pattern, tmp_path, "train", config, "-s", tmp_path, "--recover")
    assert not (tmp_path / "model.tar.gz").exists()
    allennlp("train", config, "-s", tmp_path, "--recover")
    assert outcome(tmp_path) == expected


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch, unbroken):
    config, expected = unbroken
    save = torch.save

    def save_until_full(state, stream):
        if "checkpoint_e1_b4" in stream.name:
            stream.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(state, stream)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space left"):
        patch.setattr(torch, "save", save_until_full)
        allennlp("train", config, "-s", tmp_path)
    assert not list(tmp_path.glob("*e1_b4*")) and not list(tmp_path.glob(".*"))
    allennlp("train", config, "-s", tmp_path, "--recover")
    assert outcome(tmp_path) == expected


def test_a_non_finite_loss_stops_and_keeps_the_last_good_weights(tmp_path, monkeypatch, unbroken):
    step = ReaderTrainer._step

    def poisoned(self, group):
        if self._total_batches_completed == 9:
            self.model.head.start.weight.data.fill_(float("inf"))
        return step(self, group)

    monkeypatch.setattr(ReaderTrainer, "_step", poisoned)
    with pytest.raises(SystemExit, match="no longer finite. The last good checkpoint"):
        allennlp("train", unbroken[0], "-s", tmp_path)
    weights = torch.load(tmp_path / "checkpoint_e1_b2.th")["model"]
    assert all(value.isfinite().all() for value in weights.values())
    assert qa_plugins.load(tmp_path, cuda_device=-1).answer_many(ROWS[:1])[0].confidence > 0


def test_the_archive_holds_the_average_and_checkpoints_no_frozen_weights(tmp_path, sources):
    allennlp("train", small_config(tmp_path, "bidaf", sources), "-s", tmp_path / "run")
    archived = qa_plugins.load(
        tmp_path / "run" / "model.tar.gz", cuda_device=-1
    ).backend.model.state_dict()
    saved = torch.load(tmp_path / "run" / "checkpoint_e1_b0.th")
    average = saved["trainer"]["moving_average"]["shadows"]["head.start.weight"]
    assert archived["head.start.weight"].equal(average)
    assert not saved["model"]["head.start.weight"].equal(average)
    vectors = "embedder.words.token_embedder_words.weight"
    assert vectors in archived and vectors not in saved["model"]


def test_two_workers_count_every_question_once_and_recover(tmp_path, sources):
    """41 questions in 11 batches; one validation question has many windows."""
    long = ROWS[0] | {"id": "long", "context": ROWS[0]["context"] * 40}
    dev = write_rows(tmp_path / "dev.jsonl", [long, *ROWS[:8]])
    train = write_rows(tmp_path / "train.jsonl", ROWS[:41])
    changes = """ + { batch_size:: 4, blocks+: { layer_dropout: 0.5 },
        validation_data_loader+: { batch_size: 2 }, distributed: { cuda_devices: [-1, -1] } }"""
    config = small_config(tmp_path, "qanet", sources, THREE_EPOCHS + changes, train, dev)
    allennlp("train", config, "-s", tmp_path / "whole")
    scores, _ = expected = outcome(tmp_path / "whole")
    allennlp("evaluate", tmp_path / "whole", dev, "--output-file", tmp_path / "scores.json")
    alone = json.loads((tmp_path / "scores.json").read_text())
    assert scores["validation_total"] == alone["total"] == 9
    assert scores["best_validation_f1"] == pytest.approx(alone["f1"])

    kill_after("checkpoint_e1_b2.th", tmp_path / "cut", "train", config, "-s", tmp_path / "cut")
    allennlp("train", config, "-s", tmp_path / "cut", "--recover")
    assert outcome(tmp_path / "cut") == expected


def test_a_workers_error_ends_in_a_message(tmp_path, sources):
    config = small_config(tmp_path, "bidaf", sources, "{ distributed: { cuda_devices: [-1, -1] } }")
    with pytest.raises(SystemExit, match="^error: .*has no setting num_epoch$"):
        allennlp("train", config, "-s", tmp_path / "run", "-o", '{"trainer.num_epoch": 1}')
    assert not (tmp_path / "run").exists()


def test_every_worker_goes_by_the_first_ones_clock(tmp_path, monkeypatch):
    saver, saved = checkpointer.AtomicCheckpointer(tmp_path, save_every_num_seconds=0), []
    monkeypatch.setattr(saver, "save_checkpoint", saved.append)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    for first_says in (False, True):
        with monkeypatch.context() as patch:
            patch.setattr(
                torch.distributed,
                "broadcast_object_list",
                lambda due, says=first_says: due.insert(0, says),
            )
            assert saver.maybe_save_checkpoint(None, 0, 1) == first_says == bool(saved)


def test_two_nodes(tmp_path, sources):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    setting = f" + {{ distributed: {{ cuda_devices: [-1], num_nodes: 2, primary_port: {port} }} }}"
    setting += " + { trainer+: { checkpointer+: { save_every_num_seconds: 0.01 } } }"
    config = small_config(tmp_path, "qanet_bidaf", sources, THREE_EPOCHS + setting)
    nodes = [
        subprocess.Popen([*ALLENNLP, "train", config, "-s", tmp_path / rank, "--node-rank", rank])
        for rank in "01"
    ]
    try:
        assert [node.wait(200) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()
    assert outcome(tmp_path / "0") == outcome(tmp_path / "1")
    assert outcome(tmp_path / "0")[0]["validation_total"] == len(ROWS)
