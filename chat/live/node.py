"""This process's event loop, and messages about replies through the channel layer.

A reply has two groups. Its runner listens to orders, and its streams listen to events.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer
from redis import RedisError

logger = logging.getLogger(__name__)
Event = dict[str, Any]
RETRY_SECONDS = 1.0

_loop: asyncio.AbstractEventLoop | None = None
_tasks: set[asyncio.Task[object]] = set()  # The loop itself keeps only weak references.


def adopt_loop() -> None:
    global _loop
    _loop = asyncio.get_running_loop()


def spawn(coroutine: Coroutine[Any, Any, object]) -> None:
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
        logger.warning("The channel layer refused a message: %s", type(error).__name__)


@asynccontextmanager
async def listening(group: str) -> AsyncIterator[asyncio.Queue[Event]]:
    """The group's messages, in a queue. Cancelling Redis's `receive` would unsubscribe."""
    queue, tried = asyncio.Queue[Event](), asyncio.Event()

    async def receive() -> None:
        while True:  # Without the layer, replies still run and readers still have the store.
            try:
                await _relay(group, queue, tried)
            except (RedisError, OSError) as error:
                logger.warning("The channel layer cannot be reached: %s", type(error).__name__)
                tried.set()
                await asyncio.sleep(RETRY_SECONDS)

    receiver = asyncio.create_task(receive())
    _tasks.add(receiver)
    receiver.add_done_callback(_tasks.discard)
    try:
        await tried.wait()
        yield queue
    finally:
        receiver.cancel()


async def _relay(group: str, queue: asyncio.Queue[Event], joined: asyncio.Event) -> None:
    layer = get_channel_layer()
    channel = await layer.new_channel()
    try:
        await layer.group_add(group, channel)
        joined.set()
        while True:
            queue.put_nowait(await layer.receive(channel))
    finally:
        with suppress(RedisError, OSError):
            await layer.group_discard(group, channel)
