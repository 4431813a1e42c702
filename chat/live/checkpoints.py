"""Saves the replies that this node is writing: all of them together, twice a second."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.db import Error, transaction
from django.utils import timezone

from chat.live import leases, node
from chat.live.threads import in_thread
from chat.models import Message, Status, Token

logger = logging.getLogger(__name__)
INTERVAL = 0.5


@dataclass(eq=False)
class Progress:
    """What one run has added to a reply."""

    reply: Message
    on_lost: Callable[[], None] = lambda: None  # The lease was revoked, or the reply deleted.
    tokens: list[Token] = field(default_factory=list)
    saved: int = 0

    def add(self, token: Token) -> None:
        reply = self.reply
        reply.status, reply.first_token_at = (
            Status.GENERATING,
            reply.first_token_at or timezone.now(),
        )
        reply.text += token.text
        reply.token_ids = [*reply.token_ids, token.token_id]
        self.tokens.append(token)

    def end(self, status: Status, ending: str = "") -> None:
        self.reply.status, self.reply.ending, self.reply.finished_at = (
            status,
            ending,
            timezone.now(),
        )


open_runs: set[Progress] = set()
_writing, _ticking = asyncio.Lock(), asyncio.Lock()


def track(progress: Progress) -> None:
    open_runs.add(progress)
    leases.held.add(progress.reply.pk)
    if not _ticking.locked():
        node.spawn(_tick())


async def save(runs: list[Progress]) -> bool:
    """Whether the database took the write. If it did not, the next save tries again."""
    async with _writing:
        changes = {run: _changes(run) for run in runs if run in open_runs}
        try:
            kept = await in_thread(_write)(changes)
        except Error as error:
            logger.error("Replies could not be saved: %s", type(error).__name__)
            return False
        for run, (fields, tokens) in changes.items():
            run.saved += len(tokens)
            if run not in kept:
                run.on_lost()
            if run not in kept or fields["lease"] is None:
                open_runs.discard(run)
                leases.held.discard(run.reply.pk)
        return True


def interrupt_all() -> None:
    """At shutdown, once the event loop has stopped."""
    for run in open_runs:
        if run.reply.is_active:
            run.end(Status.INTERRUPTED)
    if open_runs:
        _write({run: _changes(run) for run in open_runs})


async def _tick() -> None:
    async with _ticking:
        while open_runs:
            await asyncio.sleep(INTERVAL)
            await save(list(open_runs))


Changes = tuple[dict[str, Any], list[Token]]


def _changes(run: Progress) -> Changes:
    reply = run.reply
    names = ("status", "ending", "text", "token_ids", "first_token_at", "finished_at")
    lease = {"lease": reply.lease if reply.is_active else None, "lease_until": leases.deadline()}
    return {name: getattr(reply, name) for name in names} | lease, run.tokens[run.saved :]


@transaction.atomic
def _write(changes: dict[Progress, Changes]) -> set[Progress]:
    quiet = {run for run, (fields, tokens) in changes.items() if fields["lease"] and not tokens}
    renewed = leases.renew([run.reply for run in quiet]) if quiet else set()
    kept = {run for run in quiet if run.reply.lease in renewed} | {
        run
        for run, (fields, _) in changes.items()
        if run not in quiet
        and Message.objects.filter(pk=run.reply.pk, lease=run.reply.lease).update(**fields)
    }
    Token.objects.bulk_create(token for run in kept for token in changes[run][1])
    return kept
