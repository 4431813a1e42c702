from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import trigger_client_event

from chat import branches, conversations
from chat.live.threads import in_thread
from chat.models import Conversation, Message, Role
from chat.rendering import display
from chat.transcript import Transcript, Tree
from chat.views import access, thread
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL


@require_POST
async def draw(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    """Async, so that closing the dialog cancels the work."""

    def find() -> tuple[Conversation, Message]:
        conversation = access.own(request, pk)
        access.configure(request, conversation)
        return conversation, access.message_in(conversation, message_id, Role.ASSISTANT)

    conversation, reply = await in_thread(find)()
    drawn = await branches.draw(conversation, reply)
    response: HttpResponse = await in_thread(_tree)(request, conversation, drawn)
    return trigger_client_event(response, "stale")


@require_GET
def tree(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    conversation = access.own(request, pk)
    reply = access.message_in(conversation, message_id, Role.ASSISTANT)
    siblings = conversation.messages.filter(parent=reply.parent_id, tokenizer=reply.tokenizer)
    return _tree(request, conversation, list(siblings.order_by("-id")[:64])[::-1])


def _tree(request: HttpRequest, conversation: Conversation, replies: list[Message]) -> HttpResponse:
    vocabulary = library().template(conversations.model_named(replies[0].model)).vocabulary
    context = {"limbs": branches.tree(vocabulary, replies), "count": len(replies)}
    return render(request, "chat/tree.html", thread.base(conversation) | context)


@require_GET
def compare(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    """Two sibling messages, each followed to the end of its branch."""
    conversation = access.own(request, pk)
    left, tree = access.message_in(conversation, message_id), Tree(conversation)
    siblings = tree.children[left.parent_id]
    right = next((m for m in siblings if m.pk == access.number(request, "with")), None)
    pair = [tree.messages[left.pk], right or siblings[siblings.index(left) - 1]]

    runs, shown = [], []
    for leaf in map(tree.newest_leaf, pair):  # Each as the model that wrote it read it.
        is_offered = leaf.model in library().shelves
        template = library().template(leaf.model if is_offered else DEFAULT_MODEL)
        depth = len(template.opening) + len(tree.branch(left.parent_id))
        runs.append(Transcript(template, tree, leaf.pk).entries[depth:])
        shown.append(display.show(template.vocabulary, runs[-1]))
    replies = [
        next((e.message for e in run if e.message and e.part.role == Role.ASSISTANT), left)
        for run in runs
    ]
    differences = branches.differing_settings(*replies)
    context = {
        "sides": list(zip(pair, shown, differences, strict=True)),
        "siblings": siblings,
        "shared": branches.first_difference(*runs),
        "differences": any(differences),
    }
    return render(request, "chat/compare.html", thread.base(conversation) | context)
