"""Requests that cannot be served, each with a sentence that says why."""

import errno
import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.db import InterfaceError, OperationalError
from django.http import Http404
from pydantic import ValidationError
from redis import RedisError

from model_service.library import Unavailable

logger = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 400, *, retry_after: int = 0, field: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.field = status, field
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}


class Suspended(Refusal):
    def __init__(self) -> None:
        super().__init__("The site's staff have suspended you. Ask them about it.", 403)


def as_refusal(error: Exception) -> Refusal | None:
    """What to tell the person, unless the error is a fault of ours."""
    match error:
        case Refusal():
            return error
        case Unavailable():
            return Refusal(str(error), 503, retry_after=5)
        case ValidationError():
            return invalid(error.errors())
        case Http404():
            return Refusal("There is nothing here, or it belongs to someone else.", 404)
        case RequestDataTooBig():
            return Refusal("The request is too large.", 413)
        case TooManyFilesSent() | TooManyFieldsSent():
            return Refusal("That is too many files or fields at once.", 413)
        case OSError(errno=errno.ENOSPC):
            return _outage("The server's disk is full", error)
        case OperationalError() | InterfaceError():
            is_full = re.search("disk|space", str(error))
            return _outage(
                f"The database {'has no room on its disk' if is_full else 'cannot be reached'}",
                error,
            )
        case RedisError():
            return _outage("Redis cannot be reached", error)
    return None


def _outage(cause: str, error: Exception) -> Refusal:
    logger.error("%s (%s).", cause, type(error).__name__)
    return Refusal(f"{cause}. Nothing you typed is lost: try again shortly.", 503, retry_after=5)


def invalid(errors: Iterable[Mapping[str, Any]]) -> Refusal:
    """Name each field that pydantic refused, with the cause."""
    causes: dict[str, str] = {}
    for error in errors:
        place = [str(step) for step in error["loc"] if _names_a_field(str(step))]
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            cause = "This field is not supported"
        elif error["type"] == "string_unicode":
            cause = "Text cannot hold a lone surrogate"
        causes.setdefault(".".join(place) or "request", cause.rstrip("."))
    sentences = [f"{place}: {cause}." for place, cause in list(causes.items())[:5]]
    return Refusal(" ".join(sentences), field=next(iter(causes)).split(".")[0])


def _names_a_field(step: str) -> bool:
    """A location also holds ninja's wrappers, and the types of a union."""
    return step.replace("_", "").isalnum() and step not in ("body", "payload", "path", "str", "int")
