import io

import docx
import pytest
from playwright.sync_api import expect

from qa_plugins.documents.collection import Documents
from tests.helpers import ROWS

QUESTION, TEXT = ROWS[1]["question"], ROWS[1]["context"]


@pytest.fixture(scope="module")
def files(browser):
    html = f"<p style='break-after: page'>\U0001d400 Rain fell all day.</p><p>{TEXT}</p>"
    printer, word, saved = browser.new_page(), docx.Document(), io.BytesIO()
    printer.set_content(html)
    word.add_paragraph(TEXT)
    word.save(saved)
    return {
        "a.txt": TEXT.encode(),
        "a.md": TEXT.replace("31 metres", "**31 metres**").encode(),
        "a.html": f"{html}<script>hidden()</script>".encode(),
        "a.pdf": printer.pdf(),
        "a.docx": saved.getvalue(),
    }


@pytest.fixture
def site(start, reader, files, tmp_path):
    (tmp_path / "a.pdf").write_bytes(files["a.pdf"])
    return start(reader, documents=Documents.open(tmp_path))


def test_rows_without_a_context_are_answered_from_the_documents(site, tmp_path):
    asked = {"question": QUESTION, "no_answer_threshold": 1}
    changes = [{}, {"no_answer_threshold": 0}, {"context": "It is tall."}, {"question": 7}]
    found, none, own, bad = site.post("/answer", json=[asked | each for each in changes]).json()
    assert (found["source"], found["page"]) == (str(tmp_path / "a.pdf"), 2)
    assert found["context"][found["start"] : found["end"]] == found["answer"] != ""
    assert none["answer"] == "" and "31 metres" in none["nearest"][0]["context"]
    assert "source" not in own and own["answer"] in "It is tall."
    assert "error" in bad


def test_the_page_cites_the_documents_or_shows_the_nearest_passages(site, page):
    def ask(threshold):
        url = f"{site.base_url}/answer?no_answer_threshold={threshold}"
        page.route("**/answer", lambda route: route.continue_(url=url))
        page.fill("#question", QUESTION)
        page.press("#question", "Enter")

    page.goto(str(site.base_url))
    expect(page.get_by_label("The documents (1 file)")).to_be_checked()
    expect(page.locator("#context")).to_be_hidden()
    ask(1)
    expect(page.locator("#source")).to_contain_text("a.pdf, page 2")
    ask(0)
    expect(page.locator("#answer")).to_have_text("No answer was found")
    expect(page.locator("#passages figure").first).to_contain_text("31 metres")
    page.get_by_label("of my own").check()
    expect(page.locator("#context")).to_be_visible()
    expect(page.locator("#result")).to_be_hidden()


def test_every_format_is_uploaded_as_its_prose(client, files):
    for name, content in files.items():
        pieces = client.post("/text", params={"name": name}, content=content).json()
        prose = " ".join("".join(piece["text"] for piece in pieces).split())
        assert prose.endswith(TEXT) and "<" not in prose, name


def test_an_answer_from_an_uploaded_pdf_names_its_page(client, page, files):
    def answer(route):
        start = route.request.post_data_json["context"].index("The lighthouse")
        span = {"answer": "The", "start": start, "end": start + 3, "probability": 1}
        route.fulfill(json=span | {"confidence": 1, "candidates": [span]})

    page.route("**/answer", answer)
    page.goto(str(client.base_url))
    page.set_input_files("#file", {"name": "a.pdf", "mimeType": "a/b", "buffer": files["a.pdf"]})
    expect(page.locator("#origin")).to_have_text("From a.pdf")
    page.fill("#question", QUESTION)
    page.click("#ask")
    expect(page.locator("#source")).to_have_text("a.pdf, page 2")
    page.locator("#context").press("x")
    page.click("#ask")
    expect(page.locator("#source")).to_have_text("a.pdf (edited)")
