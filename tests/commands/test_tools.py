"""AllenNLP's own tools on our models, and sweeps."""

import csv
import json
import statistics

import numpy as np
import pytest
import torch
from allennlp.interpret.saliency_interpreters import SaliencyInterpreter
from allennlp.predictors import Predictor

from qa_plugins.backends.predictor import ReaderPredictor
from qa_plugins.commands import sweep
from tests.helpers import ROWS, SAMPLE, allennlp, build, small_config, write_rows

FEW = "{ dataset_reader+: { max_instances: 8 } }"


@pytest.fixture
def few(tmp_path, monkeypatch):
    """The shipped experiments' variables, for eight questions."""
    rows = write_rows(tmp_path / "rows", ROWS[:48:6])
    for name, value in {"QA_TRAIN": rows, "QA_DEV": rows, "QA_VECTORS": "none"}.items():
        monkeypatch.setenv(name, str(value))
    return rows


def test_count_instances_and_find_lr_take_an_experiments_name(tmp_path, few, capsys):
    allennlp("count-instances", "bidaf", "-o", json.dumps({"train_data_path": str(SAMPLE)}))
    assert "contains 48 instances" in capsys.readouterr().out
    command = ["find-lr", "bidaf", "-s", tmp_path, "--num-batches", 11, "--force"]
    allennlp(*command, "-o", '{"data_loader.batch_size": 1}')
    assert (tmp_path / "lr-losses.png").read_bytes().startswith(b"\x89PNG") and few.exists()
    with pytest.raises(SystemExit, match="Replace it with --force"):
        allennlp(*command[:-1])


def test_diff_takes_archives_runs_and_checkpoints(trained, archive, capsys):
    def changed(other):
        allennlp("diff", archive, other)
        lines = capsys.readouterr().out.splitlines()
        assert any("head.start.weight" in line for line in lines)
        return [line for line in lines if "distance" in line]

    assert changed(trained) == []
    for other in ("initial.th", "checkpoint_e25_b0.th"):
        assert any("head.start.weight" in line for line in changed(trained / other))


def test_tensorboard_logs_parameter_statistics(tmp_path, sources):
    callback = """ + { batch_size:: 4, trainer+: { callbacks: [{ type: 'tensorboard',
        should_log_parameter_statistics: true, summary_interval: 1,
        distribution_interval: 2 }] } }"""
    allennlp(
        "train", small_config(tmp_path, "bidaf", sources, FEW + callback), "-s", tmp_path / "r"
    )
    logged = b"".join(path.read_bytes() for path in tmp_path.glob("r/log/train/*"))
    for kind in (b"parameter_mean", b"gradient_std", b"parameter_histogram"):
        assert kind + b"/head.start.weight" in logged


def test_qanet_passes_the_stock_trainers_confidence_check(tmp_path, sources):
    stock = """ + { trainer: { num_epochs: 1, optimizer: 'adam', validation_metric: '+f1',
        callbacks: [{ type: 'qa_calibration' }] } }"""
    allennlp("train", small_config(tmp_path, "qanet", sources, FEW + stock), "-s", tmp_path / "r")
    allennlp("evaluate", tmp_path / "r" / "model.tar.gz", SAMPLE, "--output-file", tmp_path / "o")
    assert json.loads((tmp_path / "o").read_text())["total"] == 48
    assert (tmp_path / "r" / "provenance.json").exists()


@pytest.mark.parametrize("name", SaliencyInterpreter.list_available())
def test_the_predictor_answers_and_interprets(archive, name):
    predictor = Predictor.from_path(archive, import_plugins=False)
    row = {"question": ROWS[1]["question"], "passage": ROWS[1]["context"]}
    assert predictor.predict(**row)["answer"] == "31 metres"
    (instance,) = predictor.json_to_labeled_instances(row)
    first, last = instance["span"].tensor.tolist()
    assert [token.text for token in instance["passage"].tokens[first : last + 1]] == [
        "31",
        "metres",
    ]
    found = SaliencyInterpreter.by_name(name)(predictor).saliency_interpret_from_json(row)
    for key, side in (("grad_input_1", "passage"), ("grad_input_2", "question")):
        shares = found["instance_1"][key]
        assert len(shares) == len(instance[side]) and sum(shares) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("experiment", ["bidaf", "transformer", "compact_squad"])
