"""This process's event loop, and messages about replies through the channel layer.

A reply has two groups. Its runner listens to orders, and its streams listen to events.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)
Event = dict[str, Any]

_loop: asyncio.AbstractEventLoop | None = None
_tasks: set[asyncio.Task[None]] = set()  # The loop itself keeps only weak references.


def adopt_loop() -> None:
    global _loop
    _loop = asyncio.get_running_loop()


def spawn(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run on the server's loop, from any thread, apart from the request that asked."""
    assert _loop, "Replies run only under the ASGI application."

    def start() -> None:
        task = asyncio.create_task(coroutine)
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    _loop.call_soon_threadsafe(start, context=contextvars.Context())


def orders(reply_id: int) -> str:
    return f"reply.{reply_id}.orders"


def events(reply_id: int) -> str:
    return f"reply.{reply_id}.events"


def tell(reply_id: int, kind: str, **details: Any) -> None:
    """Send an order to the reply's runner, wherever that is."""
    spawn(publish(orders(reply_id), kind, **details))


async def publish(group: str, kind: str, **details: Any) -> None:
    """Delivery is never certain, so a failure is only logged: readers fall back on the store."""
    try:
        await get_channel_layer().group_send(group, {"type": kind, **details})
    except Exception as error:
        logger.warning("The channel layer refused a message: %r", error)


@asynccontextmanager
async def listening(group: str) -> AsyncIterator[asyncio.Queue[Event]]:
    """The group's messages, in a queue. Cancelling Redis's `receive` would unsubscribe."""
    layer, queue = get_channel_layer(), asyncio.Queue[Event]()
    channel = await layer.new_channel()
    await layer.group_add(group, channel)

    async def receive() -> None:
        while True:
            queue.put_nowait(await layer.receive(channel))

    receiver = asyncio.create_task(receive())
    try:
        yield queue
    finally:
        await layer.group_discard(group, channel)
        receiver.cancel()
