"""What every node clears away now and then. Doing it twice does no harm."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from accounts import storage
from accounts.models import Invitation, User
from chat.live import leases
from chat.models import Message
from memory import jobs
from memory.models import Queue

LOST_JOB = timedelta(hours=1)  # Its node has gone for good, or would have killed it by now.


def tidy() -> None:
    now = timezone.now()
    guests = User.objects.filter(is_guest=True).alias(seen=Coalesce("last_login", "date_joined"))
    is_empty = Q(conversations=None, collections=None, seen__lt=now - timedelta(days=2))
    for guest in guests.filter(
        Q(seen__lt=now - timedelta(days=settings.GUEST_DAYS)) | is_empty
    ).distinct():
        guest.delete()
    for user in User.objects.filter(stored__gt=storage.FLOOR).order_by("?")[:10]:
        storage.measure(user)  # What they have deleted goes back to the room that they share.
    SessionStore.clear_expired()
    Invitation.objects.filter(expires__lt=now).delete()
    leases.interrupt_lapsed(Message.objects.all())
    DBTaskResult.objects.running().filter(started_at__lt=now - LOST_JOB).update(status="READY")
    DBTaskResult.objects.finished().filter(enqueued_at__lt=now - timedelta(days=7)).delete()
    for owner_id in Queue.objects.exclude(task_id=None).values_list("owner", flat=True):
        jobs.wake(owner_id)
