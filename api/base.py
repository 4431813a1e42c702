"""What both APIs share: who is calling, and how errors and bodies are written."""

import asyncio
import logging
from typing import Any

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.renderers import BaseRenderer
from ninja.security import HttpBearer
from ninja.utils import check_csrf
from pydantic_core import to_json

from accounts import guests, keys
from accounts.models import User
from accounts.refusals import Refusal, as_refusal, invalid
from accounts.responses import respond
from api.reference import Reference
from chat import conversations
from model_service.apps import library
from model_service.library import Model

logger = logging.getLogger(__name__)
MAX_BACKLOG = 200  # Each waiting request holds a thread, and others need some too.
NO_KEY = "Send an API key as 'Authorization: Bearer KEY'. Make one on your account page."


class Caller(HttpRequest):
    auth: User


class KeyOrSession(HttpBearer):
    """An API key, or the site's session with its CSRF token."""

    def __call__(self, request: HttpRequest) -> User | None:
        if "Authorization" in request.headers:
            return super().__call__(request)
        if not request.COOKIES:
            return None
        if check_csrf(request):
            raise Refusal("A session needs its CSRF token, in the X-CSRFToken header.", 403)
        return guests.visitor(request) if request.method == "GET" else guests.owner(request)

    def authenticate(self, request: HttpRequest, token: str) -> User:
        if user := keys.holder_of(request):
            return user
        raise Refusal("That API key is wrong, or has been revoked.", 401)


class Renderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


def make_api(title: str, namespace: str) -> NinjaAPI:
    api = NinjaAPI(
        title=title,
        urls_namespace=namespace,
        auth=KeyOrSession(),
        renderer=Renderer(),
        docs=Reference(),
    )

    for kind in list(api._exception_handlers):
        api.add_exception_handler(kind, lambda request, error: respond(request, _explain(error)))
    return api


def _explain(error: object) -> Refusal:
    match error:
        case ValidationError():
            return invalid(error.errors)
        case AuthenticationError():
            return Refusal(NO_KEY, 401)
        case HttpError(__cause__=Exception() as cause):
            return as_refusal(cause) or Refusal(f"The body is not valid JSON: {cause}.")
        case Exception() if refusal := as_refusal(error):
            return refusal
    logger.exception("An API request failed.")
    return Refusal("Something went wrong on the server.", 500)


async def loaded(request: Caller, name: str, missing_status: int = 400) -> Model:
    """The model, once it is ready, unless the caller has too much waiting for it already."""
    shelved = conversations.model_named(name, missing_status)
    model = await asyncio.wrap_future(library().load(shelved))
    if model.engine.backlog(str(request.auth.pk)) >= MAX_BACKLOG:
        raise Refusal(
            f"You have {MAX_BACKLOG} prompts waiting. Let some finish.", 429, retry_after=5
        )
    return model
