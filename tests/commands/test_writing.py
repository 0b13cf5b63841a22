"""No command loses what it reads, or what it did not write."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from qa_plugins import InputError
from qa_plugins.progress import progress
from qa_plugins.training.run_folder import claimed
from qa_plugins.writing import open_output, refuse_overwriting, replacing, replacing_folder
from tests.helpers import ROWS, SAMPLE, allennlp, read_rows, small_config, write_rows


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_no_spelling_of_an_input_is_an_output(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    rows = write_rows(tmp_path / "rows", ROWS[:2])
    (tmp_path / "soft").symlink_to(rows), (tmp_path / "hard").hardlink_to(rows)
    before = contents(tmp_path)
    own = [run / "model.tar.gz", run / "vocabulary" / "tokens.txt"]
    for output in ("~/rows", tmp_path / "soft", tmp_path / "hard", run / ".." / "rows", *own):
        with pytest.raises(SystemExit, match="also an input"):
            allennlp("predict", run, rows, f"--output-file={output}")
    with pytest.raises(SystemExit, match="also an input"):
        allennlp("qa-calibrate", own[0], rows, "--int8", "--output-file", own[0])
    with pytest.raises(InputError, match="two outputs"):
        refuse_overwriting(["~/new", tmp_path / "new"], [])
    with pytest.raises(InputError, match="also an input"):
        refuse_overwriting([rows], [tmp_path])
    assert contents(tmp_path) == before
    partial = shutil.copy(rows, run / "answers.partial")
    for _ in range(2):  # the user's own file in a run is not part of the model
        allennlp("predict", run, partial, "--output-file", run / "answers")
    assert read_rows(partial) == ROWS[:2] and len(read_rows(run / "answers")) == 2


def test_files_that_the_shell_opened(tmp_path):
    script = """import sys; from qa_plugins.writing import *
refuse_overwriting([sys.argv[1]], ["-"])
with open_output(sys.argv[1]) as stream: stream.write("b")
with replacing(sys.argv[1]) as draft: draft.write_text("c")"""
    log = tmp_path / "log"
    log.write_text("a")
    command = [sys.executable, "-c", script]
    with log.open("a") as stream:
        subprocess.run([*command, "/dev/stdout"], stdout=stream, input=b"", check=True)
    with log.open() as stream:
        assert b"also an input" in subprocess.run([*command, log], stdin=stream, stderr=-1).stderr
    assert log.read_text() == "abc"


@pytest.mark.parametrize("writer", [open_output, replacing])
def test_a_link_and_its_mode_outlast_failure_and_success(tmp_path, writer):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old"), target.chmod(0o600), link.symlink_to(target)
    with pytest.raises(KeyError), writer(link) as output:
        (output.write if writer is open_output else output.write_text)("new")
        raise KeyError
    assert target.read_text() == "old"
    with writer(link) as output:
        (output.write if writer is open_output else output.write_text)("new")
    assert link.is_symlink() and (target.read_text(), target.stat().st_mode & 0o777) == (
        "new",
        0o600,
    )
    assert sorted(os.listdir(tmp_path)) == ["link", "target"]


def test_a_folder_is_replaced_only_by_its_own_kind(tmp_path):
    for name in ("a", "b"):
        with replacing_folder(tmp_path / "out", "marker", "an index") as draft:
            (draft / "marker").touch(), (draft / "parts").mkdir(), (draft / "parts" / name).touch()
        (tmp_path / "out" / f"notes-{name}").touch()
    assert sorted(path.name for path in contents(tmp_path)) == ["b", "marker", "notes-a", "notes-b"]
    with (
        pytest.raises(InputError, match="not an index"),
        replacing_folder(tmp_path, "m", "an index"),
    ):
        pass


@pytest.mark.parametrize("flags", [[], ["--force"], ["--recover"]])
def test_a_folder_that_is_not_a_run_is_refused(tmp_path, sources, flags):
    config = small_config(tmp_path, "bidaf", sources)
    shutil.copy(config, tmp_path / "config.json"), (tmp_path / "meta.json").write_text('{"by": 1}')
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="is not a run"):
        allennlp("train", config, "-s", tmp_path, *flags)
    assert contents(tmp_path) == before


def test_a_run_stays_until_its_successor_has_taken_a_step(run, tmp_path, sources):
    command = ["train", small_config(tmp_path, "bidaf", sources), "-s", run, "--force"]
    mine = [shutil.copy(SAMPLE, run / name) for name in ("metrics_dev.json", "log/notes")]
    before = contents(run)
    for change, message in [
        ({"train_data_path": "typo.json"}, "no such file"),
        ({"trainer.num_epoch": 1}, "num_epoch"),
        ({"trainer.optimizer": {"type": "sgd", "lr": 1e999}}, "finite|Infinity"),
        ({"model.initializer": {"weights_file_path": str(run / "best.th")}}, "also an input"),
    ]:
        with pytest.raises(SystemExit, match=message):
            allennlp(*command, "-o", json.dumps(change))
    allennlp(*command, "--dry-run")
    with claimed(run, True, False, []), pytest.raises(SystemExit, match="another process"):
        allennlp(*command)
    assert contents(run) == before
    allennlp(*command, "-o", json.dumps({"train_data_path": str(mine[0])}))
    after = contents(run)
    assert after[run / "model.tar.gz"] != before[run / "model.tar.gz"]
    assert [path.name for path in run.glob("metrics_epoch*")] == ["metrics_epoch_0.json"]
    assert all(after[path] == before[path] for path in mine) and not list(run.glob(".*"))
    assert len(list(run.glob("log/train/*"))) == 1


def test_a_bar_shows_only_once_its_job_has_lasted(capsys):
    for seconds, expected in ((-1000, ""), (100, "1/3")):
        bar = progress("abc", "work", "item")
        bar._started -= seconds
        assert list(bar) == list("abc")
        shown = capsys.readouterr().err
        assert expected in shown and bool(shown) == bool(expected)
