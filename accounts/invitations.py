"""Links that let people sign up while sign-up is closed. Only a hash of each is stored."""

import secrets
from datetime import timedelta

from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from accounts.keys import digest
from accounts.models import Invitation
from accounts.refusals import Refusal

SESSION_KEY = "invitation"
LIFETIME = timedelta(days=14)
SPENT = "This invitation has expired, or has been used up. Ask for another."


def create(places: int) -> str:
    token = secrets.token_urlsafe(18)
    Invitation.objects.create(
        digest=digest(token), places=places, expires=timezone.now() + LIFETIME
    )
    return reverse("invitation", args=[token])


def accept(request: HttpRequest, token: str) -> None:
    if not _open(digest(token)).exists():
        raise Refusal(SPENT, 404)
    request.session[SESSION_KEY] = digest(token)


def is_invited(request: HttpRequest) -> bool:
    return _open(request.session.get(SESSION_KEY, "")).exists()


def take_place(request: HttpRequest) -> bool:
    return bool(_open(request.session.pop(SESSION_KEY, "")).update(places=F("places") - 1))


def _open(hashed: str) -> QuerySet[Invitation]:
    return Invitation.objects.filter(digest=hashed, places__gt=0, expires__gt=timezone.now())
