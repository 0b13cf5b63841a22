"""What a run is made from, what it keeps, and what it says about itself."""

import hashlib
import json
import subprocess
import sys
import tarfile
from importlib.metadata import version

import pytest
import torch
from allennlp.data import Vocabulary
from allennlp.training import TrainerCallback
from torch.testing import assert_close

import qa_plugins
from qa_plugins import InputError, device
from qa_plugins.configs import refuse_unread_fields
from qa_plugins.data.vocabulary import VectorVocabulary
from tests.helpers import EXPERIMENTS, ROWS, SAMPLE, allennlp, build, small_config, write_rows

FEW = "{ trainer+: { callbacks: [], cuda_device: -1 }, dataset_reader+: { max_instances: 8 } }"


def test_a_run_records_its_sources_and_is_not_recovered_from_others(tmp_path, sources):
    train, dev = (write_rows(tmp_path / name, ROWS[:8]) for name in ("train", "dev"))
    command = [
        "train",
        small_config(tmp_path, "bidaf", sources, FEW, train, dev),
        "-s",
        tmp_path / "run",
    ]
    allennlp(*command)
    with tarfile.open(tmp_path / "run" / "model.tar.gz") as archive:
        record = json.load(archive.extractfile("provenance.json"))
    for kind, path in (("data", train), ("data", dev), ("vectors", sources.vectors)):
        assert record[kind][str(path)] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert record["versions"]["qa_plugins"] == version("qa_plugins")
    assert (record["seeds"]["random_seed"], record["precision"]) == (13370, "fp32")
    assert record["device"].startswith("cpu")
    for path in (train, dev):
        write_rows(path, ROWS[8:16])  # as many rows as before
        with pytest.raises(SystemExit, match=f"error: {path} changed"):
            allennlp(*command, "--recover")
        write_rows(path, ROWS[:8])
    with pytest.raises(SystemExit, match="trainer.num_epochs was 1 and is now 2"):
        allennlp(*command, "--recover", "-o", '{"trainer.num_epochs": 2}')


def test_random_seed_gives_another_run(tmp_path, sources):
    config, weights = small_config(tmp_path, "bidaf", sources, FEW), []
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        allennlp("train", config, "-s", tmp_path / name, "-o", f'{{"random_seed": {seed}}}')
        weights.append(torch.load(tmp_path / name / "best.th")["head.start.weight"])
    assert weights[0].equal(weights[1]) and not weights[0].equal(weights[2])


@TrainerCallback.register("test_freezer", exist_ok=True)
class Freezer(TrainerCallback):
    def on_batch(self, trainer, *args, **kwargs):
        Freezer.weight = trainer.model.head.start.weight.requires_grad_(False)


def test_a_tensor_that_is_trained_and_then_frozen_is_archived_as_trained(tmp_path, sources):
    changes = """ + { trainer+: { callbacks: [{ type: 'test_freezer' }], moving_average: null,
        learning_rate_scheduler: null } }"""
    allennlp("train", small_config(tmp_path, "bidaf", sources, FEW + changes), "-s", tmp_path / "r")
    initial = torch.load(tmp_path / "r" / "initial.th")["head.start.weight"]
    archived = qa_plugins.load(tmp_path / "r" / "model.tar.gz", cuda_device=-1).backend.model
    assert archived.head.start.weight.equal(Freezer.weight) and not initial.equal(Freezer.weight)


@pytest.mark.parametrize(
    "experiment", ["ablations/fusion_plausible", "ablations/qanet_no_answer_weight", "bidaf"]
)
def test_micro_batches_give_the_whole_batchs_loss(tmp_path, sources, experiment):
    lone = {"answers": [], "is_impossible": True, "plausible_answers": ROWS[0]["answers"]}
    rows = write_rows(tmp_path / "rows", [ROWS[0] | lone, *ROWS[1:8]])
    trainer = build(tmp_path, experiment, sources, FEW, train=rows)
    batch = next(iter(trainer.data_loader))
    whole = trainer.model.eval()(**batch)["loss"]
    trainer.batch_outputs = lambda batch, for_training: trainer.model(**batch)
    trainer._micro_batch_tokens = 1
    outputs = trainer._step([batch])[0]
    assert len(outputs) == 8
    assert_close(sum(each["loss"] for each in outputs), whole, atol=1e-4, rtol=1e-4)


