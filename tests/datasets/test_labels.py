"""Labels are read as the tool that wrote them meant them."""

import csv
import io
import json
import re

import numpy as np
import pytest

from qa_plugins import InputError
from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.reading import read_examples, read_rows
from tests.datasets.test_reading import lines
from tests.helpers import qa, write_rows

TEXT = "Bo built it in 1931 and Al sold it."
YEAR, NAME = {"start": 15, "end": 19, "text": "1931"}, {"start": 0, "end": 2, "text": "Bo"}


def as_csv(rows):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, sorted({key for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def examples(text, **options):
        (tmp_path / "data").write_text(text, newline="")
        return read_examples(str(tmp_path / "data"), **options)

    return examples


def texts(examples):
    return [[gold.text for gold in each.answers] for each in examples]


def targets(example):
    return [place[1:3] for gold in example.answers if (place := locate([gold], example.contexts))]


@pytest.mark.parametrize(
    ("context", "written", "spelling"),
    [
        (TEXT, "1931.0", "1931"),
        ("It cost 2.50 then, and 2.5 now.", "2.50", "2.50"),
        ("It cost 2.50.", "2.5", "2.50"),
        ("Version 2.0 has 2 parts.", "2.0", "2.0"),
        ("Some 12,500 came.", "12500.0", "12,500"),
        ("Some 12 500 came.", "12500", "12 500"),
        ("Total: 1.368,50 €", "1368.5", "1.368,50"),
        ("The profit was -$4,200, not 4,200.", "-4200", "-$4,200"),
        ("Agent 007 came.", "7", "007"),
        ("It rose by 7%.", "0.07", "7%"),
        ("Some 5,000 came.", "5", "5"),
    ],
)
def test_a_number_takes_its_passages_spelling(read, context, written, spelling):
    row = {"question": "Q?", "context": context, "answer": written}
    assert texts(read(as_csv([row]))) == [[spelling]]
    assert texts(read(lines([row]).replace(f'"{written}"', written))) == [[spelling]]


@pytest.mark.parametrize(
    ("context", "written", "spelling"),
    [
        ("They met in Bogota\u0301.", "Bogotá", "Bogota\u0301"),
        ("It opened on 3 May 1931.", "1931-05-03 00:00:00", "3 May 1931"),
        ("It opened on May 3, 1931.", "03-May-31", "May 3, 1931"),
        ("It opened on 2021-03-04.", "04/03/2021", "2021-03-04"),
        ("It opens at 9:30.", "09:30:00", "9:30"),
        ("As shown in [12].", "[12]", "[12]"),
    ],
)
def test_other_labels_take_their_passages_spelling(read, context, written, spelling):
    row = {"question": "Q?", "context": context, "answer": written}
    assert texts(read(as_csv([row]))) == [[spelling]]


def test_with_no_passage_either_spelling_of_a_whole_number_is_right(read):
    assert texts(read("question,answer\nWhen?,1931.0", needs_context=False)) == [["1931.0", "1931"]]


def test_evaluate_counts_answers_that_are_not_in_their_passage(tmp_path, capsys):
    rows = [
        {"id": answer, "question": "Q?", "context": "It was not shut yesterday.", "answer": answer}
        for answer in ("yes", "no", "shut", "")
    ]
    qa("evaluate", "builtin:compact", write_rows(tmp_path / "rows", rows))
    assert re.search("2 answers that are not in the passage.*: yes; no\n", capsys.readouterr().err)


BOTH = np.array(["1931", "in 1931"], object)


@pytest.mark.parametrize(
    "columns",
    [
        {"answers": str(BOTH)},
        {"answers": repr(BOTH)},
        {"answers": np.array2string(BOTH, max_line_width=10)},
        {"answers": str(list(BOTH.astype(str)))},
        {"answers": str({"text": BOTH, "answer_start": np.array([15, 12], np.int32)})},
        {"answers": str(np.array([{"text": each} for each in BOTH]))},
        {"answers": json.dumps([{"text": each, "answer_start": None} for each in BOTH])},
        {"answers.text": str(BOTH), "answers.answer_start": str(np.array([15, 12]))},
        {"answer": "1931", "answers": "['in 1931']"},
    ],
)
def test_a_cell_may_list_several_answers(read, columns):
    (example,) = read(as_csv([{"question": "Q?", "context": TEXT, **columns}]))
    assert sorted(targets(example)) == [(12, 19), (15, 19)]


@pytest.mark.parametrize("write", [lines, as_csv])
def test_an_empty_column_does_not_hide_a_filled_one(read, write):
    row = {"question": "Q?", "context": TEXT, "answers": [], "answer": "Bo"}
    assert texts(read(write([row]))) == [["Bo"]]
    with pytest.raises(InputError, match="'is_impossible' is false"):
        read(write([row | {"answer": "", "is_impossible": False}]))


def test_other_labels_of_a_row_are_not_its_answers(read):
    row = {"question": "Q?", "context": TEXT, "answers": [], "label": 1, "entities": [NAME]}
    assert texts(read(lines([row]))) == [[]]


# For each task, what each labeller marked. None is a skip.
TASKS = [[[YEAR]], [None], [[]], [[YEAR], None, [NAME]], [], [[], [YEAR, NAME]]]


def label_studio_full():
    def annotation(spans):
        result = [{"from_name": "answer", "value": span} for span in spans or ()]
        return {"was_cancelled": spans is None, "result": [*result, {"type": "relation"}]}

    data = {"question": "Q?", "text": TEXT}
    return json.dumps(
        [
            {"id": number, "data": data, "annotations": list(map(annotation, labellers))}
            for number, labellers in enumerate(TASKS)
        ]
    )


def label_studio_short(name, write):
    for number, labellers in enumerate(TASKS):
        task = {"id": number, "question": "Q?", "text": TEXT}
        done = [spans for spans in labellers if spans is not None]
        if not done:
            yield task | {"annotator": None, "annotation_id": None}
        for who, spans in enumerate(done):
            marked = {name: write(spans)} if spans else {}
            yield task | {"annotator": who, "annotation_id": 10 * number + who, **marked}


def prodigy():
    for number, labellers in enumerate(TASKS):
        for spans in labellers or [None]:
            verdict = "accept" if spans is not None else ("ignore", "reject")[number % 2]
            marked = [{"start": each["start"], "end": each["end"]} for each in spans or ()]
            task = {"question": f"Q{number}?", "text": TEXT, "_task_hash": 1}
            yield task | {"answer": verdict, "spans": marked}


@pytest.mark.parametrize(
    "text",
    [
        label_studio_full(),
        json.dumps(list(label_studio_short("answer", list))),
        as_csv(list(label_studio_short("answer", json.dumps))),
        as_csv(list(label_studio_short("my_span", json.dumps))),
        lines(prodigy()),
    ],
    ids=["full", "short", "csv", "csv with the project's own name", "prodigy"],
)
def test_skips_no_answers_and_second_labellers(read, capsys, text):
    examples = read(text)
    assert texts(examples) == [["1931"], [], ["1931", "Bo"], ["1931", "Bo"]]
    assert targets(examples[2]) == [(15, 19), (0, 2)]
    assert "left out 2 of 6 questions" in capsys.readouterr().err


def test_prediction_answers_each_task_once(tmp_path):
    (tmp_path / "data").write_text(json.dumps(list(label_studio_short("answer", list))))
    assert [row.id for row in read_rows(str(tmp_path / "data"))] == list(range(6))


def test_label_studios_escaped_line_break(read):
    span = {"start": 0, "end": 8, "text": "New\\nYork"}
    row = {"question": "Q?", "text": "New\nYork won.", "annotator": 1, "annotation_id": 1}
    assert texts(read(lines([row | {"answer": [span]}]))) == [["New\nYork"]]


@pytest.mark.parametrize("shift", [2, 0], ids=["marked in its page", "imported from Python"])
def test_doccano_after_two_emoji(read, shift):
    row, start = {"question": "Q?", "text": "😀😀 " + TEXT}, 18 + shift
    entity = {"id": 1, "label": "A", "start_offset": start, "end_offset": start + 4}
    rows = [row | {"label": [[start, start + 4, "A"]]}, row | {"entities": [entity]}]
    assert [each.answers for each in read(lines(rows))] == [(("1931", 18),)] * 2


@pytest.mark.parametrize(
    "detected",
    [
        [{"text": "the u.s", "char_spans": [[0, 3], [15, 18]]}],
        {"text": ["the u.s"], "char_spans": [{"start": [0, 15], "end": [3, 18]}]},
    ],
    ids=["original", "on the hub"],
)
def test_mrqa_trains_on_every_span_and_only_scores_its_other_answers(read, detected):
    row = {"question": "Q?", "detected_answers": detected, "answers": ["US", "America"]}
    (example,) = read(lines([{"context": "U.S. told US: (U.S.) is America.", "qas": [row]}]))
    assert targets(example) == [(0, 4), (15, 19)]
    assert {"US", "America"} < {gold.text for gold in example.answers}
