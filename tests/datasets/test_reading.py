import csv
import gzip
import io
import json
import tracemalloc

import pytest

from qa_plugins import InputError
from qa_plugins.datasets import examples
from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import BadRow
from qa_plugins.datasets.reading import read_examples, read_rows

CONTEXT = 'Zoë said "hi", then;\nBo won.'
START = CONTEXT.index("Bo")
CLEAN = [("1", "Who won?", CONTEXT, (0, START, START + 2)), ("2", "Who lost?", CONTEXT, None)]
SPAN = {"start": START, "end": START + 2}
QUESTIONS = [{"id": "1", "question": "Who won?"}, {"id": "2", "question": "Who lost?"}]


def rows(won, lost, **shared):
    return [QUESTIONS[0] | shared | won, QUESTIONS[1] | shared | lost]


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def squad(qas, **options):
    return json.dumps({"data": [{"paragraphs": [{"context": CONTEXT, "qas": qas}]}]}, **options)


def table(header, won, lost, **options):
    stream = io.StringIO()
    cells = [["1", "Who won?", CONTEXT, *won], ["2", "Who lost?", CONTEXT, *lost]]
    csv.writer(stream, **options).writerows([header.split(","), *cells])
    return stream.getvalue()


QAS = rows({"answers": [{"text": "Bo", "answer_start": START}]}, {"answers": []})
HUGGING_FACE = rows(
    {"answers": {"text": ["Bo"], "answer_start": [START]}},
    {"answers": {"text": [], "answer_start": []}},
    context=CONTEXT,
)
LAYOUTS = {
    "squad": squad(QAS),
    "squad indented": squad(QAS, indent=2),
    "haystack": squad(
        rows(
            {"id": 1, "answers": [{"answer_id": 7, "text": "Bo", "answer_start": str(START)}]},
            {"id": 2, "is_impossible": True},
        )
    ),
    "hugging face": lines(HUGGING_FACE),
    "blank lines": "\n" + lines(HUGGING_FACE).replace("}\n", "}\n\n"),
    "hugging face under data": json.dumps({"data": HUGGING_FACE}),
    "list": json.dumps(HUGGING_FACE, indent=1),
    "jq": "\n".join(json.dumps(row, indent=2) for row in HUGGING_FACE),
    "mrqa": lines(
        [
            {"header": {"dataset": "x"}},
            {
                "context": CONTEXT,
                "qas": [
                    {
                        "qid": "1",
                        "question": "Who won?",
                        "answers": ["Bo"],
                        "detected_answers": [{"text": "Bo", "char_spans": [[START, START + 1]]}],
                    },
                    {"qid": "2", "question": "Who lost?", "answers": [], "detected_answers": []},
                ],
            },
        ]
    ),
    "label studio": json.dumps(
        [
            {
                "id": int(row["id"]),
                "data": {"question": row["question"], "text": CONTEXT},
                "annotations": [{"result": result}],
            }
            for row, result in zip(QUESTIONS, [[{"value": SPAN | {"text": "Bo"}}], []], strict=True)
        ]
    ),
    "doccano": lines(rows({"label": [[START, START + 2, "A"]]}, {"label": []}, text=CONTEXT)),
    "prodigy": lines(rows({"spans": [SPAN]}, {}, text=CONTEXT, answer="accept", _task_hash=1)),
    "csv": table("id,question,context,answer,answer_start", ["Bo", START], ["", ""]),
    "flattened": table("id,question,context,text,answer_start", ["Bo", f"{START}.0"], ["", "NaN"]),
    "csv without offsets": table("ID,Question ,Passage,Answer", ["Bo"], [""]),
    "tsv": table("id,question,context,answer", ["Bo"], [""], delimiter="\t"),
    "excel abroad": "sep=;\r\nMy questions;;;\r\n"
    + table("id,question,context,answer", ["Bo"], [""], delimiter=";")
    + ";;;\r\n",
    "pandas": table(
        "id,question,context,answers",
        [f"{{'text': array(['Bo'], dtype=object), 'answer_start': array([{START}], dtype=int32)}}"],
        ["{'text': array([], dtype=object), 'answer_start': array([], dtype=int32)}"],
    ),
}


