"""Who may see which conversation, and what a request says about it."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, QueryDict
from django.middleware.csrf import get_token
from django.shortcuts import get_object_or_404
from pydantic import TypeAdapter

from accounts import guests, limits
from accounts.models import User
from accounts.refusals import Refusal
from accounts.text import checked
from chat import conversations
from chat.models import Conversation, Message, Role
from model_service.settings import Settings

SOURCES = TypeAdapter(conversations.Sources)


def own(request: HttpRequest, pk: UUID) -> Conversation:
    return get_object_or_404(conversations.owned_by(guests.visitor(request)), pk=pk)


def own_or_new(request: HttpRequest, pk: UUID, *, or_shared: bool = False) -> Conversation:
    """A new page has an id from the start, but is saved only with its first message."""
    conversation = next(iter(Conversation.objects.filter(pk=pk).order_by()), None)
    if conversation and conversation.original_id and or_shared:
        return get_object_or_404(shares(), pk=pk)
    user = guests.visitor(request)
    if conversation is None:
        return Conversation(pk=pk, owner_id=user.pk if user else None)
    if user is None or conversation.owner_id != user.pk or conversation.original_id:
        raise Http404
    return conversation


def readable(request: HttpRequest, pk: UUID) -> Conversation:
    """The visitor's own, or a shared copy, whose id is its secret."""
    return own_or_new(request, pk, or_shared=True)


def shares() -> QuerySet[Conversation]:
    return Conversation.objects.exclude(original=None).filter(owner__is_active=True)


def message_in(conversation: Conversation, message_id: int, role: Role | None = None) -> Message:
    found = Message.objects.filter(conversation=conversation.pk)
    return get_object_or_404(found.filter(role=role) if role else found, pk=message_id)


def engine_owner(request: HttpRequest, conversation: Conversation) -> str:
    """Whose cache and fair share the work belongs to. Readers of a share never use its owner's."""
    if conversation.owner_id and not conversation.original_id:
        return str(conversation.owner_id)
    get_token(request)
    return f"browser {request.META['CSRF_COOKIE']}"


def values(request: HttpRequest) -> QueryDict:
    return request.POST if request.method == "POST" else request.GET


def settings_in(request: HttpRequest, conversation: Conversation) -> Settings:
    """The saved settings, under whatever the page's controls say."""
    saved, given = conversations.settings_of(conversation), values(request)
    changes = {name: given[name] or None for name in Settings.model_fields if name in given}
    return conversations.parse_settings(saved.model_dump() | changes) if changes else saved


def configure(request: HttpRequest, conversation: Conversation) -> Settings:
    """Save what the page's controls say."""
    settings = settings_in(request, conversation)
    conversations.configure(conversation, settings)
    if "memory" in request.POST:
        conversations.choose_memory(
            conversation, SOURCES.validate_python(request.POST["memory"].split())
        )
    return settings


def draft(request: HttpRequest) -> str:
    user = request.user if isinstance(request.user, User) else None
    return checked(values(request).get("text", ""), limits.of(user).message_chars)


def number(request: HttpRequest, name: str) -> int | None:
    value = values(request).get(name, "")
    if value and not (value.isascii() and value.isdigit() and len(value) < 16):
        raise Refusal(f"{name} must be a whole number.")
    return int(value) if value else None


def panels_in(request: HttpRequest) -> list[str]:
    return values(request).get("panels", "").split()


def model_in(request: HttpRequest) -> str:
    return conversations.model_named(request.GET.get("model", ""), 404)
