"""A guest is a user whom only a session knows. One is made when a visitor first saves something."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import SESSION_KEY as USER_KEY
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from accounts import storage, traffic
from accounts.models import Access, User
from accounts.refusals import Refusal, Suspended
from accounts.traffic import GUEST_KEY


def visitor(request: HttpRequest) -> User | None:
    """The signed-in user, else this session's guest, else None if a guest could be made."""
    if isinstance(request.user, User):
        return request.user
    refuse_suspended_member(request)
    if not Access.current().guests_allowed:
        raise SignInRequired
    guest = guest_of(request)
    if guest and not guest.is_active:
        raise Suspended
    return guest


def owner(request: HttpRequest) -> User:
    """The visitor, who becomes a guest now if they are nobody yet."""
    if user := visitor(request):
        return user
    origin = traffic.address(request)
    if storage.guests_fullness(origin) >= 1:
        raise Refusal("The site has no room for more guests. Sign up instead.", 403)
    # Counted from the table, so that a first message that was refused does not use up a place.
    recent = User.objects.filter(origin=origin, date_joined__gt=timezone.now() - timedelta(hours=1))
    if recent.filter(is_guest=True).count() >= settings.GUESTS_PER_HOUR:
        message = "Too many guests have come from your address. Sign up instead, or wait."
        raise Refusal(message, 429, retry_after=600)
    name = f"guest-{secrets.token_hex(6)}"
    guest = User.objects.create(
        username=name, password=make_password(None), is_guest=True, origin=origin
    )
    transaction.on_commit(lambda: request.session.update({GUEST_KEY: name}))
    return guest


def refuse_suspended_member(request: HttpRequest) -> None:
    """Django takes one for a stranger."""
    member = request.session.get(USER_KEY)
    if member and User.objects.filter(pk=member, is_active=False).exists():
        raise Suspended


def guest_of(request: HttpRequest) -> User | None:
    name = request.session.get(GUEST_KEY)
    guest = next(iter(User.objects.filter(username=name, is_guest=True)), None) if name else None
    if guest and (timezone.now() - (guest.last_login or guest.date_joined)).days:
        User.objects.filter(pk=guest.pk).update(last_login=timezone.now())
        request.session.modified = True  # A guest who comes back does not expire.
    return guest


class SignInRequired(Refusal):
    def __init__(self) -> None:
        super().__init__("This site is for members only. Sign in to chat.", 403)
