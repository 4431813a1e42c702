"""A reply's events, rendered as HTML fragments for htmx."""

from collections.abc import AsyncIterator
from contextlib import suppress
from html import escape
from uuid import UUID

from django.contrib.humanize.templatetags.humanize import ordinal
from django.db import Error
from django.http import HttpRequest, StreamingHttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from chat import conversations
from chat.live import leases, streams
from chat.live.threads import in_thread
from chat.models import Conversation, Message, Role, Token
from chat.rendering import moments
from chat.rendering.display import Footer
from chat.rendering.formats import as_json, chip
from chat.views import access, thread
from model_service.apps import library
from model_service.tokens import Vocabulary


@require_GET
def reply(request: HttpRequest, pk: UUID, message_id: int) -> StreamingHttpResponse:
    conversation = access.own(request, pk)
    message = access.message_in(conversation, message_id, Role.ASSISTANT)
    vocabulary = library().template(conversations.model_named(message.model)).vocabulary
    return streams.response(_events(conversation, message_id, vocabulary))


async def _events(
    conversation: Conversation, reply_id: int, vocabulary: Vocabulary
) -> AsyncIterator[str]:
    """Every connection begins with a snapshot, so a reconnection can neither skip nor repeat."""
    is_first = True
    async for news in streams.follow(reply_id):
        if isinstance(news, Message):
            yield streams.event("done", await in_thread(_footer)(conversation, news))
        elif is_first:
            is_first = False
            yield streams.event("snapshot", "".join(_chip(vocabulary, token) for token in news))
        elif news:
            yield "".join(streams.event("token", _chip(vocabulary, t), t.index) for t in news)
        else:
            yield await in_thread(_heartbeat)(reply_id)


def _heartbeat(reply_id: int) -> str:
    with suppress(Error):  # The stream outlasts a lost database.
        if place := leases.place_in_queue(reply_id):
            return streams.event("queue", f"It is {ordinal(place)} in the queue.")
    return streams.KEEP_ALIVE


def _chip(vocabulary: Vocabulary, token: Token) -> str:
    moment = as_json(moments.of_token(vocabulary, token))
    return chip(
        vocabulary, token.token_id, token.text, token.figures, f' data-moment="{escape(moment)}"'
    )


def _footer(conversation: Conversation, reply: Message) -> str:
    siblings = list(conversation.messages.filter(parent=reply.parent_id).only("conversation"))
    context = thread.base(conversation) | {"footer": Footer(reply, siblings)}
    return render_to_string("chat/footer.html", context)
