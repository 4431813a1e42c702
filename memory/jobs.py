"""Work for the background worker. It runs in slices, so that others' work gets a turn."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from django.db import transaction
from django_tasks import TaskResultStatus
from django_tasks_db.models import DBTaskResult

from accounts import limits
from accounts.models import User
from accounts.refusals import Refusal
from memory.models import UNFINISHED, Document, Run, State, Work

SLICE_SECONDS = 60


def admit(owner: User) -> None:
    """Refuse more work from somebody who has too much waiting."""
    mine = {"collection__owner": owner, "state__in": UNFINISHED}
    waiting = Document.objects.filter(**mine).count() + Run.objects.filter(**mine).count()
    if waiting >= (limit := limits.of(owner).jobs):
        raise Refusal(
            f"You have {limit} files and runs waiting. Let some finish.", 429, retry_after=30
        )


@transaction.atomic
def enqueue(task: Any, work: Work) -> None:
    """Unless it has been cancelled or deleted, which is what ends a job's slices."""
    if work.note(error=""):
        work.note(task_id=task.enqueue(work.pk).id)


def slice_timer() -> Callable[[], bool]:
    """Says whether this slice has time left."""
    deadline = time.monotonic() + SLICE_SECONDS
    return lambda: time.monotonic() < deadline


def notice_crashes(works: Iterable[Work]) -> None:
    """A job that raised, or whose process died, could not record that itself."""
    unfinished = {work.task_id: work for work in works if work.is_unfinished and work.task_id}
    failed = DBTaskResult.objects.filter(pk__in=list(unfinished), status=TaskResultStatus.FAILED)
    for pk in failed.values_list("pk", flat=True):
        error = "The server could not finish this. Its log has the cause."
        unfinished[str(pk)].note(state=State.FAILED, error=error)