def essence(path):
    found = []
    for each in read_examples(str(path)):
        place = locate(each.answers, each.contexts)
        found.append((str(each.id), each.question, *each.contexts, place and place[:3]))
    return found


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_layout_gives_the_same_examples(tmp_path, layout, encoding):
    (tmp_path / "data").write_bytes(LAYOUTS[layout].encode(encoding))
    assert essence(tmp_path / "data") == CLEAN


@pytest.mark.parametrize("layout", ["squad indented", "hugging face", "mrqa"])
def test_windows_line_ends_and_gzip(tmp_path, layout):
    packed = gzip.compress(LAYOUTS[layout].replace("\n", "\r\n").encode())
    (tmp_path / "data.gz").write_bytes(packed)
    assert essence(tmp_path / "data.gz") == CLEAN
    (tmp_path / "data.gz").write_bytes(packed[:-20])
    with pytest.raises(InputError, match="data.gz is damaged"):
        essence(tmp_path / "data.gz")


GOOD = '{"question": "Q?", "context": "C.", "answers": []}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + '{"question": "Q?", "context": "C."}', "line 2: it has no 'answers'"),
        (GOOD + '{"question": "Q?", "cont', "line 2: not valid JSON"),
        ('{"question": "Q?", "cont\n' + GOOD, "line 1: not valid JSON"),
        ('{\n"data": [\n}', r"not valid JSON.*line 3"),
        ('{"query": "Q?", "doc": "C."}', "Found query, doc; expected rows with 'question'"),
        ("name,age\nBo,3", "unknown layout. It starts with 'name,age'; expected"),
        ('{"id": "a", "question": " ", "context": ""}', "question a: the question is empty"),
        ('{"question": "Q?", "context": null}', "'context' must be text, but is null"),
        (lines([HUGGING_FACE[0]] * 2), "line 2, question 1: an earlier question has the same id"),
        ("question,context,answer\nQ?,a, b,c", "line 2: the row has 4 cells"),
        ("question,context,answer\nQ?,a", "line 2: the row has 2 cells"),
        ('question,context,answer\nQ?,"a,b\nQ?,c,d', "line 2: unexpected end of data"),
        ("question,context,answer\nQ?,Zo\udceb,x", "line 2: the text is not UTF-8"),
        (GOOD + GOOD.replace("C.", "Zo\udceb"), "line 2: the text is not UTF-8"),
        ("PK\x03\x04...", "damaged"),
        ("[" * 100_000 + "]" * 100_000, "not valid JSON"),
        ("", "holds no questions"),
        (lines([HUGGING_FACE[1] | {"is_impossible": False}]), "'is_impossible' is false, but"),
        ("question,context,answer\nQ?,Bo won, Al lost,", "line 2: the row has 4 cells"),
        ("question,context,notes\nQ?,Bo won, Al lost,", "line 2: the row has 4 cells"),
        ('question\tcontext\nwho\t"Go, he said\nwhat\tA 5"\n', "line 2: a quote opens here"),
        ('question,context,answer\nQ?,"Go on,Go\nR?,A 5",A', "line 2: a quote opens here"),
        ('question,context,answer\nQ?,Go,"Go\nR?,A 5,5"', "line 2: a quote opens here"),
        ("[" * 400 + "]" * 400, "nested over 10 deep"),
        ('{"data":[' * 200 + "]}" * 200, "nested over 10 deep"),
        ("%PDF\x00\x01", "not UTF-8 text"),
        ("PAR1...", "damaged"),
        (lines([HUGGING_FACE[0] | {"is_impossible": True}]), "'is_impossible' is true, but"),
    ],
    ids=range(28),
)
def test_bad_files_are_refused_with_file_and_row(tmp_path, text, message):
    (tmp_path / "mine").write_bytes(text.encode("utf-8", "surrogateescape"))
    with pytest.raises(InputError, match=f"mine.*{message}"):
        read_examples(str(tmp_path / "mine"))


