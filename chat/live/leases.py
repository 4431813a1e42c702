"""A node holds a lease on each reply that it writes. If the node dies, the lease lapses."""

import uuid
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from chat.models import ACTIVE, Message, Status

DURATION = timedelta(seconds=5)

# Replies that this process is writing. A slow database may let their leases lapse, but not end.
held: set[int] = set()


def deadline() -> datetime:
    return timezone.now() + DURATION


def grant(reply: Message) -> None:
    reply.status, reply.ending = Status.QUEUED, ""
    reply.lease, reply.lease_until = uuid.uuid4(), deadline()


def renew(replies: list[Message]) -> set[uuid.UUID | None]:
    """All at once. Returns the leases that had not been revoked."""
    own = Message.objects.filter(
        pk__in=[r.pk for r in replies], lease__in=[r.lease for r in replies]
    )
    own.update(lease_until=deadline())
    return set(own.values_list("lease", flat=True))


def active() -> QuerySet[Message]:
    """Ordered so that the database reads them from the index of active replies."""
    return Message.objects.filter(status__in=ACTIVE).order_by("conversation_id")


def place_in_queue(reply_id: int) -> int | None:
    """From 1, among the replies that wait for their first token. None once it has had one."""
    waiting = sorted(active().filter(status=Status.QUEUED).values_list("pk", flat=True))
    return waiting.index(reply_id) + 1 if reply_id in waiting else None


def revoke(replies: QuerySet[Message], status: Status) -> int:
    """End active replies without their runner, whose next write will then be refused."""
    return replies.filter(status__in=ACTIVE).update(status=status, lease=None)


def interrupt_lapsed(replies: QuerySet[Message]) -> int:
    lapsed = replies.filter(lease_until__lt=timezone.now()).exclude(pk__in=list(held))
    return revoke(lapsed, Status.INTERRUPTED)


def check(message: Message) -> None:
    """Mark a message that has just been read as interrupted, if its lease has lapsed."""
    lapsed = message.is_active and message.lease_until and message.lease_until < timezone.now()
    if lapsed and interrupt_lapsed(Message.objects.filter(pk=message.pk)):
        message.status = Status.INTERRUPTED
