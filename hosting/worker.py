"""Runs long jobs at low priority, in a process that ends when they do, so its memory returns."""

import logging
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from typing import Any

from django.db import Error, connection
from django.utils import timezone
from django_tasks import TaskResultStatus
from django_tasks_db.models import DBTaskResult

from hosting import housekeeping
from model_service import heap

logger = logging.getLogger(__name__)
POLL_SECONDS = 1.0
TIDY_SECONDS = 60
LONGEST_JOB = timedelta(minutes=30)  # A slice is meant to take one.


class Worker:
    """`name` must be the same when this node restarts, and differ from other nodes'."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        threading.Thread(target=self._supervise, name="worker", daemon=True).start()

    def stop(self) -> None:
        """Another node may then take up the job."""
        self._stopping.set()
        if self._process:
            self._process.kill()
            self._mark_unfinished(TaskResultStatus.READY)

    def _supervise(self) -> None:
        tidy_at, is_new = 0.0, True
        while not self._stopping.wait(POLL_SECONDS):
            try:
                if is_new:
                    self._mark_unfinished(TaskResultStatus.READY)
                    is_new = False
                if time.monotonic() > tidy_at:
                    housekeeping.tidy()
                    self._kill_if_stuck()
                    heap.tidy()
                    tidy_at = time.monotonic() + TIDY_SECONDS
                self._look_for_work()
            except (Error, OSError) as error:
                logger.warning("Jobs could not be run: %s", type(error).__name__)
                connection.close()

    def _look_for_work(self) -> None:
        if self._process:
            if self._process.poll() is None or self._stopping.is_set():
                return
            # A signal means that a job ran out of memory or time. Otherwise the database was lost.
            was_killed = self._process.returncode < 0
            self._mark_unfinished(TaskResultStatus.FAILED if was_killed else TaskResultStatus.READY)
            self._process = None
        if DBTaskResult.objects.ready().exists():
            limits = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
            env = os.environ | limits | {"PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-m", "django", "work", self.name]
            self._process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE)
            if hasattr(os, "setpriority"):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)

    def _kill_if_stuck(self) -> None:
        if self._process and self._own().filter(started_at__lt=timezone.now() - LONGEST_JOB):
            self._process.kill()

    def _mark_unfinished(self, status: TaskResultStatus) -> None:
        self._own().update(status=status)

    def _own(self) -> Any:
        running = DBTaskResult.objects.running()
        return running.filter(pk__in=[j.pk for j in running if j.worker_ids[-1] == self.name])
