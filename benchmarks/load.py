"""Concurrent clients for `qa-serve`, on loopback."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CLIENTS = 32
_NEAR_TIE = 0.1  # bf16 may choose a span this much less likely than the best


@contextmanager
def serving(model: Path | str) -> Iterator[int]:
    command = [sys.executable, "-m", "allennlp", "qa-serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            started = next(line for line in server.stderr if line.startswith("serving "))
            yield int(re.search(r":(\d+)/", started)[1])
        finally:
            server.terminate()


def ask_all(port: int, rows: list[dict[str, Any]], expected: list[Any]) -> int:
    """Raises unless every reply is a 200 with the answer that `predict` gives."""
    pending = iter(zip(rows, expected, strict=True))

    async def client() -> None:
        # Bare sockets, since a client library would take a good part of two cores.
        incoming, outgoing = await asyncio.open_connection("127.0.0.1", port)
        for row, answer in pending:
            body = json.dumps(row).encode()
            head = (
                f"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            outgoing.write(head.encode() + body)
            header = await incoming.readuntil(b"\r\n\r\n")
            reply = json.loads(
                await incoming.readexactly(int(re.search(rb"content-length: (\d+)", header)[1]))
            )
            if not header.startswith(b"HTTP/1.1 200") or not _agrees(reply, answer):
                raise ValueError(f"expected {answer}, but got {reply}")
        outgoing.close()

    async def everyone() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(CLIENTS))), 600)

    asyncio.run(everyone())
    return len(rows)


def _agrees(reply: dict[str, Any], answer: Any) -> bool:
    if (
        reply["id"] != answer.id
        or abs(reply["no_answer_probability"] - answer.no_answer_probability) > 0.05
    ):
        return False
    if not (reply["answer"] and answer.answer):
        return reply["answer"] == answer.answer or abs(answer.no_answer_probability - 0.5) < 0.05
    floor = (1 - _NEAR_TIE) * answer.candidates[0].probability
    return (reply["start"], reply["end"]) in {
        (c.start, c.end) for c in answer.candidates if c.probability >= floor
    }
