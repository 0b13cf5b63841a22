import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from qa_plugins.serving import connections
from tests.helpers import ROWS


def test_concurrent_requests_get_their_own_answers(client, reader):
    def ask(number):
        return client.post("/answer", json=ROWS[number], params={"top_k": number % 3 + 1}).json()

    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(ask, range(len(ROWS))))
    for number, row in enumerate(found):
        (expected,) = reader.answer_many([ROWS[number]], top_k=number % 3 + 1)
        expected = expected.to_json()
        assert len(row.pop("candidates")) == len(expected.pop("candidates"))
        assert row == pytest.approx(expected, abs=1e-4)


def test_a_list_gives_a_list_with_error_rows(client):
    body = json.dumps([ROWS[1], {"id": 5}, {"question": "Is it?", "context": "a\ud83d"}])
    first, second, third = client.post("/answer?no_answer_threshold=1", content=body).json()
    assert (first["answer"], list(second), third["start"]) == ("31 metres", ["id", "error"], 0)
    assert client.post("/answer", json=[]).json() == []


def test_options_in_a_row_win_over_those_in_the_query(client):
    changes = [{}, {"top_k": 2}, {"no_answer_threshold": 0}, {"top_k": None}, {"top_k": 0}]
    rows = client.post("/answer?top_k=1", json=[ROWS[1] | each for each in changes]).json()
    assert [len(row["candidates"]) for row in rows[:4]] == [1, 2, 1, 1]
    assert [row["answer"] for row in rows[:3]] == ["31 metres", "31 metres", ""]
    assert rows[4]["id"] == ROWS[1]["id"] and "top_k: " in rows[4]["error"]
    assert len(client.post("/answer", json=ROWS[1] | {"top_k": 2}).json()["candidates"]) == 2


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("answer", b"{broken", 400),
        ("answer", b"\xff", 400),
        ("answer", b"[" * 100_000, 400),
        ("answer", {"question": "", "context": "x"}, 422),
        ("answer", {"question": "Who?"}, 422),
        ("answer", 7, 422),
        ("answer?top_k=0", ROWS[0], 422),
        ("answer?topk=2", ROWS[0], 422),
        ("answer?no_answer_threshold=nan", ROWS[0], 422),
        ("answer", ROWS[0] | {"topK": 2}, 422),
        ("answer", ROWS[0] | {"top_k": True}, 422),
        ("answer", ROWS[0] | {"no_answer_threshold": "high"}, 422),
        ("answer", [{}] * 1001, 413),
        ("answer", {"question": "Who?", "contexts": list(map(str, range(60_000)))}, 413),
        ("attention", [], 422),
        ("attention", {"question": "Who?", "context": "Bo won.", "start": 0, "end": 2**40}, 422),
        ("text", b"no name", 422),
    ],
    ids=range(17),
)
def test_bad_requests_get_an_error_row(client, path, body, status):
    response = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, list(response.json())) == (status, ["id", "error"])
    assert client.post("/answer", json=ROWS[1]).json()["answer"] == "31 metres"


@pytest.mark.parametrize(("declared", "status"), [(900_000_000, 413), (900, 408)])
def test_a_body_that_is_too_large_or_never_comes_is_refused(client, monkeypatch, declared, status):
    monkeypatch.setattr(connections, "_STALLED_SECONDS", 0.05)
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("POST", "/answer", headers={"Content-Length": str(declared)})
    assert connection.getresponse().status == status


def test_the_schema_describes_what_is_sent(client):
    assert client.get("/health").json() == {"status": "ok"}
    schema = client.get("/openapi.json").json()
    body = schema["paths"]["/answer"]["post"]["requestBody"]["content"]["application/json"]
    assert {"question", "top_k"} <= set(body["schema"]["anyOf"][0]["properties"])
    answer = client.post(
        "/answer?top_k=1", json={"question": "Is it?", "contexts": ["A b."]}
    ).json()
    for name, sent in ("Answer", answer), ("Candidate", answer["candidates"][0]):
        described = schema["components"]["schemas"][name]
        assert set(described["required"]) <= set(sent) <= set(described["properties"])
        assert "place_keys" not in described["properties"]


def test_only_allowed_names_are_answered_to(start, reader):
    client = start(reader, ["localhost", "qa.example.test", "*.inside.test"])
    statuses = {
        "localhost:80": 200,
        "127.0.0.1": 200,
        "QA.example.test:8443": 200,
        "a.inside.test": 200,
        "elsewhere.test": 400,
        "qa.example.test.elsewhere.test": 400,
        "localhost.elsewhere.test": 400,
    }
    for host, status in statuses.items():
        assert client.get("/health", headers={"Host": host}).status_code == status, host
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as nameless:
        nameless.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert b"--allow-host" in nameless.makefile("rb").read()


@pytest.mark.parametrize("prefix", ["", "/tools/qa"])
def test_a_proxy_may_keep_the_prefix_or_take_it_off(start, reader, prefix):
    client = start(reader, root_path="/tools/qa")
    for path in ("/", "/static/page.js", "/setup"):
        assert client.get(prefix + path).status_code == 200
    assert client.post(f"{prefix}/answer", json=ROWS[1]).json()["answer"] == "31 metres"
    assert client.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": "/tools/qa"}]
