"""Finding, creating and configuring conversations."""

import re
import textwrap
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from pydantic import Field

from accounts import guests, limits, storage
from accounts.models import User
from accounts.refusals import Refusal
from accounts.traffic import GUEST_KEY
from chat import usage
from chat.live import node
from chat.models import ACTIVE, Conversation, Message, Recollection
from memory import documents
from memory.models import Document
from memory.search import encoders
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL, Settings

Source = Literal["turns", "conversations"] | Annotated[int, Field(ge=1, lt=2**63)]
Sources = Annotated[list[Source], Field(max_length=250)]  # A number is a collection's id.


def owned_by(user: User | None) -> QuerySet[Conversation]:
    conversations = Conversation.objects.filter(original=None)
    return conversations.filter(owner=user) if user else conversations.none()


def messages_of(user: User | None) -> QuerySet[Message]:
    return Message.objects.filter(conversation__in=owned_by(user).order_by())


def search(user: User | None, query: str) -> QuerySet[Conversation]:
    """Those that hold every word of the query, in their title or their messages."""
    found = owned_by(user)
    for word in query.split()[:8]:
        # SQLite's LIKE ignores case only in ASCII, and its regular expressions are slow.
        lookup, value = ("icontains", word) if word.isascii() else ("iregex", re.escape(word))
        said = Message.objects.filter(conversation=OuterRef("pk"), **{f"text__{lookup}": value})
        found = found.filter(Q(**{f"title__{lookup}": value}) | Exists(said))
    return found


def title_for(text: str) -> str:
    line = " ".join(text[:500].split())
    short = textwrap.shorten(line, 60, placeholder="…")
    return short if len(short) > 1 else line[:60]


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """Settings from outside: clamped, and with a model that the site offers."""
    settings = Settings.model_validate(values)
    return settings.but(model=model_named(settings.model))


def model_named(name: str, status: int = 400) -> str:
    if shelf := library().find(name):
        return shelf.name
    offered = ", ".join(library().shelves)
    raise Refusal(
        f"There is no model {name!a} here. Choose from: {offered}.", status, field="model"
    )


def settings_of(conversation: Conversation) -> Settings:
    """If the site no longer offers the conversation's model, the default reads it instead."""
    settings = Settings(**conversation.settings)
    return settings if settings.model in library().shelves else settings.but(model=DEFAULT_MODEL)


def create(owner: User, settings: Settings, **fields: str) -> Conversation:
    storage.claim(owner, usage.CONVERSATION)
    return Conversation.objects.create(owner=owner, settings=settings.model_dump(), **fields)


def configure(conversation: Conversation, settings: Settings) -> None:
    """Save the settings, and pass them to a reply that is being written."""
    if conversation.settings == settings.model_dump():
        return
    conversation.settings = settings.model_dump()
    if conversation.is_saved:
        conversation.save(update_fields=["settings"])
        for pk in conversation.messages.filter(status__in=ACTIVE).values_list("pk", flat=True):
            node.tell(pk, "settings", settings=conversation.settings)


def choose_memory(conversation: Conversation, sources: Sources) -> None:
    if sources:
        encoders.prepare()
    if conversation.memory != sources:
        conversation.memory = sources
        if conversation.is_saved:
            conversation.save(update_fields=["memory"])


def delete(conversation: Conversation) -> None:
    for recollection in Recollection.objects.filter(conversation=conversation):
        documents.delete(recollection)
    conversation.delete()


def rename(conversation: Conversation, title: str) -> None:
    if not title.strip():
        raise Refusal("A title cannot be blank.")
    conversation.title = " ".join(title.split())
    conversation.save(update_fields=["title"])
    Document.objects.filter(recollection__conversation=conversation).update(name=conversation.title)


@transaction.atomic
def adopt_guest(request: HttpRequest, user: User, **_: Any) -> None:
    """On signing up or in, take over what this browser wrote as a guest."""
    guest = guests.guest_of(request)
    if guest and guest.is_active:
        if storage.measure(user) > limits.of(user).stored_mb * limits.MB:
            return  # So a limit can be passed only once. The data stays the guest's.
        Message.objects.filter(conversation__owner=guest).update(remembered=0)  # To be read anew.
        guest.conversations.update(owner=user)
        guest.collections.filter(is_chat=False).update(owner=user)
        storage.add(user.pk, guest.stored)
        guest.delete()
        del request.session[GUEST_KEY]
