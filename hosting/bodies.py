"""Refuses an oversized request while it arrives. Daphne would take in all of it first."""

import json
import shutil
import tempfile
from typing import Any

from daphne.http_protocol import WebRequest
from django.conf import settings

from accounts.limits import MB

LINGER_SECONDS = 2  # Closing at once, with the body unread, would lose the answer.
SPOOLED = 100_000  # Twisted writes a body of this size to a temporary file.
COPIES = 3  # Django then makes two more.
UPLOADS_AT_ONCE = 10  # Of the largest size.


class BoundedRequest(WebRequest):  # type: ignore[misc]
    in_flight = 0  # Bytes, in all of this node's bodies.
    received, is_refused = 0, False

    def gotLength(self, length: int | None) -> None:
        upload = max(kind["upload_mb"] for kind in settings.LIMITS.values()) * MB + MB
        is_upload = (self.getHeader(b"Content-Type") or b"").startswith(b"multipart/")
        self.limit = upload if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        self.budget = UPLOADS_AT_ONCE * max(upload, self.limit)
        super().gotLength(length)
        self._check(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        if not self.is_refused:
            self.received += len(data)
            BoundedRequest.in_flight += len(data)
            super().handleContentChunk(data)
            self._check(self.received)

    def requestReceived(self, *line: Any) -> None:
        if not self.is_refused:
            super().requestReceived(*line)

    def finish(self) -> None:
        self._release()
        super().finish()

    def connectionLost(self, reason: Any) -> None:
        self._release()
        super().connectionLost(reason)

    def _check(self, size: int) -> None:
        if size > self.limit:
            self._refuse(
                "413 Content Too Large", f"A request can be {self.limit // MB} MB at most."
            )
        elif size > MB and BoundedRequest.in_flight > self.budget:
            self._refuse("503 Service Unavailable", "The site is busy with other uploads.")
        elif size >= SPOOLED and shutil.disk_usage(tempfile.gettempdir()).free < COPIES * size:
            self._refuse("503 Service Unavailable", "The server's disk has no room for this now.")

    def _refuse(self, status: str, message: str) -> None:
        self.is_refused, transport = True, self.channel.transport
        self._release()
        body = json.dumps({"detail": message, "error": {"message": message}})
        head = (
            f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close\r\n"
            f"Retry-After: 10\r\nContent-Length: {len(body)}"
        )
        transport.write(f"{head}\r\n\r\n{body}".encode())
        self.channel.callLater(LINGER_SECONDS, transport.abortConnection)

    def _release(self) -> None:
        BoundedRequest.in_flight -= self.received
        self.received = 0