def test_a_bad_row_does_not_stop_the_others(tmp_path):
    (tmp_path / "data").write_text(GOOD + "oops\n" + '{"id": 7}\n' + GOOD)
    found = list(read_rows(str(tmp_path / "data")))
    assert [isinstance(row, BadRow) for row in found] == [False, True, True, False]
    assert found[2].id == 7


def test_limits(tmp_path, monkeypatch):
    examples.Example("Q?", ("x" * 10_000_000,))
    with pytest.raises(InputError, match="question has 100,001 characters"):
        examples.Example("x" * 100_001, ("",))
    with pytest.raises(InputError, match="context has 60,000,000 characters"):
        examples.Example("Q?", ("x" * 10_000_000,) * 6)
    monkeypatch.setattr("qa_plugins.datasets.lines.MAX_ROW_CHARACTERS", 100)
    (tmp_path / "data").write_text(GOOD + "x" * 101)
    with pytest.raises(InputError, match="line 2: longer than 100"):
        read_examples(str(tmp_path / "data"))


def test_passages_may_name_their_source(tmp_path):
    row = {"question": "Q?", "contexts": ["A.", {"text": "B.", "source": "b.txt"}]}
    (tmp_path / "data").write_text(lines([row, row | {"contexts": [{"source": "b.txt"}]}]))
    good, bad = read_rows(str(tmp_path / "data"))
    assert (good.contexts, good.sources) == (("A.", "B."), (None, "b.txt"))
    assert "needs 'text'" in bad.reason


@pytest.mark.parametrize("text", ['{"question": "Q?", "answer": "A"}', "question;answer\nQ?;A"])
def test_a_question_for_documents_needs_no_context(tmp_path, text):
    (tmp_path / "data").write_text(text)
    (example,) = read_examples(str(tmp_path / "data"), needs_context=False)
    assert (example.question, example.contexts, example.answers[0].text) == ("Q?", ("",), "A")
    with pytest.raises(InputError, match="context"):
        read_examples(str(tmp_path / "data"))


def test_a_lone_column_of_questions_may_hold_commas(tmp_path):
    (tmp_path / "data").write_text("Question\nIf not Bo, who?\n")
    assert [row.question for row in read_rows(str(tmp_path / "data"), False)] == ["If not Bo, who?"]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_stray_quote_costs_only_its_own_row(tmp_path, delimiter):
    text = 'question|context\nA?|"Go on\nB?|Fine\nC?|"Two\nlines"\nD?|Fine|\n'
    (tmp_path / "data").write_text(text.replace("|", delimiter))
    bad, *others = read_rows(str(tmp_path / "data"))
    assert isinstance(bad, BadRow) and bad.place.endswith("line 2")
    found = [(*each.contexts, each.place[-1]) for each in others]
    assert found == [("Fine", "3"), ("Two\nlines", "4"), ("Fine", "6")]


@pytest.mark.parametrize("item", ["[],", "{}," * 99 + "\n", "0,"], ids=range(3))
def test_a_small_file_of_endless_brackets_is_refused_before_it_is_parsed(tmp_path, item):
    (tmp_path / "data.gz").write_bytes(
        gzip.compress(f"[{item * (3 * 10**7 // len(item))}[]]".encode(), 1)
    )
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="mostly brackets"):
            read_examples(str(tmp_path / "data.gz"))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_passage_may_be_mostly_commas(tmp_path):
    (tmp_path / "data").write_text(GOOD.replace("C.", "1," * 2_000_000))
    assert len(read_examples(str(tmp_path / "data"))[0].contexts[0]) == 4_000_000
