"""Follows a reply for a reader. Leaving cancels nothing, and joining starts nothing."""

import asyncio
import json
from collections.abc import AsyncIterator

from django.db import Error
from django.http import StreamingHttpResponse

from chat.live import leases, node
from chat.live.threads import in_thread
from chat.models import Message, Token

HEARTBEAT = 2.0


async def follow(reply_id: int, start: int = 0) -> AsyncIterator[list[Token] | Message]:
    """Each token from `start` on, once and in order, then the ended reply.

    The first list is what is stored. An empty list is a heartbeat. The store is the truth, so a
    lost event only delays its token until the next heartbeat.
    """
    async with node.listening(node.events(reply_id)) as events:
        while True:
            try:
                reply, tokens = await in_thread(_read)(reply_id, start)
            except Error:  # The database may come back.
                yield []
                await asyncio.sleep(HEARTBEAT)
                continue
            if reply is None:
                return
            yield tokens
            start += len(tokens)
            if not reply.is_active:
                yield reply
                return
            await node.publish(node.orders(reply_id), "repeat", start=start)
            while records := await _next_records(events):
                fresh = [Token(**record) for record in records if record["index"] >= start]
                if fresh and fresh[0].index == start:
                    yield fresh
                    start += len(fresh)
                elif fresh:
                    await node.publish(node.orders(reply_id), "repeat", start=start)


async def _next_records(events: asyncio.Queue[node.Event]) -> list[node.Event]:
    try:
        async with asyncio.timeout(HEARTBEAT):
            return list(json.loads((await events.get()).get("records", "[]")))
    except TimeoutError:
        return []


def _read(reply_id: int, start: int) -> tuple[Message | None, list[Token]]:
    # The reply is read first: if it has ended, all its tokens were committed with it.
    reply = Message.objects.defer("prompt_ids").filter(pk=reply_id).first()
    if reply:
        leases.check(reply)
    return reply, list(Token.objects.filter(message=reply_id, index__gte=start))


def event(name: str, data: str, event_id: int | None = None) -> str:
    """One server-sent event. `data` holds no carriage return."""
    head = f"event: {name}\n" if event_id is None else f"id: {event_id}\nevent: {name}\n"
    return head + "".join(f"data: {line}\n" for line in data.split("\n")) + "\n"


KEEP_ALIVE = ":\n\n"


def response(events: AsyncIterator[str]) -> StreamingHttpResponse:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, "text/event-stream; charset=utf-8", headers=headers)
