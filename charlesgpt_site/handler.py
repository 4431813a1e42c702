"""Serves each request in one hop to a kept thread.

Django's own ASGI handler starts a thread and a database connection for every request, and crosses
between that thread and the event loop around each middleware. That takes longer than a preview
does, on the same two cores as the model. Streams still run on the event loop.
"""

from concurrent.futures import Future
from typing import Any

from django.contrib.staticfiles.finders import get_finders
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from servestatic import ServeStaticASGI

from chat.live import node
from chat.live.threads import in_thread


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        for signal in (request_started, request_finished):  # `in_thread` does this, in place.
            signal.disconnect(close_old_connections)
            signal.disconnect(reset_queries)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http":
            node.adopt_loop()
            scope["ended"] = Future[None]()
            try:
                await self.handle(scope, receive, send)
            finally:
                scope["ended"].set_result(None)
        else:
            await send({"type": "websocket.close"})

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await in_thread(self.get_response)(request)


def with_static_files(application: Handler) -> Any:
    """Files keep their names from release to release, so browsers are told to revalidate."""
    server = ServeStaticASGI(application, max_age=0)
    for finder in get_finders():
        for storage in getattr(finder, "storages", {}).values():
            server.add_files(storage.location, prefix="static/")
    return server
