import json

import numpy as np
import pytest
import torch

import qa_plugins
from qa_plugins.answering.windows import NO_ANSWER
from qa_plugins.data.dataset_reader import SquadReader
from qa_plugins.data.tokenizers import PieceTokenizer
from qa_plugins.data.vectors import read_vectors
from qa_plugins.datasets.examples import Example
from qa_plugins.training import distillation
from qa_plugins.training.distillation import DistillingLoader, with_neighbours
from qa_plugins.training.loader import WindowLoader
from qa_plugins.training.mixing import Source
from tests import tiny
from tests.helpers import LEARNS, ROWS, SAMPLE, allennlp, build, small_config, write_rows


def test_training_caps_negatives_and_skips_absent_answers_but_validation_keeps_all(
    tmp_path, capsys
):
    rows = [
        {
            "id": "far",
            "question": "Who?",
            "context": "Rain fell. " * 200 + "Bo won.",
            "answer": "Bo",
        },
        {"id": "absent", "question": "Who?", "context": "Rain fell.", "answer": "Al"},
    ]
    path, reader = str(write_rows(tmp_path / "rows", rows)), SquadReader(window=12, stride=12)
    windows = [w for batch in WindowLoader(reader, path, training=True)._batches() for w in batch]
    assert sorted(w.target == NO_ANSWER for w in windows) == [False, True, True, True, True]
    assert "not in the passage (scored, but never trained on): absent" in capsys.readouterr().err
    assert sum(map(len, WindowLoader(reader, path)._batches())) == 51 + 1


def test_each_epoch_has_every_window_in_a_new_order():
    loader, orders = WindowLoader(SquadReader(), str(SAMPLE), batch_size=4, training=True), []
    for epoch in (0, 1, 0):
        loader.start_at(epoch, 0)
        orders.append([w.example.id for batch in loader._batches() for w in batch])
    assert orders[0] == orders[2] != orders[1]
    assert sorted(orders[1]) == sorted(row["id"] for row in ROWS)


def unlabelled(path):
    return write_rows(path, [{key: row[key] for key in ("question", "context")} for row in ROWS])


def test_a_teachers_spans_cross_tokenizers(tmp_path, archive, reader, sources):
    student = SquadReader(PieceTokenizer(str(sources.roberta)))
    loader = DistillingLoader(
        student, str(unlabelled(tmp_path / "rows")), str(archive), temperature=1
    )
    for (window,), taught in zip(loader._questions, reader.answer_many(ROWS), strict=True):
        distribution = loader.distribution(window)
        np.testing.assert_allclose(distribution.sum(1), 1, atol=1e-5)
        if taught.confidence > 0.9:
            place = window.covering(taught.start, taught.end) if taught.answer else NO_ANSWER
            assert distribution[[0, 1], place].min() > 0.2


def test_a_student_learns_from_the_teacher_alone(tmp_path, archive, sources):
    torch.manual_seed(0)
    changes = f"{LEARNS} + {{ teacher:: '{archive}', trainer+: {{ num_epochs: 40 }} }}"
    trainer = build(tmp_path, "bidaf", sources, changes, train=unlabelled(tmp_path / "rows"))
    assert trainer.train()["best_validation_f1"] > 85


