import json

import pytest

import qa_plugins
from qa_plugins.training.callbacks import MetricTracker, _TrackerWithFloors
from tests.helpers import ROWS, SAMPLE, allennlp, write_rows

ANSWERABLE = [row for row in ROWS if row["answers"]]


def finetune(model, train, dev, folder, *options, rate=3e-4):
    overrides = json.dumps({"trainer.num_epochs": 1, "trainer.optimizer.lr": rate})
    allennlp("qa-finetune", model, train, dev, "-s", folder, "-o", overrides, *options)
    return json.loads((folder / "metrics.json").read_text())


def test_a_harmful_run_keeps_its_start_and_leaves_one_copy_of_the_weights(
    tmp_path, archive, reader, capsys
):
    metrics = finetune(archive, SAMPLE, SAMPLE, tmp_path, rate=0.5)
    assert metrics["validation_f1"] < metrics["start_validation_f1"]
    assert metrics["best_validation_f1"] == metrics["start_validation_f1"]
    said = capsys.readouterr().err
    assert "before   after" in said and "No epoch beat" in said
    assert not list(tmp_path.glob("*.th"))
    kept = qa_plugins.load(tmp_path)
    assert kept.calibration == reader.calibration
    assert [a.answer for a in kept.answer_many(ROWS)] == [
        a.answer for a in reader.answer_many(ROWS)
    ]


def test_answerable_questions_get_negatives_and_an_epoch_that_gains_is_kept(tmp_path, archive):
    new = [row | {"id": None, "answers": [row["context"].split()[-1]]} for row in ANSWERABLE]
    rows = write_rows(tmp_path / "rows.jsonl", new * 4)
    metrics = finetune(archive, rows, rows, tmp_path / "run", rate=0.02)
    assert metrics["validation_NoAns_total"] > len(new)
    assert metrics["best_epoch"] == 0
    assert metrics["best_validation_f1"] > metrics["start_validation_f1"]
    config = json.loads((tmp_path / "run" / "config.json").read_text())
    assert config["data_loader"]["mix"] == [{"negatives": 0.5}]


def test_refusing_more_does_not_make_up_for_answering_worse():
    tracker = _TrackerWithFloors(MetricTracker("+f1"), {"HasAns_f1": 60})
    tracker.add_metrics({"f1": 50, "HasAns_f1": 60})
    tracker.add_metrics({"f1": 70, "HasAns_f1": 59})
    assert not tracker.is_best_so_far()


def test_recovering_refuses_other_files_and_settings(tmp_path, archive):
    other = SAMPLE.with_name("held_out.json")
    finetune(archive, other, other, tmp_path)
    with pytest.raises(SystemExit, match="train_data_path was .*held_out.json"):
        finetune(archive, SAMPLE, other, tmp_path, "--recover")
    with pytest.raises(SystemExit, match="trainer.optimizer.lr was 0.0003"):
        finetune(archive, other, other, tmp_path, "--recover", rate=1e-3)
