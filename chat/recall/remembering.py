"""Turns a person's messages into passages. Nothing is read until memory is asked to search it."""

import time
from collections.abc import Callable
from itertools import groupby
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django_tasks import task

from accounts import storage
from accounts.models import User
from chat import conversations
from chat.models import ACTIVE, UNREMEMBERED, Conversation, Message, Recollection, Role
from memory import jobs, learning, passages, usage
from memory.models import Collection, State

WAIT_SECONDS = 8.0  # On Send. What is left then goes to the worker.
AT_ONCE = 200


def collection_of(owner_id: int) -> Collection:
    return Collection.objects.defer("space").get_or_create(
        owner_id=owner_id, is_chat=True, defaults={"name": "Your conversations"}
    )[0]


def catch_up(owner: User, sources: QuerySet[Conversation]) -> bool:
    """Make these conversations searchable. False if some of that is left to the worker."""
    deadline = time.monotonic() + WAIT_SECONDS
    if _read(owner, sources, lambda: time.monotonic() < deadline):
        return True
    if not jobs.is_queued(read_all, owner.pk, ("READY",)):
        read_all.enqueue(owner.pk)
    return False


@task()
def read_all(owner_id: int) -> None:
    owner = User.objects.filter(pk=owner_id).first()
    if owner and not _read(owner, conversations.owned_by(owner), jobs.slice_timer()):
        read_all.enqueue(owner_id)


def _read(owner: User, sources: QuerySet[Conversation], has_time: Callable[[], bool]) -> bool:
    collection, sources = collection_of(owner.pk), sources.order_by()
    unread = Message.objects.filter(UNREMEMBERED, conversation__in=sources)
    unread = unread.exclude(status__in=ACTIVE).exclude(role=Role.NOTES)
    newest_first = unread.order_by("-conversation__updated", "conversation", "id")
    unembedded = Recollection.objects.filter(conversation__in=sources, embedded__lt=F("size"))
    while has_time():
        if document := unembedded.order_by("-conversation__updated").first():
            passages.embed(document, has_time)
        elif messages := list(
            newest_first.only("conversation", "role", "text", "remembered")[:AT_ONCE]
        ):
            for pk, group in groupby(messages, lambda message: message.conversation_id):
                _store(collection, pk, list(group))
        else:
            learning.consider(collection)
            return True
    return False


@transaction.atomic
def _store(collection: Collection, pk: UUID, messages: list[Message]) -> None:
    """A continued reply adds only its new text. If two readers race, one takes each message."""
    conversation, found = Conversation.objects.select_for_update().filter(pk=pk).first(), []
    if conversation is None:
        return
    for message in messages:
        row = Message.objects.filter(pk=message.pk, remembered=message.remembered)
        if row.update(remembered=len(message.text)):
            text, is_guess = message.text[message.remembered :], message.role == Role.ASSISTANT
            found += passages.cut_message(text, message.pk, is_guess=is_guess)
    details = {"name": str(conversation), "link": conversation.get_absolute_url()}
    document, _ = Recollection.objects.get_or_create(
        conversation=conversation,
        defaults={"collection": collection, "state": State.DONE, **details},
    )
    storage.add(collection.owner_id, len(found) * usage.PASSAGE)
    passages.append(document, found)
