import asyncio
import http.client
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from qa_plugins.serving import batcher
from qa_plugins.serving.app import create_app
from tests.helpers import ALLENNLP, ROWS


@pytest.fixture(scope="module")
def site(archive):
    command = [*ALLENNLP, "qa-serve", archive, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.fullmatch(r"serving (http://127\.0\.0\.1:\d+)/\n", server.stderr.readline())[1]
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


@pytest.fixture(scope="module")
def client(site):
    with httpx.Client(base_url=site, trust_env=False, timeout=60) as client:
        yield client


def test_concurrent_requests_get_their_own_answers(client, reader):
    def ask(number):
        return client.post("/answer", json=ROWS[number], params={"top_k": number % 3 + 1}).json()

    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(ask, range(len(ROWS))))
    for number, (row, expected) in enumerate(zip(found, reader.answer_many(ROWS), strict=True)):
        assert len(row.pop("candidates")) == number % 3 + 1
        assert row == pytest.approx(expected.to_json(), abs=1e-4)


def test_a_list_gives_a_list_with_error_rows(client):
    body = json.dumps([ROWS[1], {"id": 5}, {"question": "Is it?", "context": "\ud83d"}])
    first, second, third = client.post("/answer?no_answer_threshold=1", content=body).json()
    assert (first["answer"], list(second), third["answer"]) == (
        "31 metres",
        ["id", "error"],
        "\ud83d",
    )


@pytest.mark.parametrize(
    ("query", "body", "status"),
    [
        ("", b"{broken", 400),
        ("", b"\xff", 400),
        ("", b"[" * 100_000, 400),
        ("", b'{"question": "", "context": "x"}', 422),
        ("", b"7", 422),
        ("?top_k=0", json.dumps(ROWS[0]).encode(), 422),
        ("", json.dumps([{}] * 1001).encode(), 413),
    ],
    ids=range(7),
)
def test_bad_requests_get_an_error_row(client, query, body, status):
    response = client.post(f"/answer{query}", content=body)
    assert (response.status_code, list(response.json())) == (status, ["id", "error"])
    assert client.post("/answer", json=ROWS[1]).json()["answer"] == "31 metres"


def test_an_oversized_request_is_refused_before_it_is_sent(site):
    connection = http.client.HTTPConnection(site.removeprefix("http://"), timeout=30)
    connection.request("POST", "/answer", headers={"Content-Length": "900000000"})
    assert connection.getresponse().status == 413


def test_health_schema_and_host(client):
    assert client.get("/health").json() == {"status": "ok"}
    schema = client.get("/openapi.json").json()
    assert "requestBody" in schema["paths"]["/answer"]["post"]
    answer = client.post(
        "/answer?top_k=1", json={"question": "Is it?", "contexts": ["A b."]}
    ).json()
    assert set(answer) == set(schema["components"]["schemas"]["Answer"]["properties"])
    assert client.get("/health", headers={"Host": "elsewhere.test"}).status_code == 400


def test_batching_overload_long_requests_and_faults(reader, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING_ROWS", 8)
    nbest, sizes, gates = (
        reader.nbest,
        [],
        {"short": threading.Event(), "long": threading.Event()},
    )

    def gated(rows, top_k):
        assert gates["long" if rows[0].id == "long" else "short"].wait(30)
        if any(row.id == "faulty" for row in rows):
            raise RuntimeError("a fault in the model")
        sizes.append(len(rows))
        return nbest(rows, top_k)

    monkeypatch.setattr(reader, "nbest", gated)

    async def scenario():
        transport = httpx.ASGITransport(create_app(reader), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:

            async def round_of(rows):
                gates["short"].clear()
                tasks = [asyncio.create_task(client.post("/answer", json=row)) for row in rows]
                await asyncio.sleep(0.3)
                gates["short"].set()
                return [response.status_code for response in await asyncio.gather(*tasks)]

            document = {"id": "long", "question": "Is it?", "context": "Rain fell. " * 2000}
            long = asyncio.create_task(client.post("/answer", json=document))
            await asyncio.sleep(0.1)
            assert sorted(await round_of([ROWS[1]] * 10)) == [200] * 7 + [503] * 3
            assert max(sizes) > 1 and not long.done()
            assert await round_of([ROWS[1], ROWS[1] | {"id": "faulty"}, ROWS[1]]) == [200, 500, 200]
            gates["long"].set()
            assert (await long).status_code == 200

    with ThreadPoolExecutor(1) as pool:  # the browser's event loop may own this thread
        pool.submit(asyncio.run, scenario()).result()


def test_the_page_by_keyboard_on_a_phone(page, site):
    page.goto(site)
    expect(page.locator("#examples button")).to_have_count(3)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#passage mark")).to_have_text("31 metres")
    expect(page.locator("#confidence")).to_contain_text("%")
    rival = page.locator("#candidates button").first
    rival.click()
    expect(page.locator("#passage mark")).to_have_text(rival.inner_text())
    expect(page.locator("#heat")).to_have_text("(no answer) " + ROWS[1]["context"])
    before = page.locator("#heat").inner_html()
    page.locator("#words button", has_text="tower").click()
    assert page.locator("#heat").inner_html() != before
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    page.fill("#question", ROWS[4]["question"])
    page.press("#question", "Enter")
    expect(page.locator("#answer")).to_have_text("No answer in this text")
    expect(page.locator("#passage mark")).to_have_count(0)


def test_an_uploaded_text_stays_text_and_is_marked_in_place(page, site):
    text = "\U0001f600\U0001f600 <img src=x onerror=alert(1)> " + ROWS[1]["context"]
    page.goto(site)
    page.set_input_files(
        "#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": text.encode("utf-16")}
    )
    expect(page.locator("#context")).to_have_value(text)
    page.fill("#question", "<b>How</b> tall is the tower?")
    page.press("#question", "Enter")
    rival = page.locator("#candidates button").first
    rival.click()
    expect(page.locator("#passage mark")).to_have_text(rival.inner_text())
    expect(page.locator("#passage")).to_have_text(text)
    expect(page.locator("main img, main b")).to_have_count(0)