def test_gradients_are_the_losss_slope(tmp_path, sources, experiment):
    trainer = build(tmp_path, experiment, sources, FEW + " + { trainer+: { callbacks: [] } }")
    predictor = ReaderPredictor(trainer.model, trainer.data_loader.reader)
    instances = [predictor.json_to_labeled_instances(row)[0] for row in ROWS[:9:8]]
    both, _ = predictor.get_gradients(instances)
    assert both["grad_input_1"].shape[:2] == (2, max(len(each["passage"]) for each in instances))
    gradients, _ = predictor.get_gradients(instances[:1])
    by_length = {each.shape[1]: torch.from_numpy(each) for each in gradients.values()}
    norm = np.sqrt(sum((each**2).sum() for each in gradients.values()))

    def loss_after(step):
        def move(module, inputs, output):
            return output + step / norm * by_length[output.size(2)].to(output.device)

        with predictor.get_interpretable_layer().register_forward_hook(move):
            return predictor.get_gradients(instances[:1])[1]["loss"].item()

    assert (loss_after(1e-3) - loss_after(-1e-3)) / 2e-3 == pytest.approx(norm, rel=0.1)


@pytest.fixture
def small(tmp_path, few):
    path = tmp_path / "small.jsonnet"
    path.write_text(
        "(import 'bidaf.jsonnet') { hidden:: 8, character_width:: 0, trainer+: { num_epochs: 1 } }"
    )
    return path


def test_a_sweep_spreads_over_devices_tabulates_and_resumes(
    tmp_path, small, few, monkeypatch, capsys
):
    started, start = [], sweep._start

    def in_this_process(arguments, device):
        started.append(device["CARD"])
        if len(started) == 4:
            return start(arguments, device)  # one real process
        if len(started) != 2:  # which stands for a run that was killed
            allennlp(*arguments)
        return type("Ended", (), {"wait": lambda *args: 0})()

    monkeypatch.setattr(sweep, "_start", in_this_process)
    monkeypatch.setattr(sweep, "_devices", lambda: [{"CARD": "a"}, {"CARD": "b"}])
    folder = tmp_path / "sweep"
    command = ["qa-sweep", small, "-s", folder, "--seeds", 2, "--set", "hidden=8,12"]
    with pytest.raises(SystemExit, match="1 of 4 runs failed: small,hidden=8/seed-2"):
        allennlp(*command)
    capsys.readouterr()
    allennlp(*command)
    assert started == ["a", "b", "a", "b", "a"]
    assert capsys.readouterr().out == (folder / "summary.md").read_text()
    rows = list(csv.DictReader((folder / "summary.csv").open()))
    assert [(row["hidden"], row["seeds"]) for row in rows] == [("8", "2"), ("12", "2")]
    runs = sorted(folder.glob("small,hidden=12/*"))
    metrics = [json.loads((run / "metrics.json").read_text()) for run in runs]
    assert metrics[0]["training_loss"] != metrics[1]["training_loss"]
    assert json.loads((runs[0] / "config.json").read_text())["model"]["encoder"]["hidden_dim"] == 12
    scores = [each["best_validation_f1"] for each in metrics]
    assert float(rows[1]["f1_mean"]) == pytest.approx(statistics.mean(scores))
    assert float(rows[1]["f1_sd"]) == pytest.approx(statistics.stdev(scores))
    at_one = []
    for run in runs:
        allennlp("evaluate", run, few, "-o", '{"model.no_answer_factor": 1}')
        at_one.append(json.loads(capsys.readouterr().out)["f1"])
    assert float(rows[1]["f1_s1_mean"]) == pytest.approx(statistics.mean(at_one))
    with pytest.raises(SystemExit, match="trainer.num_epochs was 1 and is now 2"):
        allennlp(*command, "-o", '{"trainer.num_epochs": 2}')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "hiden=8,12"], "Did you mean hidden"),
        (["--set", "heads=2,4"], "come to the same config"),
        (["--set", "hidden"], "expected NAME=A,B"),
        (["--set", "trainer.optimiser.lr=1,2"], "optimiser"),
        (["--seeds", "0"], "at least 1"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(tmp_path, small, arguments, message):
    with pytest.raises(SystemExit, match=message):
        allennlp("qa-sweep", small, "-s", tmp_path / "sweep", *arguments)
    with pytest.raises(SystemExit, match="is not a sweep"):
        allennlp("qa-sweep", small, "-s", tmp_path)
    assert not (tmp_path / "sweep").exists()
