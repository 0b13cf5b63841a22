import csv
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import qa_plugins
from qa_plugins import Answer
from qa_plugins.answering.outputs import write_csv
from qa_plugins.datasets.scoring import judge, summarize
from tests.helpers import (
    ALLENNLP,
    ROWS,
    SAMPLE,
    allennlp,
    read_rows,
    shell,
    small_config,
    write_rows,
)

# Python runs this at start-up. It makes any connection or name look-up fail the command.
NO_NETWORK = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(99)
sys.addaudithook(refuse)
"""


def test_train_evaluate_and_predict_as_typed_with_no_network(tmp_path, sources):
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    data, vectors = shutil.copy(SAMPLE, tmp_path), shutil.copy(sources.vectors, tmp_path)
    env = {"QA_TRAIN": data, "QA_DEV": data, "QA_VECTORS": vectors, "PYTHONPATH": tmp_path}
    options = {"cwd": tmp_path, "env": env | {"QA_PRECISION": "", "HF_HUB_OFFLINE": "0"}}
    command = ["train", "experiments/qanet_bidaf.jsonnet", "--include-package", "qa_plugins"]
    done = shell(*command, "-o", '{"trainer.num_epochs": 2}', **options)
    assert len(re.findall("^epoch ./2  loss", done.stderr, re.M)) == 2
    assert len((done.stdout + done.stderr).splitlines()) < 10
    run = tmp_path / "runs" / "qanet_bidaf"
    assert list(run.glob("log/validation/events*"))
    refusal = shell("train", "qanet_bidaf", status=1, **options).stderr
    assert refusal.startswith("error: ") and "--force" in refusal

    validation = json.loads((run / "metrics.json").read_text())
    shutil.move(run / "model.tar.gz", tmp_path)
    shutil.rmtree(run), Path(data).unlink(), Path(vectors).unlink()
    scores = json.loads(shell("evaluate", "model.tar.gz", SAMPLE, **options).stdout)
    assert scores == {name: validation[f"best_validation_{name}"] for name in scores}
    answers = json.loads(
        shell("predict", "model.tar.gz", SAMPLE, "--output-format", "squad", **options).stdout
    )
    official = summarize([judge(answers[r["id"]], [a["text"] for a in r["answers"]]) for r in ROWS])
    assert (official["f1"], official["total"]) == (scores["f1"], 48)


@pytest.mark.parametrize(
    "experiment", ["fusion_xl", "ablations/fusion_minilm", "ablations/transformer_verified"]
)
def test_archives_with_pretrained_parts_stand_alone(tmp_path, sources, monkeypatch, experiment):
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "sources" / "cache"))
    own = type(sources)(**vars(sources))
    for name in ("xl", "encoder", "pipeline"):
        setattr(own, name, shutil.copytree(getattr(sources, name), tmp_path / "sources" / name))
    allennlp("train", small_config(tmp_path, experiment, own), "-s", tmp_path / "run")
    shutil.rmtree(tmp_path / "sources")
    model = tmp_path / "run" / "model.tar.gz"
    allennlp("evaluate", model, SAMPLE, "--output-file", tmp_path / "scores.json")
    allennlp("predict", model, SAMPLE, "--output-file", tmp_path / "out.jsonl")
    scores = json.loads((tmp_path / "scores.json").read_text())
    validation = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert scores == pytest.approx({k: validation[f"validation_{k}"] for k in scores}, abs=1e-4)
    assert len(read_rows(tmp_path / "out.jsonl")) == 48


def test_standard_input_error_rows_and_top_k(archive):
    lines = [json.dumps(ROWS[1]), "{broken", json.dumps({"id": "x", "context": "No question."})]
    lines.append(json.dumps({"question": "What?", "context": "Zo\u00eb\u2028\ud83d"}))
    done = shell("predict", archive, "-", "--top-k", 9, input="\n".join(lines), status=1)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows[0]["answer"] == rows[0]["candidates"][0]["answer"] == "31 metres"
    assert list(rows[0]["candidates"][0]) == ["answer", "start", "end", "probability"]
    assert [list(row) for row in rows[1:3]] == [["id", "error"]] * 2 and rows[2]["id"] == "x"
    assert "\ud83d" in "".join(each["answer"] for each in rows[3]["candidates"])
    assert "line 2" in rows[1]["error"] and "2 of 4 rows" in done.stderr


def test_batch_size_1_answers_each_line_as_it_comes(archive):
    command = [*ALLENNLP, "predict", archive, "-", "--batch-size", "1"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for row in ROWS[:2]:
            print(json.dumps(row), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == row["id"]


def test_csv_output_keeps_cells_as_text(archive, tmp_path):
    allennlp("predict", archive, SAMPLE, "--output-format", "csv", "--output-file", tmp_path / "o")
    assert (tmp_path / "o").read_text().splitlines()[:2] == ["Id,Predicted", "lighthouse-1,1874"]
    stream = io.StringIO()
    write_csv([Answer("@x", '=SUM(1,"2")', 0, 1, 1, 0), Answer(None, "a\nb", 0, 1, 1, 0)], stream)
    cells = list(csv.reader(io.StringIO(stream.getvalue())))
    assert cells[1:] == [["'@x", '\'=SUM(1,"2")'], ["row-2", "a\nb"]]


def test_a_failed_command_destroys_nothing(archive, tmp_path):
    rows, out = write_rows(tmp_path / "rows", ROWS), tmp_path / "out"
    out.write_text("yesterday")
    with pytest.raises(SystemExit, match="no such file"):
        allennlp("predict", archive, tmp_path / "typo", "--output-file", out)
    with pytest.raises(SystemExit, match="also an input"):
        allennlp("predict", archive, rows, "--output-file", rows)
    assert out.read_text() == "yesterday" and read_rows(rows) == ROWS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "rows"]


def test_evaluate_never_fits_to_its_file_and_calibrate_does(archive, tmp_path):
    """Here the answers that the model learnt count as unanswerable, but for one."""
    rows = [ROWS[1]] + [r | {"answers": [], "is_impossible": True} for r in ROWS[5:]]
    flipped = write_rows(tmp_path / "rows", rows)

    def scores(model, *options):
        allennlp("evaluate", model, flipped, "--output-file", tmp_path / "scores", *options)
        return json.loads((tmp_path / "scores").read_text())

    before = scores(archive)
    assert before["f1"] < 50 < 90 < before["best_f1"]
    assert scores(archive, "--no-answer-threshold", before["best_f1_thresh"])["f1"] > before["f1"]
    allennlp("qa-calibrate", archive, flipped, "--output-file", tmp_path / "new.tar.gz")
    assert scores(tmp_path / "new.tar.gz")["f1"] > 85


def test_a_calibrated_export_is_an_export(tmp_path):
    rows, target = write_rows(tmp_path / "rows", ROWS[:8]), tmp_path / "new.tar.gz"
    command = ["qa-calibrate", "builtin:compact", rows, "--output-file", target]
    allennlp(*command, "--no-answer-factor", 3)
    with tarfile.open(target) as written:
        assert "network.onnx" in written.getnames()
    log_factor = qa_plugins.load(target, cuda_device=-1).calibration.log_factor
    assert log_factor == pytest.approx(1.0986, abs=1e-4)
    with pytest.raises(SystemExit, match="keeps its precision"):
        allennlp(*command, "--int8")


def test_calibrating_on_answerable_questions_makes_its_own_negatives(archive, tmp_path, capsys):
    rows = write_rows(tmp_path / "rows", [row for row in ROWS if row["answers"]])
    allennlp("qa-calibrate", archive, rows, "--output-file", tmp_path / "new.tar.gz")
    assert re.search("no unanswerable question, so [1-9]", capsys.readouterr().err)
    with tarfile.open(tmp_path / "new.tar.gz") as written:
        assert "provenance.json" in written.getnames()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.encoder.hiden": 3}, r"small.json: .*hiden"),
        ({"model.encoder.hidden_dim": "wide"}, r"small.json: .*hidden_dim"),
        ({"model.encoder.type": "qa_lstm"}, r"small.json: .*qa_lstm"),
        ({"modle.encoder": 1}, r"small.json: .*modle"),
        ({"trainer.num_epoch": 3}, r"small.json: .*num_epoch"),
        ({"trainer.use_amp": True}, r"small.json: use_amp"),
        ({"dataset_reader.stride": 0}, r"stride"),
        ({"train_data_path": "nowhere.json"}, "nowhere.json: no such file"),
        ({"vocabulary.pretrained_file": "nowhere.txt"}, "nowhere.txt: no such file"),
        (
            {"validation_data_path": str(SAMPLE.with_name("questions.jsonl"))},
            "questions.jsonl, line 1, question lighthouse-2: it has no 'answers'",
        ),
    ],
)
def test_bad_configs_and_data_end_in_a_message(tmp_path, sources, overrides, message):
    config = small_config(tmp_path, "bidaf", sources)
    with pytest.raises(SystemExit, match=message):
        allennlp("train", config, "-s", tmp_path / "run", "-o", json.dumps(overrides))
    assert not (tmp_path / "run").exists()


def test_an_unknown_experiment_and_bad_jsonnet(tmp_path):
    with pytest.raises(SystemExit, match="The experiments are: .*qanet_bidaf"):
        allennlp("train", "qanett")
    (tmp_path / "mine.jsonnet").write_text("{ model: }")
    with pytest.raises(SystemExit, match="mine.jsonnet:1"):
        allennlp("train", tmp_path / "mine.jsonnet")


def test_the_documented_parts_from_another_package(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    (tmp_path / "my_parts.py").write_text("".join(re.findall("```python\n(.*?)```", page, re.S)))
    (tmp_path / "gated.jsonnet").write_text(re.search("```jsonnet\n(.*?)```", page, re.S)[1])
    options = {"cwd": tmp_path, "env": {"QA_TRAIN": SAMPLE, "QA_DEV": SAMPLE, "QA_VECTORS": "none"}}
    package = ["--include-package", "my_parts"]
    shell("train", "gated.jsonnet", *package, "-o", '{"trainer.num_epochs": 1}', **options)
    done = shell("evaluate", "runs/gated/model.tar.gz", SAMPLE, *package, **options)
    assert json.loads(done.stdout)["total"] == 48
    with pytest.raises(Exception, match="my_table"):
        qa_plugins.load(tmp_path / "runs" / "gated")


def test_other_peoples_models_behave_as_without_the_plugin(tmp_path):
    write_rows(tmp_path / "qa_rows", [{"text": "cats sleep", "label": label} for label in "abab"])
    embedder = {"token_embedders": {"tokens": {"type": "embedding", "embedding_dim": 4}}}
    config = {
        "dataset_reader": {"type": "text_classification_json", "tokenizer": "whitespace"},
        "train_data_path": "qa_rows",
        "model": {
            "type": "basic_classifier",
            "text_field_embedder": embedder,
            "seq2vec_encoder": {"type": "boe", "embedding_dim": 4},
        },
        "data_loader": {"batch_size": 2},
        "trainer": {"num_epochs": 1, "optimizer": "huggingface_adamw"},
    }
    (tmp_path / "other.json").write_text(json.dumps(config))
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": tmp_path}}
    trained = shell("train", "other.json", "-s", "run", **options)
    assert "INFO - allennlp.common.params" in trained.stdout
    assert "Plugin allennlp_models available" in trained.stderr
    predicted = shell("predict", "run/model.tar.gz", "qa_rows", "--use-dataset-reader", **options)
    assert predicted.stdout.count("prediction: ") == 4
    scores = tmp_path / "scores"
    allennlp(
        "evaluate", tmp_path / "run/model.tar.gz", tmp_path / "qa_rows", "--output-file", scores
    )
    assert "accuracy" in json.loads(scores.read_text())
