import re

import pytest
from playwright.sync_api import expect

from qa_plugins.analysis.inspection import inspect
from qa_plugins.errors import NotInstalledError
from tests.helpers import ROWS

QUESTION, TEXT = ROWS[1]["question"], ROWS[1]["context"]


@pytest.fixture
def page(page, client):
    page.goto(str(client.base_url))
    expect(page.locator("#examples button")).to_have_count(3)
    return page


def ask(page, question=QUESTION, text=None):
    if text is not None:
        page.fill("#context", text)
    page.fill("#question", question)
    page.press("#question", "Enter")


def upload(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def requests_to(page, path):
    seen = []
    page.on("request", lambda request: request.url.endswith(path) and seen.append(request))
    return seen


def answer_with(page, text, *words):
    """Stands in for the reader, so that a test can choose where the answers lie."""
    spans = [
        {"answer": each, "start": text.index(each), "end": text.index(each) + len(each)}
        | {"probability": 0.26 / 3**rank}
        for rank, each in enumerate(words)
    ]
    row = spans[0] | {"confidence": 0.76, "candidates": spans}
    page.route("**/answer", lambda route: route.fulfill(json=row))


def test_by_keyboard_on_a_phone(page):
    page.focus("#ask")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#passage mark")).to_have_text("31 metres")
    expect(page.locator("#result")).to_contain_text("Answers can be wrong")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    ask(page, ROWS[4]["question"])
    expect(page.locator("#answer")).to_have_text("No answer in this text")
    expect(page.locator("#passage mark")).to_be_hidden()


def test_typed_text_can_be_had_back(page):
    box, restore = page.locator("#context"), page.get_by_text("Bring back your text")
    examples = page.get_by_role("group", name="try an example").get_by_role("button")
    box.fill("My own words.")
    page.fill("#question", "Whose?")
    page.reload()
    expect(box).to_have_value("My own words.")
    examples.nth(1).click()
    examples.nth(0).click()
    expect(box).to_have_value(TEXT)
    page.reload()
    restore.click()
    expect(box).to_have_value("My own words.")
    expect(page.locator("#question")).to_have_value("Whose?")
    upload(page, "empty.txt", b"")
    expect(page.locator("#status")).to_contain_text("empty.txt")
    restore.click()
    expect(box).to_have_value("My own words.")
    expect(restore).to_be_hidden()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("letter.rtf", rb"{\rtf1\ansi Bo won.\par}", "not text, Markdown"),
        ("old.txt", "Zoë won.".encode("cp1252"), "UTF-8"),
        ("cut.pdf", b"%PDF-1.4 and no more", "damaged"),
    ],
    ids=["rtf", "cp1252", "pdf"],
)
def test_a_refused_file_names_its_cause_and_no_other_text_answers(page, name, content, cause):
    ask(page, text=TEXT)
    expect(page.locator("#answer")).to_have_text("31 metres")
    asked = requests_to(page, "/answer")
    upload(page, name, content)
    expect(page.locator("#status")).to_contain_text(cause)
    ask(page)
    expect(page.locator("#status")).to_contain_text("no text to read")
    expect(page.locator("#result")).to_be_hidden()
    assert asked == []


def test_a_file_clears_the_answer_and_opens_again(page, tmp_path):
    ask(page, text=TEXT)
    expect(page.locator("#result")).to_be_visible()
    path = tmp_path / "notes.txt"
    for text in ("Caf\ufffd au lait.", "Tea."):
        path.write_text(text, encoding="utf-8")
        page.set_input_files("#file", path)
        expect(page.locator("#context")).to_have_value(text)
        expect(page.locator("#file")).to_have_value("")  # or the same file would be no change
        expect(page.locator("#result")).to_be_hidden()
        expect(page.locator("#origin")).to_have_text("From notes.txt")


