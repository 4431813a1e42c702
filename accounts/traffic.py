"""Limits on how often a person asks, and on how many of their requests are open at once.

People are told apart by key or session, so a class behind one address does not share a limit. Only
visitors who have saved nothing yet do, and theirs is wider.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from allauth.account.adapter import get_adapter
from django.contrib.auth import SESSION_KEY as USER_KEY
from django.core.cache import cache
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from redis import RedisError

from accounts import keys, limits
from accounts.refusals import Refusal
from accounts.responses import respond

GUEST_KEY = "guest"
CROWD = 8  # An address without a session may do as much as this many guests.

_open = Counter[str]()
_lock = threading.Lock()


def address(request: HttpRequest) -> str:
    """As a keyed hash, so that no address is stored."""
    return salted_hmac("address", get_adapter().get_client_ip(request)).hexdigest()[:16]


def count(name: str, limit: int, seconds: int, message: str) -> None:
    """Count one more in this period, on all nodes. Without Redis, nobody is turned away."""
    period, elapsed = divmod(int(time.time()), seconds)
    key = f"{name}:{seconds}:{period}".replace(" ", "-")
    with suppress(RedisError, ValueError):
        if (1 if cache.add(key, 1, seconds) else cache.incr(key)) > limit:
            raise Refusal(message, 429, retry_after=seconds - elapsed)


class TrafficMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: ASGIRequest) -> HttpResponse:
        if request.path == "/healthz":
            return self.get_response(request)
        try:
            who = _admit(request)
        except Refusal as refusal:
            return respond(request, refusal)
        try:
            return self.get_response(request)
        finally:  # A stream outlives its view, and a view can outlive its connection.
            request.scope["ended"].add_done_callback(lambda _: _leave(who))


def _admit(request: HttpRequest) -> str:
    holder = keys.holder_of(request)
    member = holder.pk if holder else request.session.get(USER_KEY)
    person = f"member {member}" if member else request.session.get(GUEST_KEY)
    who, share = (person, 1) if person else (address(request), CROWD)
    allowed = limits.of_kind(is_member=bool(member))
    rate, streams = allowed.requests_per_minute * share, allowed.streams * share
    count(who, rate, 60, f"That is more than {rate:,} requests in a minute. Wait a little.")
    with _lock:
        if _open[who] >= streams:
            message = f"You have {streams} requests and streams open. Let some finish."
            raise Refusal(message, 429, retry_after=2)
        _open[who] += 1
    return str(who)


def _leave(who: str) -> None:
    with _lock:
        _open[who] -= 1
        if not _open[who]:
            del _open[who]
