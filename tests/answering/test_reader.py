import itertools

import pytest
from allennlp.predictors import Predictor
from hypothesis import given, settings

import qa_plugins
from qa_plugins import Answer, Failure, InputError
from tests.helpers import ROWS
from tests.strategies import texts

TOWER, DESIGNER = ROWS[1], ROWS[4]


def test_answers_and_abstains(reader):
    found = reader.answer(TOWER["question"], TOWER["context"])
    start = TOWER["answers"][0]["answer_start"]
    assert (found.answer, found.start, found.end) == ("31 metres", start, start + 9)
    assert found.no_answer_probability < 0.5 < found.confidence
    row = reader.answer(DESIGNER["question"], DESIGNER["context"]).to_json()
    assert list(row) == ["id", "answer", "start", "end", "confidence", "no_answer_probability"]
    assert (row["answer"], row["start"], row["end"]) == ("", None, None)


@settings(max_examples=50)
@given(context=texts)
def test_offsets_are_into_the_text_as_given(reader, context):
    found = reader.answer("What is it?", context, top_k=4, no_answer_threshold=1)
    assert all(context[c.start : c.end] == c.answer == c.answer.strip() for c in found.candidates)
    assert len({(c.start, c.end) for c in found.candidates}) == len(found.candidates)
    assert found.answer == (found.candidates[0].answer if found.candidates else "")


def test_empty_and_tiny_rows_stay_aligned(reader):
    rows = [("Is it?", ""), ("", "A b."), ("Is it?", "A b."), ("Is it?", "Bo"), ("a " * 500, "b")]
    rows = [{"id": i, "question": q, "passage": c} for i, (q, c) in enumerate(rows)] + [7]
    found = reader.answer_many(rows, top_k=5, no_answer_threshold=1)
    assert [each.id for each in found] == [0, 1, 2, 3, 4, None]
    assert [type(each) for each in found] == [Answer, Failure, Answer, Answer, Failure, Failure]
    assert (found[0].answer, found[0].candidates) == ("", ())
    assert found[2].answer and [c.answer for c in found[3].candidates] == ["Bo"]
    with pytest.raises(InputError, match="question is empty"):
        reader.answer("", "A b.")


def test_several_passages(reader):
    contexts = [ROWS[10]["context"], "", TOWER["context"], ROWS[20]["context"]]
    found = reader.answer(TOWER["question"], contexts, top_k=2).to_json()
    assert (found["answer"], found["context_index"]) == ("31 metres", 2)
    assert found["candidates"][0]["context_index"] == 2


def test_a_long_document_is_read_to_its_end_in_bounded_batches(archive):
    window = {"dataset_reader.window": 68, "dataset_reader.stride": 40}
    reader, sizes = qa_plugins.load(archive, batch_size=16, overrides=window), []
    reader.backend.model.register_forward_hook(
        lambda _, __, output: sizes.append(len(output["start"]))
    )
    context = "Rain fell. " * 3000 + TOWER["context"]
    found = reader.answer(TOWER["question"], context)
    assert (found.answer, found.start) == ("31 metres", context.index("31 metres"))
    assert max(sizes) == 16 and sum(sizes) > 200


def test_the_threshold_trades_answering_against_abstaining(reader):
    answered = [
        sum(bool(each.answer) for each in reader.answer_many(ROWS, no_answer_threshold=threshold))
        for threshold in (0, 0.5, 1)
    ]
    assert answered[0] < answered[1] < answered[2] == len(ROWS)
    with pytest.raises(InputError, match="threshold"):
        reader.answer_many(ROWS, no_answer_threshold=2)


def test_streaming_reads_only_so_far_ahead(archive):
    reader, taken = qa_plugins.load(archive, batch_size=2), itertools.count()
    endless = ({"id": number, "question": "Is it?", "context": "A b."} for number in taken)
    assert [each.id for each in itertools.islice(reader.stream(endless), 300)] == list(range(300))
    assert next(taken) < 600


def test_the_predictor_and_a_run_folder_give_the_same_answers(reader, archive, trained):
    expected = [reader.answer_many([row])[0].to_json() for row in ROWS[:6]]
    predictor = Predictor.from_path(
        archive, cuda_device=reader.backend.model._get_prediction_device()
    )
    assert [predictor.predict_json(row) for row in ROWS[:6]] == expected
    assert qa_plugins.load(trained).answer_many(ROWS[:1])[0].to_json() == expected[0]


def test_bf16_agrees_with_fp32(reader, monkeypatch):
    exact = reader.answer_many(ROWS)
    monkeypatch.setenv("QA_PRECISION", "bf16")
    rounded = reader.answer_many(ROWS)
    assert exact != rounded
    assert sum(a.answer != b.answer for a, b in zip(exact, rounded, strict=True)) <= 1
