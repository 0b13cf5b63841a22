import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import qa_plugins
from tests.documents.making import lines, pdf, word
from tests.helpers import allennlp, qa, read_rows, write_rows

FACTS = {  # question: the answer, its file and its page
    "When was the bridge built?": ("1931", "docs/town.pdf", 2),
    "Who founded the bakery?": ("Mara Lindqvist", "docs/bakery.docx", None),
    "Where was the treaty signed?": ("Lisbon", "docs/old/treaty.html", None),
    "Who designed the tower?": ("Peter Olsen", "docs/tower.md", None),
}
BRIDGE = next(iter(FACTS))


@pytest.fixture(scope="module")
def builtin():
    return qa_plugins.load("builtin:compact")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, builtin):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qa_plugins.loading.load", lambda *_, **__: builtin)
    pages = (
        lines("The town lies by a river."),
        lines("It has a mill. The bridge was built in 1931."),
    )
    for name, data in {
        "town.pdf": pdf(*pages),
        "bakery.docx": word("The bakery was founded by Mara Lindqvist."),
        "old/treaty.html": b"<p>The treaty was signed in <b>Lisbon</b>.</p>",
        "tower.md": b"The tower was designed by [Peter Olsen](https://olsen.example/cv).",
    }.items():
        path = tmp_path / "docs" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "docs"


def test_an_answer_cites_its_file_and_page(builtin):
    documents = qa_plugins.Documents.open("docs")
    found = builtin.answer_many(FACTS, documents, top_k=3)
    assert [(each.answer, each.source, each.page) for each in found] == list(FACTS.values())
    for each in (part for answer in found for part in (answer, *answer.candidates)):
        assert each.context[each.start : each.end] == each.answer and each.stale is False
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda each: builtin.answer(each, documents, top_k=3), FACTS)) == found


def test_a_link_target_is_found_only_when_an_address_is_asked_for():
    documents = qa_plugins.Documents.open("docs")
    assert "https://olsen.example/cv" in documents.search("Peter Olsen's website")[0].passage.text
    assert not any("https" in hit.passage.text for hit in documents.search("who is Peter Olsen"))


def test_ask_prints_the_sentence_and_leaves_nothing_on_disk(tmp_path, monkeypatch, capfd):
    (tmp_path / "scratch").mkdir()
    for name in ("HOME", "TMPDIR", "QA_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "scratch"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    before = set(tmp_path.rglob("*"))
    qa("ask", BRIDGE, "docs")
    answer, _, sentence, place = capfd.readouterr().out.splitlines()
    assert (answer, sentence) == ("1931", "  The bridge was built in [1931].")
    assert place.startswith("  docs/town.pdf, page 2 (confidence ")
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("question", ["What is the boiling point of mercury?", "???"])
def test_an_abstention_shows_the_nearest_passages(question, capfd):
    qa("ask", question, "docs", "--no-answer-threshold", 0)
    shown = capfd.readouterr().out
    assert shown.startswith("No answer found") and shown.count("  docs/") == 3
    qa("ask", question, "docs", "--no-answer-threshold", 0, "--json")
    row = json.loads(capfd.readouterr().out)
    assert [row[key] for key in ("answer", "source", "page", "context")] == ["", None, None, None]
    assert all(each["context"] and os.path.exists(each["source"]) for each in row["nearest"])


def test_an_answer_from_a_changed_file_says_so(folder, capfd):
    qa("index", "docs", "--output", "index")
    (folder / "town.pdf").write_bytes(pdf(lines("The bridge was built in 1932.")))
    qa("ask", BRIDGE, "index")
    assert "has changed" in capfd.readouterr().out
    qa("ask", BRIDGE, "index", "--json")
    assert json.loads(capfd.readouterr().out)["stale"] is True


@pytest.mark.parametrize("options", ["--top-k 3", "--no-answer-threshold 0", "--json"])
def test_control_codes_do_not_reach_the_terminal(folder, options, capfd):
    codes = "\x1b[2J\x9b1m\x07\u202e"
    (folder / f"mill{codes}.txt").write_text(f"The {codes} mill closed in 1950 {codes}.")
    (folder / f"bad{codes}.pdf").write_text("Not one.")
    qa("ask", "When did the mill close?", "docs", *options.split())
    out, err = capfd.readouterr()
    assert "1950" in out and "bad" in err and (out + err).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["docs", "who won"], "the question comes first"),
        (["who", "won", "docs"], "in quotes"),
        ([" ", "docs"], "the question is empty"),
        (["who won", "dcos"], "no file or folder 'dcos'"),
        (["who won", "https://a.example/x.pdf"], "not fetched"),
        (["who won", "docs", "--top-k", "0"], "top-k"),
    ],
)
def test_ask_names_a_mistake(arguments, message):
    with pytest.raises(SystemExit, match=message):
        qa("ask", *arguments)


@pytest.mark.parametrize("command", [qa, allennlp])
def test_predict_needs_only_questions(tmp_path, command):
    rows = [{"question": BRIDGE}, {"id": 7}, {"question": BRIDGE, "context": "Built in 1066."}]
    write_rows(tmp_path / "in", rows)
    with pytest.raises(SystemExit, match="1 of 3 rows"):
        command("predict", "builtin:compact", "in", "--documents", "docs", "--output-file", "out")
    first, failed, last = read_rows(tmp_path / "out")
    assert first == last and (first["answer"], first["page"]) == ("1931", 2) and "error" in failed


def test_an_output_may_not_land_on_a_document(tmp_path):
    write_rows(tmp_path / "in", [{"question": BRIDGE, "answers": ["1931"]}])
    for name in ("predict", "evaluate"):
        with pytest.raises(SystemExit, match="also an input"):
            qa(name, "builtin:compact", "in", "--documents=docs", "--output-file=docs/tower.md")


def test_evaluate_tells_a_failed_search_from_a_failed_reading(tmp_path, capfd):
    golds = [
        (BRIDGE, "1931"),
        (BRIDGE, "a mill"),
        (BRIDGE, "193"),
        ("Who won?", "Bo"),
        ("Why?", ""),
    ]
    write_rows(tmp_path / "in", [{"question": each, "answers": [gold]} for each, gold in golds])
    qa(
        "evaluate",
        "builtin:compact",
        "in",
        "--documents",
        "docs/town.pdf",
        "--documents",
        "docs/old",
    )
    scores = json.loads(capfd.readouterr().out)
    assert [scores[key] for key in ("total", "HasAns_exact", "recall", "recall_at_1")] == [
        5,
        25,
        50,
        50,
    ]


def test_contexts_may_name_their_source(builtin):
    contexts = ["It rained.", {"text": "The bridge was built in 1931.", "source": "wiki"}]
    row = builtin.answer(BRIDGE, contexts, top_k=1).to_json()
    for part in (row, *row["candidates"]):
        assert (part["context_index"], part["source"]) == (1, "wiki") and "page" not in part
    assert "source" not in builtin.answer(BRIDGE, ["It was built in 1931."]).to_json()


def test_asking_loads_no_training_library():
    code = (
        "import sys; from qa_plugins.commands.qa import main; main(sys.argv[1:]);"
        "assert not {'torch', 'allennlp', 'transformers', 'scipy'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, "ask", BRIDGE, "docs", "--cuda-device", "-1"]
    assert subprocess.run(command, check=True, capture_output=True).stdout.startswith(b"1931\n")
