"""Takes work off the event loop: queued by size, batched, and dropped once nobody waits for it."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

_SIZES = (32, 1024)  # the most windows of a short request, and of a medium one
_WAITING_WINDOWS = (4096, 16_384, 65_536)
_BATCH_WINDOWS = 256

Checkpoint = Callable[..., None]  # raises once nobody waits for the results
Task = Callable[[Sequence[Any], Checkpoint], Sequence[Any]]  # gives one result for each item


class OverloadedError(Exception):
    pass


class _AbandonedError(Exception):
    pass


@dataclass(eq=False)
class _Job:
    items: Sequence[Any]
    work: float
    result: Future[Sequence[Any]] = field(default_factory=Future)
    abandoned: bool = False


class BatchQueue:
    """Runs `task` on one thread, on all that has arrived since it last ran, up to `batch_work`.

    It never waits for a batch to fill, so a lone request loses no time.
    """

    def __init__(self, task: Task, capacity: float, batch_work: float = 0) -> None:
        self._task, self._capacity, self._batch_work = task, capacity, batch_work
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, "qa-queue")
        self._waiting = 0.0  # only the event loop touches it

    async def run(self, items: Sequence[Any], work: float = 1) -> Sequence[Any]:
        """Cancel it to drop the job, whether it is waiting or under way."""
        if self._waiting + work > self._capacity:
            raise OverloadedError
        job = _Job(items, work)
        self._waiting += work
        try:
            self._jobs.append(job)
            self._thread.submit(self._run_next_batch)
            return await asyncio.wrap_future(job.result)
        finally:
            self._waiting -= work
            job.abandoned, job.items = True, ()

    def _run_next_batch(self) -> None:
        jobs: list[_Job] = []
        work = 0.0
        while self._jobs and (not jobs or work + self._jobs[0].work <= self._batch_work):
            job = self._jobs.popleft()
            if job.result.set_running_or_notify_cancel():
                jobs.append(job)
                work += job.work
        if jobs:
            self._run_together(jobs)

    def _run_together(self, jobs: list[_Job]) -> None:
        def checkpoint(*_: object) -> None:
            if all(job.abandoned for job in jobs):
                raise _AbandonedError

        parts = [job.items for job in jobs]
        with suppress(_AbandonedError):
            checkpoint()
            try:
                results = iter(self._task([item for part in parts for item in part], checkpoint))
            except Exception as error:
                checkpoint()
                if len(jobs) == 1:
                    jobs[0].result.set_exception(error)
                else:  # so that only the request at fault fails
                    for job in jobs:
                        self._run_together([job])
            else:
                for job, part in zip(jobs, parts, strict=True):
                    job.result.set_result([next(results) for _ in part])


class SizedQueues:
    """A request waits only behind others of about its own size, counted in windows."""

    def __init__(self, task: Task) -> None:
        self._queues = [BatchQueue(task, room, _BATCH_WINDOWS) for room in _WAITING_WINDOWS]

    async def run(self, items: Sequence[Any], windows: float) -> Sequence[Any]:
        return await self._queues[sum(windows > size for size in _SIZES)].run(items, windows)
