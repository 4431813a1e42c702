"""Where blocking work runs: threads that are kept, each with its database connection."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from channels.db import DatabaseSyncToAsync

P = ParamSpec("P")
T = TypeVar("T")

# A request holds its thread while it waits for the model. Threads are made only when none is idle.
_pool = ThreadPoolExecutor(max_workers=512, thread_name_prefix="request")


def in_thread(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    wrapped: Callable[P, Awaitable[T]] = DatabaseSyncToAsync(
        function, thread_sensitive=False, executor=_pool
    )
    return wrapped