def test_a_vocabulary_is_the_same_twice_and_lists_no_rare_word(tmp_path, sources):
    secret = "Ottokar paid with 4111111111111111. Ottokar kept 4111111111111111."
    asked = {
        "question": "What did Ottokar use?",
        "context": secret,
        "answers": ["4111111111111111"],
    }
    rows = write_rows(tmp_path / "rows", [asked, *ROWS[:40], asked, *ROWS[40:], asked])
    changes = "{ features:: ['tfidf'], trainer+: { callbacks: [] } }"
    instances = list(
        build(tmp_path, "bidaf", sources, changes, train=rows).data_loader.iter_instances()
    )
    for make in (Vocabulary.from_instances, VectorVocabulary.from_vectors):
        first, second = (dict(make(instances)._token_to_index) for _ in range(2))
        assert first == second and "the" in first["tokens"]
    listed = " ".join(word for words in first.values() for word in words).lower()
    assert "ottokar" not in listed and "4111" not in listed
    passages = len({row["context"] for row in ROWS}) + 1
    assert f"@@PASSAGES@@ {passages}" in first["document_frequencies"]


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("(import 'bidaf.jsonnet') { hiden:: 32 }", "", "hiden. Did you mean hidden"),
        ("(import 'bidaf.jsonnet') {\n // $.drop_out\n 'drop_out'+:: 0 }", "", "field drop_out"),
        ("(import 'fusion.jsonnet') { heads:: 2 }", "", "field heads"),
        ("import 'bidaf.jsonnet'", "{ hidden:: 32 }", "-o cannot set the hidden field hidden"),
        ("(import 'fusion.jsonnet') { model+: { verifer_weight: 1 } }", "", "verifer_weight"),
    ],
)
def test_a_setting_that_nothing_reads_is_refused(
    tmp_path, sources, monkeypatch, text, overrides, message
):
    for name, value in {
        "TRAIN": SAMPLE,
        "DEV": SAMPLE,
        "VECTORS": "none",
        "PIPELINE": sources.pipeline,
    }.items():
        monkeypatch.setenv(f"QA_{name}", str(value))
    (tmp_path / "mine.jsonnet").write_text(text)
    with pytest.raises(SystemExit, match=message):
        allennlp("train", tmp_path / "mine.jsonnet", "-s", tmp_path / "run", "-o", overrides)


def test_fields_that_are_read_are_accepted(tmp_path):
    for name in EXPERIMENTS:
        text = f"(import '{name}.jsonnet') {{ mine:: 4, batch_size:: 2 * $.mine }}"
        (tmp_path / "mine.jsonnet").write_text(text)
        assert refuse_unread_fields(str(tmp_path / "mine.jsonnet")) is None


def test_a_gpu_that_torch_has_no_kernels_for_is_not_chosen(monkeypatch):
    cards = [(7, 0), (8, 6), (12, 0)]
    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: len(cards),
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "compute_100"],
        "get_device_capability": cards.__getitem__,
        "get_device_name": lambda index: "V100",
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    assert (device.default_cuda_device(), device.usable_cuda_devices()) == (1, [1, 2])
    with pytest.raises(InputError, match="no kernels for GPU 0, V100"):
        device.chosen_cuda_device(0)
    del cards[1:]
    assert device.default_cuda_device() == -1


def test_the_allocator_is_tuned_only_in_our_own_commands():
    script = """import ctypes, sys
from unittest import mock
from qa_plugins import memory
with mock.patch.object(ctypes, "CDLL") as library:
    memory.FreedMemory(1).release_if_over(), memory.share_heap_between_threads()
sys.exit(library.called)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
