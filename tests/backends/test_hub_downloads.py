import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import qa_plugins
from qa_plugins import InputError
from qa_plugins.backends.opening import opened
from qa_plugins.data.pretrained import hub_revisions
from tests.helpers import ROWS

NEW, OLD = "a" * 40, "b" * 40


@pytest.fixture
def requests(sources, tmp_path, monkeypatch):
    """A hub on loopback, where me/reader was a RoBERTa at v1 and is a BERT now."""
    commits = {"main": NEW, NEW: NEW, "v1": OLD, OLD: OLD}
    folders, seen = {NEW: sources.bert, OLD: sources.roberta}, []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            repository, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            commit, body = commits.get(revision), b""
            if repository.startswith("/api/"):
                status, problem = 404, "EntryNotFound"
            elif repository != "/me/reader":
                status, problem = 401, "GatedRepo" if "gated" in repository else "RepoNotFound"
            elif commit is None:
                status, problem = 404, "RevisionNotFound"
            elif (folders[commit] / name).is_file():
                status, problem, body = 200, "", (folders[commit] / name).read_bytes()
            else:
                status, problem = 404, "EntryNotFound"
            self.send_response(status)
            self.send_header("X-Error-Code", problem)
            self.send_header("X-Repo-Commit", commit or "")
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # it remembers its endpoint
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield seen
        server.shutdown()


def test_a_revision_is_named_recorded_and_fetched_once(sources, requests):
    for name, commit, folder in (
        ("me/reader", NEW, sources.bert),
        ("me/reader@v1", OLD, sources.roberta),
    ):
        with opened(f"hf://{name}") as found:
            assert hub_revisions(found.folder) == {name: commit}
            answers = found.reader.answer_many(ROWS[:2], top_k=1)
        assert answers == qa_plugins.load(folder).answer_many(ROWS[:2], top_k=1)
        requests.clear()
        qa_plugins.load(f"hf://{name}")
        assert requests == []


def test_the_pipeline_takes_a_bare_name_with_its_revision_and_token(sources, requests):
    found = qa_plugins.pipeline(model="me/reader", revision="v1", token="made-up")("Who?", "Bo won")
    assert found == qa_plugins.pipeline(model=sources.roberta)("Who?", "Bo won")
    assert {token for path, token in requests if "/resolve/" in path} == {"Bearer made-up"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("me/gated", "it is gated. Ask for access .* HF_TOKEN"),
        ("me/nothing", "neither a folder nor a public model"),
        ("me/reader@v9", "no branch, tag or commit named 'v9'"),
    ],
)
def test_a_refusal_says_what_to_do(requests, name, message):
    with pytest.raises(InputError, match=message):
        qa_plugins.load(f"hf://{name}")
