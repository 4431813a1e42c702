"""A refusal as a response, in the form that its caller reads."""

import sys
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from accounts.refusals import Refusal, as_refusal

OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def respond(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    """JSON in the APIs, a page for a browser that is navigating, and else the bare sentence."""
    response: HttpResponse
    if request.path.startswith("/v1/"):
        response = JsonResponse({"error": as_openai(refusal)}, status=refusal.status)
    elif request.path.startswith("/api/"):
        response = JsonResponse({"detail": str(refusal)}, status=refusal.status)
    elif "text/html" in request.headers.get("Accept", ""):
        response = render(request, "refusal.html", {"refusal": refusal}, status=refusal.status)
    else:
        response = HttpResponse(str(refusal), "text/plain; charset=utf-8", refusal.status)
    for name, value in refusal.headers.items():
        response[name] = value
    return response


def as_openai(refusal: Refusal) -> dict[str, Any]:
    status, field = refusal.status, refusal.field
    kind = "server_error" if status >= 500 else OPENAI_TYPES.get(status, "invalid_request_error")
    code = "invalid_api_key" if status == 401 else "model_not_found" if field == "model" else None
    if "maximum context length" in str(refusal):
        code = "context_length_exceeded"
    return {"message": str(refusal), "type": kind, "param": field, "code": code}


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return respond(request, Refusal("This page is out of date. Reload it, with cookies on.", 403))


def server_error(request: HttpRequest) -> HttpResponse:
    """Also for an outage that strikes in a middleware, where no view is there to refuse."""
    error = sys.exception()
    refusal = as_refusal(error) if isinstance(error, Exception) else None
    return respond(request, refusal or Refusal("Something went wrong on the server.", 500))


class RefusalMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        return respond(request, refusal) if refusal else None
