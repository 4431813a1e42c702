"""The buttons that change a conversation. Each answers with the changed transcript."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import trigger_client_event

from accounts import guests
from accounts.refusals import Refusal
from accounts.text import checked
from chat import conversations, replies
from chat.models import Conversation, Message, Role, Status
from chat.replies import Manner
from chat.views import access, thread
from model_service.apps import library

MAX_FORCED = 2_000  # Characters.


@require_POST
def send(request: HttpRequest, pk: UUID, steps: int | None = None) -> HttpResponse:
    conversation = access.own_or_new(request, pk)
    access.configure(request, conversation)
    question = replies.prepare(conversation, access.draft(request))
    with transaction.atomic():
        if not conversation.is_saved:
            conversation.owner = guests.owner(request)
            conversation.save(force_insert=True)
        replies.send(conversation, question, _manner(request, steps))
    return trigger_client_event(thread.update(request, conversation), "sent")


@require_POST
def step(request: HttpRequest, pk: UUID) -> HttpResponse:
    """One more token: of an open reply, else of the answer to the draft, else of the last."""
    conversation = access.own_or_new(request, pk)
    reply = conversation.leaf
    is_open = reply and (reply.is_active or reply.status == Status.PAUSED)
    if not reply or (request.POST.get("text", "").strip() and not is_open):
        return send(request, pk, steps=1)
    access.configure(request, conversation)
    if "token" in request.POST and conversation.settings["model"] != reply.model:
        raise Refusal(
            f"{reply.model} is writing this reply. Choose that model to pick its tokens.", 409
        )
    replies.halt(conversation, Status.PAUSED)
    replies.resume(conversation, reply, _manner(request, 1, _forced(request, reply)))
    return thread.update(request, conversation)


@require_POST
def stop(request: HttpRequest, pk: UUID, status: Status = Status.STOPPED) -> HttpResponse:
    conversation = access.own(request, pk)
    replies.halt(conversation, status)
    return thread.update(request, conversation)


def pause(request: HttpRequest, pk: UUID) -> HttpResponse:
    return stop(request, pk, Status.PAUSED)


@require_POST
def refresh(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The whole transcript: for another model, or after another tab has changed it."""
    conversation = access.own_or_new(request, pk)
    settings = access.settings_in(request, conversation)
    if conversation.is_saved and settings.model != conversations.settings_of(conversation).model:
        replies.halt(conversation, Status.PAUSED)
    access.configure(request, conversation)
    return thread.update(request, conversation, whole=True)


@require_POST
def regenerate(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation, reply = _target(request, pk, message_id, Role.ASSISTANT)
    replies.regenerate(conversation, reply, _manner(request))
    return thread.update(request, conversation)


@require_POST
def resume(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation, reply = _target(request, pk, message_id, Role.ASSISTANT)
    replies.resume(conversation, reply, _manner(request))
    return thread.update(request, conversation)


@require_POST
def fork(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation, reply = _target(request, pk, message_id, Role.ASSISTANT)
    index, forced = access.number(request, "index") or 0, _forced(request, reply)
    if not forced:
        raise Refusal("Pick a token, or type one.")
    replies.fork(conversation, reply, index, _manner(request, forced=forced))
    return thread.update(request, conversation)


@require_GET
def editor(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation = access.own(request, pk)
    message = access.message_in(conversation, message_id, Role.USER)
    return render(request, "chat/editor.html", thread.base(conversation) | {"message": message})


@require_POST
def edit(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation, message = _target(request, pk, message_id, Role.USER)
    replies.edit(conversation, message, checked(request.POST.get("edited", "")), _manner(request))
    return thread.update(request, conversation)


@require_POST
def switch(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation = access.own(request, pk)
    replies.switch(conversation, access.message_in(conversation, message_id))
    return thread.update(request, conversation)


def _target(
    request: HttpRequest, pk: UUID, message_id: int, role: Role
) -> tuple[Conversation, Message]:
    conversation = access.own(request, pk)
    message = access.message_in(conversation, message_id, role)
    access.configure(request, conversation)
    return conversation, message


def _manner(request: HttpRequest, steps: int | None = None, forced: Sequence[int] = ()) -> Manner:
    return Manner(steps, "perplexity" in access.panels_in(request), forced)


def _forced(request: HttpRequest, reply: Message) -> list[int]:
    vocabulary = library().template(conversations.model_named(reply.model)).vocabulary
    token = access.number(request, "token")
    if token is None:
        typed = checked(request.POST.get("forced", ""), MAX_FORCED)
        return vocabulary.encode(typed.replace("␣", " ").replace("↵", "\n"))
    if token >= len(vocabulary):
        raise Refusal(f"{reply.model} has no token {token}.")
    return [token]
