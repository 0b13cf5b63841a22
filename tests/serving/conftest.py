import threading
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect

from qa_plugins.analysis.inspection import inspect
from qa_plugins.commands import serve
from qa_plugins.serving.app import create_app

expect.set_options(timeout=30_000)  # the machine may be busy


@contextmanager
def _running(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with serve._listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def start():
    """Takes the arguments of `create_app`, serves it from a thread, and gives a client."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(_running(create_app(*args, **options)))


@pytest.fixture(scope="module")
def client(reader):
    app = create_app(reader, ["localhost"], attention=partial(inspect, reader))
    with _running(app) as client:
        yield client
