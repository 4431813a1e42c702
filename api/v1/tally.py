"""Counts a request's tokens for the staff's dashboard, and so learns of a suspension."""

import time
from contextlib import suppress

from django.db import Error
from django.db.models import F

from accounts.models import User
from accounts.refusals import Suspended
from chat.live import node
from chat.live.threads import in_thread

INTERVAL = 2.0


class Tally:
    def __init__(self, owner: str) -> None:
        self.owner, self.unsaved, self.due = owner, 0, time.monotonic() + INTERVAL

    async def add(self, tokens: int) -> None:
        self.unsaved += tokens
        if time.monotonic() > self.due and not await self._save():
            raise Suspended

    def close(self) -> None:
        node.spawn(self._save())

    async def _save(self) -> bool:
        """False if the owner has been suspended or deleted. A lost database stops nobody."""
        tokens, self.unsaved, self.due = self.unsaved, 0, time.monotonic() + INTERVAL
        active = User.objects.filter(pk=self.owner, is_active=True)
        with suppress(Error):
            return bool(await in_thread(active.update)(api_tokens=F("api_tokens") + tokens))
        return True