def test_the_teacher_is_asked_once_even_when_interrupted(tmp_path, sources, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    monkeypatch.setattr(distillation, "_SAVED_EVERY", 20)
    ask, asked = distillation._ask, []

    def counting(reader, examples, chosen):
        asked.append(len(chosen))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return ask(reader, examples, chosen)

    monkeypatch.setattr(distillation, "_ask", counting)
    with pytest.raises(KeyboardInterrupt):
        DistillingLoader(SquadReader(), str(SAMPLE), f"hf://{sources.bert}")
    for _ in range(2):
        loader = DistillingLoader(SquadReader(), str(SAMPLE), f"hf://{sources.bert}", 0.25)
    assert asked == [20, 20, 20, 8]
    (window,) = loader._questions[0]
    assert loader.distribution(window)[0, window.target[0]] >= 0.75


def test_labels_can_overrule_a_teacher_on_whether_there_is_an_answer(sources):
    options = {"mix": [Source(negatives=0.5)], "teacher_abstains": False}
    loader = DistillingLoader(SquadReader(), str(SAMPLE), f"hf://{sources.bert}", **options)
    assert len(loader._questions) > len(ROWS)
    for (window,) in loader._questions:
        assert loader.distribution(window)[0, 0] == pytest.approx(float(not window.example.answers))


def test_each_worker_asks_the_teacher_its_share_on_its_own_device(monkeypatch):
    asked = []

    def label(teacher, examples, device):
        asked.append((examples, device))
        return examples

    def gather(shares, mine):
        shares[:] = ["ace", mine]

    monkeypatch.setattr(distillation, "worker", lambda: (1, 2))
    monkeypatch.setattr(distillation, "_stored_labels", label)
    monkeypatch.setattr(torch.distributed, "get_backend", lambda: "nccl")
    monkeypatch.setattr(torch.distributed, "all_gather_object", gather)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    assert distillation.soft_labels("teacher", "abcde") == list("abcde")
    assert asked == [("bd", 3)]


def test_neighbours():
    examples = [Example(f"q{i}", (context,), ()) for i, context in enumerate("aabc")]
    made = [(e.question, *e.contexts, e.answers) for e in with_neighbours(examples, 1)]
    assert made == [("q0", "b", None), ("q1", "b", None), ("q2", "c", None), ("q3", "b", None)]
    assert [each.question for each in with_neighbours(examples, 0.5)] == ["q1", "q3"]


def test_fine_tuning_starts_from_the_archive_and_new_words_get_vectors(
    tmp_path, archive, monkeypatch
):
    vectors = tiny.write_vectors(tmp_path / "vectors.txt", ["the", "quokka", "ottokar"])
    monkeypatch.setenv("QA_VECTORS", str(vectors))
    rows = (f"Who hops?,The quokka hops {end}.,quokka\n" for end in ("жж", "on", "to Ottokar"))
    (tmp_path / "mine.csv").write_text("question,context,answer\n" + "".join(rows), "utf-8")
    command = ["qa-finetune", archive, tmp_path / "mine.csv", SAMPLE, "-s", tmp_path / "run"]
    right = vectors.read_text()
    vectors.write_text(right.replace(" 0.", " 1."))
    with pytest.raises(SystemExit, match="not the 12-wide vectors that the model has"):
        allennlp(*command)
    vectors.write_text(right)
    allennlp(*command)
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["best_validation_f1"] > 85

    expected = read_vectors(str(vectors), {"quokka"}, 0).matrix[0]
    vectors.unlink()
    model = qa_plugins.load(tmp_path / "run" / "model.tar.gz").backend.model
    table = model.embedder.words.token_embedder_words.weight
    assert table[model.vocab.get_token_index("quokka")].tolist() == expected.tolist()
    assert "ottokar" not in model.vocab.get_token_to_index_vocabulary()  # it is in one passage
    assert model.vocab.get_token_index("ж", "token_characters") > 1


def test_a_hub_model_can_be_fine_tuned(tmp_path, sources):
    allennlp("qa-finetune", f"hf://{sources.distilbert}", SAMPLE, SAMPLE, "-s", tmp_path / "run")
    before, after = (
        qa_plugins.load(name).backend.model
        for name in (f"hf://{sources.distilbert}", tmp_path / "run")
    )
    pairs = zip(after.parameters(), before.parameters(), strict=True)
    assert max((new - old).abs().max() for new, old in pairs) < 1e-3


def test_our_parts_work_under_the_stock_trainer_and_loader(tmp_path, sources):
    changes = """{
        vocabulary: { type: 'from_instances' },
        data_loader: { batch_sampler: { type: 'bucket', batch_size: 8 } },
        validation_data_loader: self.data_loader,
        model+: { encoder: { type: 'gru', hidden_size: 8, bidirectional: true },
                  interaction+: { similarity: { type: 'linear', combination: 'x,y,x*y' } } },
        trainer: { num_epochs: 2, optimizer: 'adam', validation_metric: '+f1',
                   callbacks: [{ type: 'qa_calibration' }] },
    }"""
    allennlp("train", small_config(tmp_path, "bidaf", sources, changes), "-s", tmp_path / "run")
    scores = tmp_path / "scores.json"
    allennlp(
        "evaluate",
        tmp_path / "run" / "model.tar.gz",
        SAMPLE,
        "--batch-size",
        5,
        "--output-file",
        scores,
    )
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["validation_total"] == 48 and metrics["validation_no_answer_factor"] != 1
    assert json.loads(scores.read_text())["f1"] == pytest.approx(metrics["best_validation_f1"])