def test_an_uploaded_text_stays_text_and_is_marked_in_place(page):
    text = "\U0001f600\U0001f600 <img src=x onerror=alert(1)> " + TEXT
    upload(page, "<i>a.txt", text.encode("utf-16"))
    expect(page.locator("#context")).to_have_value(text)
    answer_with(page, text, "31 metres", "<img src=x")
    ask(page, "<b>How</b> tall is the tower?")
    expect(page.locator("#passage mark")).to_have_text("31 metres")
    expect(page.locator("#passage")).to_have_text(text)
    expect(page.locator("#source")).to_have_text("<i>a.txt")
    page.click("summary")
    expect(page.locator("#heat")).to_have_text(text)
    expect(page.locator("main img, main b, main i")).to_have_count(0)


def test_the_mark_is_in_view_and_another_answer_can_be_chosen(page):
    text = "Rain fell all day. " * 300 + TEXT + " Snow fell all night." * 300 + " The end came."
    answer_with(page, text, "31 metres", "The end", "red granite")
    ask(page, text=text)
    mark, other = page.locator("#passage mark"), page.locator("#candidates button").first
    expect(mark).to_be_in_viewport(ratio=1)
    assert re.findall(r"\d+%", page.inner_text("#result")) == ["76%"]
    other.click()
    for part in page.locator("#answer"), mark:
        expect(part).to_have_text("The end")
        expect(part).to_be_in_viewport(ratio=0.95)
    expect(other).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#confidence")).not_to_contain_text("%")
    page.click("#back")
    expect(page.locator("#answer")).to_have_text("31 metres")
    expect(other).to_have_attribute("aria-pressed", "false")


def test_attention_is_computed_when_asked_for_and_explains_itself(page):
    computed = requests_to(page, "/attention")
    ask(page, text="\n\n".join(["Rain fell all day. " * 20, TEXT, "Snow fell. " * 20]))
    expect(page.locator("#result")).to_be_visible()
    assert computed == []
    page.click("summary")
    expect(page.locator("#explanation")).to_contain_text("The darker a word")
    expect(page.locator("#heat")).not_to_contain_text("no answer")
    expect(page.locator("#heat span[style*='0.7)']").first).to_be_in_viewport()
    before = page.inner_html("#heat")
    page.locator("#words button", has_text="tower").click()
    assert page.inner_html("#heat") != before and len(computed) == 1


def test_attention_says_how_to_get_what_it_needs(page, start, reader):
    def attention(nbest, with_maps):
        if with_maps:
            raise NotInstalledError("allennlp")
        return inspect(reader, nbest, False)

    page.goto(str(start(reader, attention=attention).base_url))
    ask(page, text=TEXT)
    page.click("summary")
    expect(page.locator("#missing")).to_contain_text("pip install")
    expect(page.locator("#heat .answer")).to_have_text(["31", "metres"])


def test_asking_thrice_sends_one_request_that_can_be_stopped(page):
    page.route("**/answer", lambda route: None)
    asked = requests_to(page, "/answer")
    page.fill("#context", TEXT)
    page.fill("#question", QUESTION)
    page.click("#ask", click_count=3)
    expect(page.get_by_role("progressbar")).to_be_visible()
    with page.expect_event("requestfailed"):
        page.click("#stop")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert len(asked) == 1


def test_messages_are_plain_and_true(page, reader, monkeypatch):
    status = page.locator("#status")
    ask(page, text=" \n\u200b ")
    expect(status).to_contain_text("no text to read")
    ask(page, "   ", TEXT)
    expect(status).to_have_text("Type a question first.")
    ask(page, "Why " * 2000)
    expect(status).to_contain_text("the question is too long")
    monkeypatch.setattr(reader.backend, "logits", lambda *_: 1 / 0)
    ask(page)
    expect(status).to_contain_text("the server failed on this request")
    page.route("**/answer", lambda route: route.fulfill(status=502, body="<h1>Oh</h1>"))
    ask(page)
    expect(status).to_contain_text("the server failed (502")
    page.route("**/answer", lambda route: route.abort())
    ask(page)
    expect(status).to_contain_text("could not be reached")
