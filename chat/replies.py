"""Everything that starts, ends or branches a reply. Nothing here overwrites a message."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction

from accounts import limits
from accounts.refusals import Refusal
from accounts.text import check_length
from chat import conversations, usage
from chat.live import checkpoints, leases, node
from chat.live.runner import Runner
from chat.models import ACTIVE, Conversation, Message, Role, Status, Token
from chat.recall import notes
from chat.recall.notes import Recall
from chat.transcript import Transcript, Tree
from model_service.apps import library
from model_service.settings import MAX_CONTEXT, Settings

HALT_SECONDS = 2.0
POLL_SECONDS = 0.015


@dataclass(frozen=True)
class Manner:
    """How to run a reply, beyond its settings."""

    steps: int | None = None  # Pause after this many tokens.
    scored: bool = False  # Somebody is watching the perplexity.
    forced: Sequence[int] = ()  # Tokens to take in place of the first draws.


@dataclass(frozen=True)
class Question:
    text: str
    notes: str
    recall: Recall | None


def prepare(conversation: Conversation, text: str, replacing: Message | None = None) -> Question:
    """Check a message and recall its notes. That takes a while, so call it in no transaction."""
    if not text.strip():
        raise Refusal("Type a message first.", field="text")
    owner = conversation.owner if conversation.owner_id else None
    check_length(text, limits.of(owner).message_chars)
    parent_id = _place_of(replacing) if replacing else conversation.leaf_id
    return Question(text, *notes.find(conversation, parent_id, text))


def send(conversation: Conversation, question: Question, manner: Manner) -> Message:
    with _turn(conversation):
        conversation.title = conversation.title or conversations.title_for(question.text)
        return _ask(conversation, conversation.leaf_id, question, manner)


def edit(conversation: Conversation, message: Message, text: str, manner: Manner) -> Message:
    question = prepare(conversation, text, message)
    halt(conversation, Status.STOPPED)
    with _turn(conversation):
        return _ask(conversation, _place_of(message), question, manner)


def regenerate(conversation: Conversation, reply: Message, manner: Manner) -> Message:
    halt(conversation, Status.STOPPED)
    with _turn(conversation):
        return _start(conversation, blank_reply(conversation, reply.parent_id), manner)


def resume(conversation: Conversation, reply: Message, manner: Manner) -> Message:
    """Add to a reply if it is a leaf, and else to a copy of it."""
    if reply.children.exists():
        return fork(conversation, reply, len(reply.token_ids), manner)
    with _turn(conversation):
        reply.refresh_from_db()
        if not reply.can_continue:
            raise Refusal("The model ended this reply itself. Regenerate it instead.", 409)
        _use_model_of(conversation, reply)
        return _start(conversation, reply, manner)


def fork(conversation: Conversation, reply: Message, index: int, manner: Manner) -> Message:
    """A sibling that keeps the first `index` tokens and the seed, and goes on from there."""
    halt(conversation, Status.STOPPED)
    with _turn(conversation):
        tokens = list(reply.tokens.filter(index__lt=index))
        _use_model_of(conversation, reply)
        branch = blank_reply(conversation, reply.parent_id)
        branch.seed, branch.counted_from = reply.seed, min(reply.counted_from, index)
        branch.token_ids = [token.token_id for token in tokens]
        branch.text = "".join(token.text for token in tokens)
        _start(conversation, branch, manner)
        Token.objects.bulk_create(Token(message=branch, **token.fields()) for token in tokens)
        return branch


def switch(conversation: Conversation, message: Message) -> None:
    """Show the newest branch through this message, as the model that wrote it read it."""
    halt(conversation, Status.PAUSED)
    conversation.leaf = leaf = Tree(conversation).newest_leaf(message)
    if leaf.model in library().shelves:
        _use_model_of(conversation, leaf)
    conversation.save(update_fields=["leaf", "settings"])


def halt(conversation: Conversation, status: Status) -> None:
    """Pause or stop the active reply, and return once it is saved."""
    active = conversation.messages.filter(status__in=ACTIVE)
    leases.interrupt_lapsed(active)
    deadline = time.monotonic() + HALT_SECONDS
    while pk := active.values_list("pk", flat=True).first():
        node.tell(pk, "halt", status=status.value)
        time.sleep(POLL_SECONDS)
        if time.monotonic() > deadline:
            leases.revoke(active, status)
    if status == Status.STOPPED:
        _end_pause(conversation)


def await_saved(reply: Message, index: int) -> None:
    """Have an active reply saved now, for a reader who has seen a token that is not yet stored."""
    node.tell(reply.pk, "save")
    deadline = time.monotonic() + 2 * checkpoints.INTERVAL
    while not reply.tokens.filter(index=index).exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def blank_reply(conversation: Conversation, parent_id: int | None) -> Message:
    """An unsaved reply that knows its whole input."""
    settings = conversations.settings_of(conversation)
    template = library().template(settings.model)
    prompt = (
        Transcript(template, Tree(conversation), parent_id).ids + template.labels[Role.ASSISTANT]
    )
    reply = _message(conversation, parent_id, Role.ASSISTANT, settings)
    reply.revision = library().shelves[settings.model].revision
    reply.seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
    reply.prompt_ids, reply.prompt_length = prompt[-MAX_CONTEXT:], len(prompt)
    return reply


@contextmanager
def _turn(conversation: Conversation) -> Iterator[None]:
    """A transaction in which no reply is being written, and no other can begin."""
    library().template(conversations.settings_of(conversation).model)  # Never wait under the lock.
    with transaction.atomic():
        locked = Conversation.objects.select_for_update()
        conversation.refresh_from_db(fields=["leaf", "title"], from_queryset=locked)
        for reply in conversation.messages.filter(status__in=ACTIVE):
            leases.check(reply)
            if reply.is_active:
                raise Refusal("A reply is still being written. Wait for it, or press Stop.", 409)
        yield


def _place_of(message: Message) -> int | None:
    """The message that a turn follows. Its notes are part of the turn."""
    parent = message.parent
    return parent.parent_id if parent and parent.role == Role.NOTES else message.parent_id


def _ask(
    conversation: Conversation, parent_id: int | None, question: Question, manner: Manner
) -> Message:
    _end_pause(conversation)
    settings, recall = conversations.settings_of(conversation), question.recall
    record = recall.model_dump() if recall else None
    for role, text in ((Role.NOTES, question.notes), (Role.USER, question.text)):
        if text:
            message = _message(conversation, parent_id, role, settings)
            message.text, message.recall = text, record
            message.token_ids = library().template(settings.model).part(role, text).body
            message.save()
            parent_id, record = message.pk, None
    return _start(conversation, blank_reply(conversation, parent_id), manner, len(question.text))


def _message(
    conversation: Conversation, parent_id: int | None, role: Role, settings: Settings
) -> Message:
    return Message(
        conversation=conversation,
        parent_id=parent_id,
        role=role,
        model=settings.model,
        tokenizer=library().template(settings.model).vocabulary.fingerprint,
        settings=settings.model_dump(),
    )


def _start(conversation: Conversation, reply: Message, manner: Manner, typed: int = 0) -> Message:
    """`typed` is the length of a message that is saved with the reply."""
    settings = conversations.settings_of(conversation)
    if len(reply.token_ids) >= reply.counted_from + settings.max_new_tokens:
        reply.counted_from = len(reply.token_ids)
    room = usage.size(3, len(reply.token_ids) + settings.max_new_tokens, typed)
    usage.admit_reply(conversation.owner, room)
    leases.grant(reply)
    reply.save()
    conversation.leaf = reply
    conversation.save()
    steps = manner.steps and max(manner.steps, len(manner.forced))
    runner = Runner(reply, str(conversation.owner_id), settings, **vars(manner) | {"steps": steps})
    transaction.on_commit(lambda: node.spawn(runner.run()))
    return reply


def _use_model_of(conversation: Conversation, reply: Message) -> None:
    conversation.settings = conversation.settings | {
        "model": conversations.model_named(reply.model)
    }


def _end_pause(conversation: Conversation) -> None:
    conversation.messages.filter(status=Status.PAUSED).update(status=Status.STOPPED)
