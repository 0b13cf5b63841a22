import asyncio
import copy
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from qa_plugins.serving.queues import BatchQueue, OverloadedError
from tests.helpers import ROWS

HELD = {"id": "held", "question": "Is it?"}


class HoldingBackend:
    """Gives one window of the row `HELD`, and waits to be let go before it gives the others."""

    def __init__(self, backend):
        self._backend, self.given = backend, 0
        self.holding, self.let_go, self.ended = (threading.Event() for _ in range(3))

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def logits(self, windows, batch_size):
        if all(window.example.id != "held" for window in windows):
            yield from self._backend.logits(windows, batch_size)
            return
        try:
            for found in self._backend.logits(windows, batch_size):
                self.given += 1
                yield found
                self.holding.set()
                assert self.let_go.wait(60)
        finally:
            self.ended.set()


@pytest.fixture
def holding(reader, start):
    reader = copy.copy(reader)
    reader.backend = HoldingBackend(reader.backend)
    yield reader.backend, start(reader)
    reader.backend.let_go.set()


@pytest.mark.parametrize(
    "body",
    [
        HELD | {"contexts": ["a"] * 10_000},
        HELD | {"contexts": [f"a{number}" for number in range(100)]},
        [HELD | {"context": "a"}] * 100,
        HELD | {"context": "Rain fell. " * 4000},
        HELD | {"context": "雨 " * 9000},
        HELD | {"contexts": list("abcdefgh"), "top_k": 1000},
    ],
    ids=["copies", "passages", "rows", "long", "dense", "candidates"],
)
def test_much_work_does_not_hold_up_a_short_request(holding, body):
    backend, client = holding
    with ThreadPoolExecutor(1) as pool:
        heavy = pool.submit(client.post, "/answer", json=body)
        assert backend.holding.wait(60)
        assert client.post("/answer", json=ROWS[1]).json()["answer"] == "31 metres"
        assert not heavy.done()
        backend.let_go.set()
        assert heavy.result().status_code == 200


def test_a_request_is_dropped_in_mid_computation_when_its_client_leaves(holding):
    backend, client = holding
    body = json.dumps(HELD | {"contexts": [f"a{number}" for number in range(100)]})
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as leaving:
        head = f"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        leaving.sendall((head + body).encode())
        assert backend.holding.wait(60)
    for _ in range(5):  # turns of the server's loop, in which it sees that
        assert client.post("/answer", json=ROWS[1]).status_code == 200
    backend.let_go.set()
    assert backend.ended.wait(60)
    assert backend.given == 2


def test_a_queue_batches_refuses_drops_and_contains_faults():
    started, gate, batches = threading.Event(), threading.Event(), []

    def task(items, checkpoint):
        started.set()
        assert gate.wait(60)
        batches.append("".join(items))
        return [{"a": "A", "b": "B", "c": "C"}[item] for item in items]

    async def scenario():
        queue = BatchQueue(task, capacity=7, batch_work=2)
        jobs = [asyncio.create_task(queue.run("a"))]
        await asyncio.to_thread(started.wait)
        jobs += [
            asyncio.create_task(queue.run(items)) for items in ["bb", "-", "c", "a", "?", "c", "b"]
        ]
        await asyncio.sleep(0)
        jobs[2].cancel()
        await asyncio.wait([jobs[2]])
        gate.set()
        return await asyncio.gather(*jobs, return_exceptions=True)

    with ThreadPoolExecutor(1) as pool:  # the browser's event loop may own this thread
        results = pool.submit(asyncio.run, scenario()).result()
    assert [each if isinstance(each, list) else type(each) for each in results] == [
        *(["A"], ["B", "B"], asyncio.CancelledError, ["C"]),
        *(["A"], KeyError, ["C"], OverloadedError),
    ]
    assert batches == ["a", "bbc", "a?", "a", "?", "c"]
