from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.models import User
from chat import conversations
from chat.live import leases
from chat.models import Conversation, Message, Status
from chat.rendering import display
from chat.transcript import Transcript
from model_service.apps import library


class OwnerFilter(admin.SimpleListFilter):
    title = parameter_name = "user"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        members = User.objects.filter(is_guest=False).order_by("username")
        return [("*", "Any guest"), *members.values_list("username", "username")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "*":
            return queryset.filter(owner__is_guest=True)
        return queryset.filter(owner__username=self.value()) if self.value() else queryset


class StatusFilter(admin.SimpleListFilter):
    title, parameter_name = "any reply's status", "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Status.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        replies = Message.objects.filter(role="assistant", status=self.value())
        return queryset.filter(pk__in=replies.values("conversation")) if self.value() else queryset


class ReadOnly(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        return super().render_change_form(
            request, context | self.details(context["original"]), *args, **kwargs
        )

    def details(self, obj: Any) -> dict[str, Any]:
        raise NotImplementedError


@admin.register(Conversation)
class ConversationAdmin(ReadOnly):
    list_display = ("__str__", "owner", "last_reply", "updated")
    list_filter = (StatusFilter, "updated", OwnerFilter)
    list_select_related = ("owner", "leaf")
    search_fields = ("title", "owner__username", "messages__text")
    date_hierarchy = "created"
    view_on_site = False  # Only its owner can.
    fields = ("title", "owner", "created", "updated")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        leases.interrupt_lapsed(Message.objects.all())
        return Conversation.objects.filter(original=None)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Name the conversations, and not each of their messages and tokens."""
        return [str(obj) for obj in objs], {"conversations": len(objs)}, set(), []

    def last_reply(self, conversation: Conversation) -> str:
        return conversation.leaf.status if conversation.leaf else ""

    def details(self, obj: Conversation) -> dict[str, Any]:
        transcript = Transcript.of(obj, conversations.settings_of(obj).model, obj.leaf_id)
        return {
            "shown": display.show(transcript.vocabulary, transcript.entries),
            "replies": obj.messages.filter(role="assistant").defer("prompt_ids"),
        }


@admin.register(Message)
class MessageAdmin(ReadOnly):
    list_display = ("__str__", "conversation", "status", "model", "created")
    list_filter = ("status", "role", "model", "created")
    list_select_related = ("conversation",)
    search_fields = ("text", "conversation__owner__username")
    ordering = ("-id",)
    fields = (
        *("conversation", "role", "text", "status", "ending", "model", "revision", "seed"),
        *("settings", "created", "first_token_at", "finished_at"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        return Message.objects.filter(conversation__original=None)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Messages go only with their conversation or their owner."""
        return "chat_message" not in str(request.resolver_match and request.resolver_match.url_name)

    def details(self, obj: Message) -> dict[str, Any]:
        offered = obj.model in library().shelves
        label = library().template(obj.model).vocabulary.label if offered else str
        return {"tokens": [(token, label(token.token_id)) for token in obj.tokens.all()]}
