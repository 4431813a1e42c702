"""API keys. Only a hash is stored: a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets

from accounts.models import ApiKey, User


def create(user: User, name: str) -> str:
    key = f"cgpt-{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(user=user, name=name, hint=key[:10], digest=_digest(key))
    return key


def holder(key: str) -> User | None:
    return User.objects.filter(api_keys__digest=_digest(key), is_active=True).first()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
