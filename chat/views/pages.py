from typing import Any
from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from accounts import guests
from accounts.models import Access
from accounts.text import checked
from chat import conversations, replies
from chat.models import Conversation, Status
from chat.rendering.controls import controls
from chat.transcript import Transcript
from chat.views import access, thread
from memory.documents import collections_of
from model_service.apps import library
from model_service.library import Unavailable

PAGE_SIZE = 40


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    try:
        return _page(request, Conversation(), _listed(request))
    except guests.SignInRequired:
        return redirect_to_login("/")


@require_safe
def conversation(request: HttpRequest, pk: UUID) -> HttpResponse:
    try:
        return _page(request, access.own(request, pk), _listed(request))
    except guests.SignInRequired:
        return redirect_to_login(request.get_full_path())


@require_safe
def shared(request: HttpRequest, pk: UUID) -> HttpResponse:
    response = _page(request, get_object_or_404(access.shares(), pk=pk), {})
    response["X-Robots-Tag"] = "noindex"
    return response


@never_cache
def _page(
    request: HttpRequest, conversation: Conversation, context: dict[str, Any]
) -> HttpResponse:
    settings = conversations.settings_of(conversation)
    context |= thread.base(conversation) | _status(settings.model)
    context |= {"controls": controls(settings), "access": Access.current()}
    if conversation.original_id is None:
        context["collections"] = collections_of(guests.visitor(request)).filter(is_chat=False)
    try:
        transcript = Transcript.of(conversation, settings.model, conversation.leaf_id)
    except Unavailable:
        return render(request, "chat/page.html", context)
    return render(
        request, "chat/page.html", context | thread.context(conversation, transcript, settings)
    )


@require_GET
def listing(request: HttpRequest) -> HttpResponse:
    return render(request, "chat/list.html", _listed(request))


def _listed(request: HttpRequest) -> dict[str, Any]:
    query, offset = checked(request.GET.get("q", ""), 200), access.number(request, "offset") or 0
    found = conversations.search(guests.visitor(request), query).only("title")
    page = list(found[offset : offset + PAGE_SIZE + 1])
    more = offset + PAGE_SIZE if len(page) > PAGE_SIZE else None
    return {"listed": page[:PAGE_SIZE], "query": query, "more": more}


@require_POST
def rename(request: HttpRequest, pk: UUID) -> HttpResponse:
    conversations.rename(access.own(request, pk), checked(request.POST.get("title", ""), 120))
    return trigger_client_event(HttpResponse(status=204), "conversationsChanged")


@require_POST
def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    conversation = access.own(request, pk)
    replies.halt(conversation, Status.STOPPED)
    conversations.delete(conversation)
    return HttpResponseClientRedirect("/")


@require_GET
def model_status(request: HttpRequest) -> HttpResponse:
    return render(request, "chat/status.html", _status(access.model_in(request)))


def _status(name: str) -> dict[str, Any]:
    library().load(name)
    return {"shelf": library().shelves[name]}
