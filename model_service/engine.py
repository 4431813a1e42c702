"""One thread runs every job, for every model and owner, in shared forward passes."""

import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

import torch

from model_service import step
from model_service.cache import PrefixCache
from model_service.jobs import Job, Reading, warm
from model_service.network import Network
from model_service.scheduler import Scheduler, Share, requeue
from model_service.task import Task

T = TypeVar("T")


class Engine:
    def __init__(self, cache_bytes: int) -> None:
        self.cache = PrefixCache(cache_bytes)
        self.scheduler = Scheduler(self.cache)
        self.tasks: list[Task] = []
        self._inbox = SimpleQueue[Task | None]()  # None only wakes the thread.
        threading.Thread(target=self._serve, name="engine", daemon=True).start()

    def submit(
        self, network: Network, owner: str, job: Job[T], slot: str | None = None
    ) -> Future[T]:
        """Start a job, from any thread. Cancelling its future stops it."""
        task = Task(job, network, owner, slot)
        task.future.add_done_callback(lambda _: self._inbox.put(None))
        self._inbox.put(task)
        return task.future

    def backlog(self, owner: str) -> int:
        return sum(task.owner == owner for task in list(self.tasks))

    @torch.inference_mode()
    def _serve(self) -> None:
        timeout: float | None = None
        while True:
            try:
                self._receive(timeout)
                timeout = self._run_pass()
            except Exception as error:  # Such as running out of memory. The thread must go on.
                for task in self.tasks:
                    _fail(task, error)

    def _run_pass(self) -> float | None:
        """Run a pass if anything is ready. Returns the seconds until something may be."""
        now = time.monotonic()
        if shares := self.scheduler.plan(self.tasks, now):
            self._step(shares)
            self.scheduler.record(shares, time.monotonic() - now)
            return 0
        return min((t.read.due - now for t in self.tasks if t.read.due > now), default=None)

    def _receive(self, timeout: float | None) -> None:
        """Take in new tasks, waiting up to `timeout` for news, and let finished ones go."""
        with suppress(Empty):
            while True:
                if task := self._inbox.get(timeout=timeout):
                    self._add(task)
                timeout = 0
        for task in [task for task in self.tasks if task.future.done()]:
            self.tasks.remove(task)
            task.release_sequence(self.cache)
        self.cache.trim()

    def _add(self, task: Task) -> None:
        for other in self.tasks:
            if task.slot and (other.owner, other.slot) == (task.owner, task.slot):
                other.future.cancel()
        self.tasks.append(task)
        self._advance(task, None)

    def _step(self, shares: list[Share]) -> None:
        try:
            readings = step.run(shares)
        except Exception as error:
            for share in shares:
                _fail(share.task, error)
        else:
            requeue(self.tasks, shares, readings, time.monotonic())
            for task, reading in readings.items():
                self._advance(task, reading)

    def _advance(self, task: Task, reading: Reading | None) -> None:
        """Let the job run to its next read, or to its end."""
        task.release_sequence(self.cache)
        if task.future.done():
            return
        if upcoming := task.read.upcoming:  # Only now, or it would slow the read that asked.
            job = warm(upcoming, scored=task.read.scored)
            task.helper = Task(job, task.network, task.owner, slot="upcoming")
            self._add(task.helper)
        try:
            read = task.job.send(reading)  # type: ignore[arg-type]
            task.network.check(read.ids)
        except StopIteration as end:
            with suppress(InvalidStateError):
                task.future.set_result(end.value)
        except Exception as error:
            _fail(task, error)
        else:
            task.read = read
            self._relieve_helper(task)
            if reading:  # At once, before another task of this owner overwrites it.
                task.take_sequence(self.cache)

    def _relieve_helper(self, task: Task) -> None:
        """Once the upcoming input is needed, the task goes on from where its helper has got."""
        helper = task.helper
        if helper and task.read.ids[: len(helper.read.ids)] == helper.read.ids:
            helper.future.cancel()
            helper.release_sequence(self.cache)
            task.helper = None


def _fail(task: Task, error: Exception) -> None:
    with suppress(InvalidStateError):
        task.future.set_exception(error)
