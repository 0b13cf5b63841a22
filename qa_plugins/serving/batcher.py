"""Answers the rows of concurrent requests together."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.reader import Reader
from qa_plugins.datasets.examples import BadRow, Example

MAX_WAITING_ROWS = 4096
MAX_WAITING_CHARACTERS = 50_000_000
_LONG_CHARACTERS = 20_000  # a request with more has its own lane, so short ones never wait for it
_GATHERING_SECONDS = 0.002
_PADDING_RATIO = 1.6  # passages that differ by more are batched apart


class OverloadedError(Exception):
    pass


class _Job(NamedTuple):
    rows: list[Example | BadRow]
    top_k: int
    finish: Callable[[list[NBest | BadRow]], Any]  # runs in the lane's thread
    result: Future[Any]


def _characters(row: Example | BadRow) -> int:
    return len(row.question) + sum(map(len, row.contexts)) if isinstance(row, Example) else 0


class Batcher:
    """Call `run` from one event loop, which alone keeps the count of waiting work."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._rows = self._characters = 0
        self._lanes: list[queue.SimpleQueue[_Job | None]] = [queue.SimpleQueue() for _ in range(2)]
        for lane in self._lanes:
            threading.Thread(target=self._work, args=(lane,), daemon=True).start()

    def close(self) -> None:
        for lane in self._lanes:
            lane.put(None)

    async def run(
        self,
        rows: list[Example | BadRow],
        top_k: int,
        finish: Callable[[list[NBest | BadRow]], Any],
    ) -> Any:
        size = sum(map(_characters, rows))
        is_long = size > _LONG_CHARACTERS
        # Long requests may fill only half the room, so they cannot shut short ones out.
        share = 0.5 if is_long else 1
        if (
            self._rows + len(rows) > MAX_WAITING_ROWS * share
            or self._characters + size > MAX_WAITING_CHARACTERS * share
        ):
            raise OverloadedError
        job = _Job(rows, top_k, finish, Future())
        self._rows, self._characters = self._rows + len(rows), self._characters + size
        try:
            self._lanes[is_long].put(job)
            return await asyncio.wrap_future(job.result)
        finally:
            self._rows, self._characters = self._rows - len(rows), self._characters - size

    def _work(self, lane: queue.SimpleQueue[_Job | None]) -> None:
        while (first := lane.get()) is not None:
            jobs = [first]
            while lane is self._lanes[0] and len(jobs) < 4 * self._reader.batch_size:
                try:
                    job = lane.get(timeout=_GATHERING_SECONDS)
                except queue.Empty:
                    break
                if job is None:
                    lane.put(None)
                    break
                jobs.append(job)
            self._answer([job for job in jobs if job.result.set_running_or_notify_cancel()])

    def _answer(self, jobs: list[_Job]) -> None:
        try:
            top_k = max((job.top_k for job in jobs), default=1)
            found: dict[Example | BadRow, NBest | BadRow] = {}
            for rows in _alike([row for job in jobs for row in job.rows]):
                found.update(zip(rows, self._reader.nbest(rows, top_k), strict=True))
            results = [job.finish([found[row] for row in job.rows]) for job in jobs]
        except Exception as error:
            if len(jobs) == 1:
                return jobs[0].result.set_exception(error)
            for job in jobs:  # so that only the request at fault fails
                self._answer([job])
            return None
        for job, result in zip(jobs, results, strict=True):
            job.result.set_result(result)
        return None


def _alike(rows: list[Example | BadRow]) -> Iterator[list[Example | BadRow]]:
    """A few dozen chance rows in one batch would be half padding."""
    group: list[Example | BadRow] = []
    for row in sorted(rows, key=_characters, reverse=True):
        if group and _characters(group[0]) > _PADDING_RATIO * _characters(row):
            yield group
            group = []
        group.append(row)
    if group:
        yield group
