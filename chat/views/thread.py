"""Renders the transcript, whole or from the last message that the page already shows."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import replace_url, reswap, retarget, trigger_client_event

from chat import conversations
from chat.models import Conversation
from chat.rendering import display, moments
from chat.transcript import Transcript
from chat.views import access
from model_service.library import Unavailable
from model_service.settings import Settings


def context(
    conversation: Conversation, transcript: Transcript, settings: Settings, first: int = 0
) -> dict[str, Any]:
    shown = display.show(transcript.vocabulary, transcript.entries[first:])
    return base(conversation) | {"shown": shown} | tail(transcript, settings, "")


def base(conversation: Conversation) -> dict[str, Any]:
    url = conversation.get_absolute_url()
    return {"conversation": conversation, "base": url, "read_only": bool(conversation.original_id)}


def controls(conversation: Conversation) -> dict[str, Any]:
    """The values for the settings panel."""
    memory = " ".join(map(str, conversation.memory))
    return conversations.settings_of(conversation).model_dump() | {"memory": memory}


def tail(transcript: Transcript, settings: Settings, draft: str) -> dict[str, Any]:
    entry = transcript.add_draft(draft)
    return {
        "draft": display.show(transcript.vocabulary, [entry])[0] if entry else None,
        "moment": moments.of_window(settings.window, len(transcript.ids)),
    }


def update(
    request: HttpRequest, conversation: Conversation, *, whole: bool = False
) -> HttpResponse:
    """Bring the page up to date after an action."""
    settings = conversations.settings_of(conversation)
    same_model = settings.model == access.values(request).get("model")
    shown = access.number(request, "shown") if same_model and not whole else None
    try:
        transcript = Transcript.of(conversation, settings.model, conversation.leaf_id)
    except Unavailable:
        response = reswap(HttpResponse(), "none")
        return trigger_client_event(response, "settingsAre", controls(conversation))
    first = next(
        (i for i, e in enumerate(transcript.entries) if e.message and e.message.pk == shown), 0
    )
    response = render(
        request, "chat/update.html", context(conversation, transcript, settings, first)
    )
    retarget(response, f"#m{shown}" if first else "#messages")
    reswap(response, "outerHTML" if first else "innerHTML")
    if conversation.is_saved and not first:
        replace_url(response, conversation.get_absolute_url())
        trigger_client_event(response, "conversationsChanged")
    trigger_client_event(response, "threadUpdated", {"isNews": not whole}, after="settle")
    if not first:
        trigger_client_event(response, "settingsAre", controls(conversation))
    return response
