"""API keys. Only a hash is stored: a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets

from django.http import HttpRequest

from accounts.models import ApiKey, User
from accounts.refusals import Refusal

MAX_KEYS = 100


def create(user: User, name: str) -> str:
    if user.api_keys.count() >= MAX_KEYS:
        raise Refusal(f"You have {MAX_KEYS} keys. Revoke one first.", 409)
    key = f"cgpt-{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(user=user, name=name, hint=key[:10], digest=digest(key))
    return key


def holder_of(request: HttpRequest) -> User | None:
    """Whose key the request bears, if any. It is looked up once."""
    if "key_holder" not in request.META:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        users = User.objects.filter(is_active=True)
        is_key = scheme.lower() == "bearer"
        request.META["key_holder"] = (
            users.filter(api_keys__digest=digest(key)).first() if is_key else None
        )
    holder: User | None = request.META["key_holder"]
    return holder


def digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
