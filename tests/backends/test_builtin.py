import json

import pytest
from allennlp.predictors import Predictor

import qa_plugins
from qa_plugins import InputError
from qa_plugins.archives.unpacking import find_archive
from tests.helpers import ROWS, SAMPLE, allennlp, read_rows

COMPACT = "builtin:compact"
UNSEEN = read_rows(SAMPLE.with_name("unseen.jsonl"))


@pytest.fixture(scope="module")
def compact():
    return qa_plugins.load(COMPACT)


def test_it_is_small_and_answers_and_abstains(compact):
    assert find_archive(COMPACT).stat().st_size <= 30_000_000
    assert [each.answer for each in compact.answer_many(UNSEEN)] == ["1931", "84 metres long", ""]
    assert compact.answer("Who won?", "Bo won.").answer == "Bo"
    assert Predictor.from_path(COMPACT).predict_json(UNSEEN[0])["answer"] == "1931"


@pytest.mark.parametrize(
    ("question", "context", "start_of_answer"),
    [
        ("max upload size", "Uploads may be at most 20 megabytes.", "20 megabytes"),
        ("how much pto do i get", "Employees receive 25 days of paid vacation a year.", "25 days"),
        (
            "how do i reset the router",
            "To restore factory settings, hold the rear button for ten seconds.",
            "hold the rear button",
        ),
    ],
)
def test_it_answers_questions_in_other_words(compact, question, context, start_of_answer):
    assert compact.answer(question, context).answer.startswith(start_of_answer)


@pytest.mark.parametrize(
    ("question", "frame", "answer"),
    [
        ("Where do I sign the form?", "Sign your form here: <{}>", "https://example.org/forms/7"),
        ("are pets allowed", "Are pets allowed?\n\n{}. However, any dog must be on a lead.", "Yes"),
        (
            "what are the three plans",
            "We offer three plans:\n- {}\n\nAll are billed monthly.",
            "Basic\n- Team\n- Enterprise",
        ),
    ],
)
def test_it_reads_links_faqs_and_lists(compact, question, frame, answer):
    assert compact.answer(question, frame.format(answer)).answer == answer


def test_it_finds_a_fact_in_a_long_text_and_offers_only_spans_that_it_read(compact):
    filler = list(dict.fromkeys(row["context"] for row in ROWS))
    context = " ".join([*filler, UNSEEN[0]["context"], *filler])
    found = compact.answer(UNSEEN[0]["question"], context, top_k=1000)
    assert context[found.start : found.end] == "1931"
    assert all(each.probability > 0 for each in found.candidates)


def test_its_answers_do_not_depend_on_the_batch(compact):
    for row, together in zip(ROWS[::5], compact.answer_many(ROWS[::5]), strict=True):
        assert compact.answer_many([row]) == [together]


def test_fine_tuning_keeps_what_it_knew(tmp_path):
    held_out = SAMPLE.with_name("held_out.json")
    allennlp(
        "qa-finetune", COMPACT, SAMPLE, held_out, "-s", tmp_path, "-o", '{"trainer.num_epochs": 1}'
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["best_validation_f1"] > 75


def test_it_can_be_calibrated(compact, tmp_path):
    options = ["--no-answer-factor", 3, "--output-file", target := tmp_path / "calibrated.tar.gz"]
    allennlp("qa-calibrate", COMPACT, SAMPLE.with_name("held_out.json"), *options)
    copy = qa_plugins.load(target)
    assert copy.calibration.log_factor == pytest.approx(1.0986, abs=1e-4)
    assert next(copy.nbest(UNSEEN)).best_text == next(compact.nbest(UNSEEN)).best_text


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="no builtin:large. The package ships: builtin:compact"):
        qa_plugins.load("builtin:large")
