"""Runs long jobs at low priority, each in a process of its own so that its memory returns."""

import logging
import os
import subprocess
import sys
import threading

from django.db import DatabaseError, connection
from django_tasks import TaskResultStatus
from django_tasks_db.models import DBTaskResult

logger = logging.getLogger(__name__)
POLL_SECONDS = 1.0


class Worker:
    """`name` must be the same when this node restarts, and differ from other nodes'."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._mark_unfinished(TaskResultStatus.READY)
        threading.Thread(target=self._supervise, name="worker", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._process:
            self._process.kill()

    def _supervise(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            try:
                if DBTaskResult.objects.ready().exists():
                    self._run_one()
            except DatabaseError as error:
                logger.warning("Jobs could not be read: %r", error)
                connection.close()

    def _run_one(self) -> None:
        program = [sys.executable, "-m", "django", "db_worker", "--worker-id", self.name]
        options = ["--batch", "--max-tasks=1", "--no-reload", "--no-startup-delay"]
        limits = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
        env = os.environ | limits | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._process = subprocess.Popen([*program, *options], env=env)
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)
        self._process.wait()
        if not self._stopping.is_set():
            self._mark_unfinished(TaskResultStatus.FAILED)

    def _mark_unfinished(self, status: TaskResultStatus) -> None:
        for job in DBTaskResult.objects.running():
            if job.worker_ids[-1] == self.name:
                DBTaskResult.objects.running().filter(pk=job.pk).update(status=status)
