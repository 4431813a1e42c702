"""Limits on stored data.

`User.stored` only grows as things are saved, so deleting needs no bookkeeping. It is an upper
bound, and is measured afresh before anybody is refused.
"""

import shutil

from django.conf import settings
from django.db import connection
from django.db.models import F, Q, Sum
from django.utils.module_loading import import_string

from accounts import limits
from accounts.limits import MB
from accounts.models import User
from accounts.refusals import Refusal

FLOOR = 2 * MB  # About 40 replies. When room is short, it goes to people who store less.
RESERVE = 500 * MB  # Of free disk, kept for people under the floor.


def claim(user: User, size: int) -> None:
    """Make room for `size` more bytes, or refuse."""
    if _objection(user, size):
        measure(user)
        if refusal := _objection(user, size):
            raise refusal
    add(user.pk, size)


def add(user_id: int, size: int) -> None:
    User.objects.filter(pk=user_id).update(stored=F("stored") + size)


def measure(user: User) -> int:
    user.stored = sum(import_string(meter)(user) for meter in settings.STORAGE_METERS)
    User.objects.filter(pk=user.pk).update(stored=user.stored)
    return user.stored


def guests_fullness(origin: str) -> float:
    """The share used of the room for all guests, or of the fifth that one address may have."""
    totals = User.objects.filter(is_guest=True).aggregate(
        all=Sum("stored", default=0), own=Sum("stored", filter=Q(origin=origin), default=0)
    )
    return float(max(totals["all"], 5 * totals["own"]) / max(1, settings.ALL_GUESTS_MB * MB))


def _objection(user: User, size: int) -> Refusal | None:
    total, at_address = (stored + size for stored in _stored(user))
    if total > (limit := limits.of(user).stored_mb) * MB:
        advice = "Delete something" + ", or sign up" * user.is_guest
        return Refusal(f"That would take you past {limit:,} MB of stored data. {advice}.", 413)
    free = shutil.disk_usage(settings.DATA_DIR).free
    is_small = total <= FLOOR
    is_past_share = at_address > _room_for_an_address(free) * (2 if is_small else 1)
    if free < RESERVE and (is_past_share or not is_small):
        return Refusal("The server's disk is nearly full. Tell its staff.", 503, retry_after=60)
    if is_past_share:
        message = "People from your address have used up their share of the server's disk."
        return Refusal(f"{message} Delete something, or tell the site's staff.", 413)
    if user.is_guest and not is_small and guests_fullness(user.origin) > 1 / 2:
        return Refusal("The site has little room left for guests. Sign up to store more.", 413)
    return None


def _stored(user: User) -> tuple[int, int]:
    """By this person, and by all who joined from their address."""
    own = Q(pk=user.pk)
    people = User.objects.filter(own | Q(origin=user.origin) if user.origin else own)
    totals = people.aggregate(
        own=Sum("stored", filter=own, default=0), all=Sum("stored", default=0)
    )
    return totals["own"], totals["all"]


def _room_for_an_address(free: int) -> int:
    """No more than stays free, so that it cannot fill the disk. PostgreSQL's is out of sight."""
    limit: int = settings.ADDRESS_MB * MB
    return min(limit, free) if connection.vendor == "sqlite" else limit
