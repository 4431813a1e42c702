"""How much one person may use."""

from dataclasses import dataclass

from django.conf import settings

from accounts.models import User

MB = 10**6


@dataclass(frozen=True)
class Limits:
    message_chars: int
    upload_mb: int
    unpacked_mb: int
    stored_mb: int
    streams: int
    replies: int
    jobs: int
    requests_per_minute: int


def of(user: User | None) -> Limits:
    return of_kind(is_member=bool(user and not user.is_guest))


def of_kind(*, is_member: bool) -> Limits:
    return Limits(**settings.LIMITS["member" if is_member else "guest"])
