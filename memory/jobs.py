"""Each person has one job at a time. It does a slice of their work, then goes to the back."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q
from django.utils.module_loading import import_string
from django_tasks import task
from django_tasks_db.models import DBTaskResult

from accounts import limits
from accounts.models import User
from accounts.refusals import Refusal
from memory.models import UNFINISHED, Document, Queue, Run, State, Work
from model_service.library import Unavailable

logger = logging.getLogger(__name__)
SLICE_SECONDS = 60
KINDS: dict[type[Work], str] = {
    Document: "memory.documents.work_on",
    Run: "memory.lab.runs.work_on",
}


def admit(owner: User) -> None:
    """Refuse more work from somebody who has too much waiting."""
    if len(_unfinished(owner.pk)) >= (limit := limits.of(owner).jobs):
        message = f"You have {limit} files and runs waiting. Let some finish."
        raise Refusal(message, 429, retry_after=30)


@transaction.atomic
def wake(owner_id: int, *, ending: bool = False) -> None:
    """See that a person who has unfinished work has a job. `ending` is said by that job."""
    if not (work := _unfinished(owner_id)) and not ending:
        return
    if not User.objects.select_for_update().filter(pk=owner_id).values_list("pk"):
        return
    queue, _ = Queue.objects.get_or_create(owner_id=owner_id)
    job = DBTaskResult.objects.filter(pk=queue.task_id).first() if queue.task_id else None
    if job and job.status in ("READY", "RUNNING") and not ending:
        return
    if job and job.status == "FAILED" and not job.exception_class_path:  # Its process was killed.
        for culprit in [one for one in work if one.state == State.WORKING][:1]:
            culprit.fail("It took too much memory or time.")
    queue.task_id = take_turn.enqueue(owner_id).id if _unfinished(owner_id) else None
    queue.save()


@task()
def take_turn(owner_id: int) -> None:
    """If the database fails it, the next `wake` tries again."""
    has_time = slice_timer()
    while has_time() and (waiting := _unfinished(owner_id)):
        advance(waiting[0], has_time)
    wake(owner_id, ending=True)


def advance(work: Work, has_time: Callable[[], bool]) -> None:
    try:
        if work.note(state=State.WORKING):
            work.refresh_from_db(fields=list(work.get_deferred_fields()) or None)
            import_string(KINDS[type(work)])(work, has_time)
    except (Refusal, Unavailable) as error:
        work.fail(str(error))
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        if work.note(state=State.WORKING):  # Or else it was only deleted meanwhile.
            logger.exception("A job failed.")
            work.fail("The server could not finish this. Its log has the cause.")


def slice_timer() -> Callable[[], bool]:
    """Says whether this slice has time left."""
    deadline = time.monotonic() + SLICE_SECONDS
    return lambda: time.monotonic() < deadline


def is_queued(job: Any, key: int, statuses: tuple[str, ...] = ("READY", "RUNNING")) -> bool:
    found = DBTaskResult.objects.filter(task_path=job.module_path, status__in=statuses)
    return found.filter(args_kwargs__args__0=key).exists()


def _unfinished(owner_id: int) -> list[Work]:
    """A suspended person's work waits."""
    own = Q(collection__owner=owner_id, collection__owner__is_active=True, state__in=UNFINISHED)
    return [
        one
        for kind in KINDS
        for one in kind._default_manager.filter(own).only("state").order_by("id")
    ]
