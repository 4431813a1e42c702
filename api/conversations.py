"""Saved conversations, their streams, and the inspector."""

import json
from collections.abc import AsyncIterator
from typing import Any
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router, Schema
from pydantic import Field
from pydantic_core import to_json

from accounts.refusals import Refusal
from accounts.text import Text
from api.base import Caller
from chat import conversations, replies
from chat.inspection import inspector
from chat.live import streams
from chat.models import Conversation, Message, Role, Status, Token
from chat.rendering import moments
from chat.transcript import Tree
from memory.documents import collections_of
from model_service.apps import library
from model_service.settings import Settings
from model_service.tokens import Vocabulary

router = Router(tags=["conversations"])
LOAD_SECONDS = 600


class ConversationIn(Settings):
    memory: conversations.Sources = Field(
        default=[], description="Where to recall from: turns, conversations, or a collection's id."
    )


DEFAULTS = ConversationIn()


class MessageOut(Schema):
    id: int
    role: Role
    text: str
    status: Status
    ending: str = Field(description="Why a reply is done: eos, length, marker or given.")
    model: str
    seed: int | None


class ConversationOut(Schema):
    id: UUID
    title: str
    settings: Settings
    memory: conversations.Sources
    messages: list[MessageOut]


class MessageIn(Schema):
    text: Text


class SentOut(Schema):
    id: int = Field(description="The reply's id.")
    stream_url: str


@router.post("/conversations", response=ConversationOut)
def create(request: Caller, payload: ConversationIn = DEFAULTS) -> dict[str, Any]:
    settings = conversations.parse_settings(payload.model_dump())
    for source in payload.memory:
        if isinstance(source, int):
            get_object_or_404(collections_of(request.auth), pk=source, is_chat=False)
    conversation = conversations.create(request.auth, settings)
    conversations.choose_memory(conversation, payload.memory)
    return _describe(conversation)


@router.get("/conversations/{uuid:conversation_id}", response=ConversationOut)
def read(request: Caller, conversation_id: UUID) -> dict[str, Any]:
    """The current branch, without the primer."""
    return _describe(_own(request, conversation_id))


@router.post("/conversations/{uuid:conversation_id}/messages", response=SentOut)
def send(request: Caller, conversation_id: UUID, payload: MessageIn) -> dict[str, Any]:
    conversation = _own(request, conversation_id)
    library().template(conversations.settings_of(conversation).model, wait=LOAD_SECONDS)
    reply = replies.send(
        conversation, replies.prepare(conversation, payload.text), replies.Manner()
    )
    return {"id": reply.pk, "stream_url": f"/api/messages/{reply.pk}/stream"}


@router.post("/conversations/{uuid:conversation_id}/stop", response=ConversationOut)
def stop(request: Caller, conversation_id: UUID) -> dict[str, Any]:
    conversation = _own(request, conversation_id)
    replies.halt(conversation, Status.STOPPED)
    return _describe(conversation)


@router.get("/messages/{int:message_id}/stream")
def stream(request: Caller, message_id: int) -> StreamingHttpResponse:
    """Server-sent `token` events from the first token or after `Last-Event-ID`, then `done`."""
    reply = get_object_or_404(
        conversations.messages_of(request.auth), pk=message_id, role=Role.ASSISTANT
    )
    last = request.headers.get("Last-Event-ID", "")
    if last and not (last.isascii() and last.isdigit() and len(last) < 10):
        raise Refusal("Last-Event-ID must be the id of a token event.")
    vocabulary = library().template(conversations.model_named(reply.model), LOAD_SECONDS).vocabulary
    return streams.response(_events(reply.pk, int(last) + 1 if last else 0, vocabulary))


@router.get("/messages/{int:message_id}/tokens/{int:index}")
def inspect(request: Caller, message_id: int, index: int) -> HttpResponse:
    """How a token was chosen, the logit lens, and attention as [layer][head][position]."""
    message = get_object_or_404(conversations.messages_of(request.auth), pk=message_id)
    library().load(conversations.model_named(message.model)).result()
    if message.is_active and index >= len(message.token_ids):
        replies.await_saved(message, index)
    subject = inspector.subject_of(message, index)
    found = inspector.inspect(subject, str(request.auth.pk))
    distribution, token, record = found.distribution, subject.token_id, subject.record
    tokens = list(dict.fromkeys([*(c.id for c in distribution.candidates()), token]))
    content = {
        "token_id": token,
        "label": subject.model.vocabulary.label(token),
        "model_prob": distribution.prediction.prob(token),
        "token_prob": record.prob if record else None,
        "rank": distribution.prediction.rank(token),
        "draw": record and record.draw,
        "forced": bool(record and record.draw is None),
        "settings": subject.settings,
        "context_ids": subject.context,
        "stages": {"ids": tokens} | distribution.stages(tokens),
        "lens": [
            vars(layer) | {"top": [{"id": t, "prob": p} for t, p in layer.top]}
            for layer in found.lens
        ],
        "attention": found.attention.astype(float).round(8).tolist(),
    }
    return HttpResponse(to_json(content), "application/json")


def _own(request: Caller, pk: UUID) -> Conversation:
    return get_object_or_404(conversations.owned_by(request.auth), pk=pk)


def _describe(conversation: Conversation) -> dict[str, Any]:
    return {
        "id": conversation.pk,
        "title": conversation.title,
        "settings": conversations.settings_of(conversation),
        "memory": conversation.memory,
        "messages": Tree(conversation).branch(conversation.leaf_id),
    }


async def _events(reply_id: int, start: int, vocabulary: Vocabulary) -> AsyncIterator[str]:
    async for news in streams.follow(reply_id, start):
        if isinstance(news, Message):
            yield streams.event("done", json.dumps({"status": news.status, "ending": news.ending}))
        else:
            events = (streams.event("token", _token(vocabulary, t), t.index) for t in news)
            yield "".join(events) or streams.KEEP_ALIVE


def _token(vocabulary: Vocabulary, token: Token) -> str:
    names = ("token_id", "text", "model_prob", "context_tokens", "window_start")
    content = {name: getattr(token, name) for name in names}
    return json.dumps(
        content | {"token_prob": token.prob, "top_k": moments.top_k(vocabulary, token.top)}
    )
