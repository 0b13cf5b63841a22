import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from qa_plugins.commands import serve
from tests.helpers import ALLENNLP, ROWS, qa

LIGHT_QA = """
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, ("torch", "allennlp", "transformers")
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
from qa_plugins.commands.qa import main
main()
"""


@contextmanager
def serving(*command):
    """Gives a client. The server must end well on SIGTERM, whatever is going on by then."""
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if line.startswith("serving ")).split()[1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()
        assert "Traceback" not in server.stderr.read()


def test_it_serves_a_proxy_and_stops_well_with_an_upload_stalled(archive):
    options = "--allow-host", "QA.example.test:8443", "--root-path", "qa/"
    with socket.socket() as stalled:
        with serving(*ALLENNLP, "qa-serve", archive, *options) as client:
            stalled.connect(("127.0.0.1", client.base_url.port))
            stalled.sendall(
                b"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
            )
            reply = client.post("answer", json=ROWS[1], headers={"Host": "qa.example.test"})
            assert (reply.url.path, reply.json()["answer"]) == ("/qa/answer", "31 metres")
            assert client.get("health", headers={"Host": "elsewhere.test"}).status_code == 400
        assert stalled.recv(12) == b"HTTP/1.1 503"


def test_it_serves_documents_without_torch_and_stops_well_in_mid_computation(tmp_path):
    program = sys.executable, "-c", LIGHT_QA
    row = {key: ROWS[1][key] for key in ("question", "context")}
    (tmp_path / "a.txt").write_text(row["context"])
    with socket.socket() as waiting, serving(*program, "serve", "--documents", tmp_path) as client:
        found = client.post("answer?no_answer_threshold=1", json={"question": row["question"]})
        assert found.json()["source"] == str(tmp_path / "a.txt")
        seen = client.post("attention", json=row | {"start": 0, "end": 3}).json()
        assert seen["maps"] == {} and "pip install" in seen["missing"]
        body = json.dumps(row | {"context": row["context"] * 50_000})
        head = f"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        waiting.connect(("127.0.0.1", client.base_url.port))
        waiting.sendall((head + body).encode())


def test_an_open_address_answers_to_any_name_unless_some_are_given():
    assert serve._allowed_hosts("0.0.0.0", []) == ["*"]
    assert serve._allowed_hosts("0.0.0.0", ["a.test", "[::1]:80"]) == ["localhost", "a.test", "::1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--port", 70000], "cannot listen"),
        (["--port", 0, "--allow-host", "https://qa.example.test/"], "takes one name"),
    ],
)
def test_bad_options_are_refused(options, message, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match=message):
        qa("serve", *options)
