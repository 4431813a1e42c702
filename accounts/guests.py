"""A guest is a user whom only a session knows. One is made when a visitor first saves something."""

import secrets

from django.contrib.auth.hashers import make_password
from django.http import HttpRequest

from accounts.models import Access, User
from accounts.refusals import Refusal

SESSION_KEY = "guest"


def visitor(request: HttpRequest) -> User | None:
    """The signed-in user, else this session's guest, else None if a guest could be made."""
    if isinstance(request.user, User):
        return request.user
    if not Access.current().guests_allowed:
        raise SignInRequired
    guest = guest_of(request)
    if guest and not guest.is_active:
        raise Refusal("The site's staff have suspended this guest.", 403)
    return guest


def owner(request: HttpRequest) -> User:
    """The visitor, who becomes a guest now if they are nobody yet."""
    if user := visitor(request):
        return user
    name = f"guest-{secrets.token_hex(6)}"
    guest = User.objects.create(username=name, password=make_password(None), is_guest=True)
    request.session[SESSION_KEY] = name  # Not its id, which a rollback would free for another.
    return guest


def guest_of(request: HttpRequest) -> User | None:
    name = request.session.get(SESSION_KEY)
    return next(iter(User.objects.filter(username=name, is_guest=True)), None) if name else None


class SignInRequired(Refusal):
    def __init__(self) -> None:
        super().__init__("This site is for members only. Sign in to chat.", 403)
