import gzip
import http.server
import threading
from types import SimpleNamespace

import pytest
import torch

from qa_plugins import InputError, downloads
from qa_plugins.cache import Store, digest
from qa_plugins.data.vectors import read_vectors
from qa_plugins.downloads import local_path
from qa_plugins.modules.identity import fingerprint


@pytest.fixture
def site(monkeypatch):
    """Serves `body` to GET alone. Each of `faults` is a status, or "cut" to stop half way."""
    monkeypatch.setattr(downloads, "_PAUSES", (0, 0, 0))
    state = SimpleNamespace(body=b"", faults=[], sent=[], tagged=True)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fault, tag = state.faults and state.faults.pop(0), f'"{hash(state.body)}"'
            if isinstance(fault, int) or self.headers["If-None-Match"] == tag:
                return self.send_error(fault or 304)
            resumed = self.headers["If-Range"] == tag
            body = state.body[int(self.headers["Range"][6:-1]) :] if resumed else state.body
            self.send_response(206 if resumed else 200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag" if state.tagged else "X-Other", tag)
            self.end_headers()
            state.sent.append(len(body))
            self.wfile.write(body[: len(body) // 2] if fault else body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


@pytest.mark.parametrize("tagged", [True, False])
def test_a_url_is_fetched_again_only_if_it_may_have_changed(site, tagged):
    site.tagged = tagged
    for body in (b"one", b"one", b"two"):
        site.body = body
        assert local_path(f"{site.url}/rows.jsonl?download=true").read_bytes() == body
    assert len(site.sent) == (2 if tagged else 3)
    site.faults = [503]
    assert local_path(f"{site.url}/rows.jsonl?download=true").read_bytes() == b"two"


def test_passing_faults_are_tried_again_and_a_cut_is_resumed(site):
    site.body, site.faults = bytes(range(256)) * 2048, [503, 429, "cut"]
    assert local_path(f"{site.url}/big").read_bytes() == site.body
    assert site.sent == [2**19, 2**18]
    site.body = gzip.compress(b"the 1 2\n")
    assert list(read_vectors(f"{site.url}/glove.txt.gz", (), 1).rows) == ["the"]


@pytest.mark.parametrize(
    ("name", "faults", "message"),
    [("dev-v2.0.json", [404], "404.*Set QA_DEV"), ("train-v2.0.json", ["cut"] * 9, "Set QA_TRAIN")],
)
def test_a_failed_download_names_its_variable_and_keeps_nothing(site, name, faults, message):
    site.body, site.faults = b"half of it", faults
    with pytest.raises(InputError, match=message):
        local_path(f"{site.url}/{name}")
    assert downloads.downloaded(f"{site.url}/{name}") is None


@pytest.mark.parametrize("page", range(6))
def test_a_damaged_cache_page_is_made_again(tmp_path, monkeypatch, page):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    monkeypatch.setattr("qa_plugins.cache._SPARE_DISK_BYTES", 0)
    keys = [digest(name) for name in "abc"]
    values = [key * 600 for key in keys]
    Store("test", 1).fetch(keys, lambda missing: values)
    with (tmp_path / "test.sqlite").open("r+b") as stream:
        stream.seek(page * 4096 + 8)
        stream.write(b"\xff" * 4088)
    for _ in range(2):
        assert Store("test", 1).fetch(keys, lambda new: [values[i] for i in new]) == values
    assert Store("test", 1).fetch(keys, compute=None) == values


def test_any_changed_weight_changes_the_cache_key():
    network = torch.nn.Embedding(30_000, 8).bfloat16()
    before = fingerprint(network)
    network.weight.data[17, 3] += 1
    assert fingerprint(network) != before
