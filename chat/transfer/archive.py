"""A conversation as one versioned document: for export, import, sharing and copying."""

import json
from typing import Annotated, Literal, Self

from django.db import transaction
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from accounts import storage
from accounts.models import User
from accounts.refusals import Refusal, invalid
from accounts.text import Text, short_text
from chat import usage
from chat.models import ACTIVE, Conversation, Message, Role, Status, Token
from chat.recall.notes import Recall
from chat.transcript import Tree
from model_service.settings import MAX_CONTEXT, MAX_SEED, Settings

FORMAT, VERSION = "charlesgpt-conversation", 1
AT_ONCE = 40  # Messages.

Count = Annotated[int, Field(ge=0, lt=2**31)]
Probability = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, short_text(200)]


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, from_attributes=True)


class SavedToken(Strict):
    index: Count
    token_id: Count
    text: Annotated[str, short_text(1_000)]
    prob: Probability
    model_logprob: Annotated[float, Field(le=0)]
    entropy: Annotated[float, Field(ge=0, le=100)]
    draw: Probability | None
    window_start: Count
    context_tokens: Annotated[int, Field(ge=1, le=MAX_CONTEXT)]
    perplexity: float | None
    top: Annotated[list[tuple[Count, Probability, Probability]], Field(max_length=10)]
    settings: Settings


class SavedMessage(Strict):
    id: int
    parent_id: int | None
    role: Role
    # A copy of a reply that is being written does not go on by itself.
    status: Annotated[Status, AfterValidator(lambda s: Status.STOPPED if s in ACTIVE else s)]
    text: Text
    token_ids: list[Count]
    tokenizer: Annotated[str, short_text(16)]
    model: Name
    settings: Settings
    created: AwareDatetime
    revision: Annotated[str, short_text(64)]
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] | None
    prompt_ids: Annotated[list[Count], Field(max_length=MAX_CONTEXT)]
    prompt_length: Count
    counted_from: Count
    ending: Literal["", "eos", "length", "marker", "given"]
    first_token_at: AwareDatetime | None
    finished_at: AwareDatetime | None
    recall: Annotated[Recall, AfterValidator(Recall.for_others)] | None = Field(
        None, exclude_if=lambda recall: recall is None
    )
    records: list[SavedToken]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_reply = self.role == Role.ASSISTANT
        if [(t.index, t.token_id) for t in self.records] != [*enumerate(self.token_ids * is_reply)]:
            raise ValueError("Its token records do not match its token ids")
        if is_reply and (
            self.seed is None or len(self.prompt_ids) != min(self.prompt_length, MAX_CONTEXT)
        ):
            raise ValueError("A reply needs its seed and its input")
        spelled = sum(len(record.text) for record in self.records)
        if spelled > len(self.text) or (
            not is_reply and len(self.token_ids) > 4 * len(self.text) + 1
        ):
            raise ValueError("Its tokens are longer than its text")
        if any(
            t.window_start + t.context_tokens != self.prompt_length + t.index for t in self.records
        ):
            raise ValueError("A token's window does not end at that token")
        return self


class Archive(Strict):
    format: str = FORMAT
    version: int = VERSION
    title: Annotated[str, short_text(120)]
    settings: Settings
    leaf_id: int | None
    messages: list[SavedMessage]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        seen: set[int | None] = {None}
        for message in self.messages:
            if message.id in seen or message.parent_id not in seen:
                raise ValueError(f"Message {message.id} is repeated, or comes before its parent")
            seen.add(message.id)
        if self.leaf_id not in seen:
            raise ValueError("leaf_id names no message")
        return self


def pack(conversation: Conversation, *, branch_only: bool = False) -> Archive:
    messages = conversation.messages.prefetch_related("tokens")
    if branch_only:
        messages = messages.filter(
            pk__in=[m.pk for m in Tree(conversation).branch(conversation.leaf_id)]
        )
    saved = [
        # A checkpoint may have added tokens since the message was read.
        SavedMessage(**vars(message), records=list(message.tokens.all())[: len(message.token_ids)])
        for message in messages
    ]
    values = {name: getattr(conversation, name) for name in ("title", "settings", "leaf_id")}
    return Archive(**values, messages=saved)


def parse(data: bytes) -> Archive:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"That file is not JSON: {error}. Choose a JSON export.") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise Refusal("That file is JSON, but not a conversation exported from CharlesGPT.")
    if content.get("version") != VERSION:
        version = json.dumps(content.get("version"))[:20]
        raise Refusal(
            f"That export is version {version}, and this site reads the number {VERSION}."
        )
    try:
        return Archive.model_validate(content)
    except ValidationError as error:
        raise Refusal(f"That export is damaged. {invalid(error.errors())}") from error


def unpack(archive: Archive, owner: User, **fields: object) -> Conversation:
    """In short transactions, since SQLite lets nobody else write during one."""
    saved = archive.messages
    tokens, characters = sum(len(m.records) for m in saved), sum(len(m.text) for m in saved)
    storage.claim(owner, usage.CONVERSATION + usage.size(len(saved), tokens, characters))
    conversation = Conversation.objects.create(
        owner=owner, title=archive.title, settings=archive.settings.model_dump(), **fields
    )
    ids: dict[int | None, int | None] = {None: None}
    try:
        for start in range(0, len(saved), AT_ONCE):
            _add(conversation, saved[start : start + AT_ONCE], ids)
    except Exception:
        conversation.delete()
        raise
    conversation.leaf_id = ids[archive.leaf_id]
    conversation.save()
    return conversation


def _add(
    conversation: Conversation, saved: list[SavedMessage], ids: dict[int | None, int | None]
) -> None:
    """`ids` maps the archive's message ids to the new ones."""
    records = [[Token(**record.model_dump()) for record in one.records] for one in saved]
    with transaction.atomic():
        for one, tokens in zip(saved, records, strict=True):
            values = one.model_dump(exclude={"id", "records"}) | {"parent_id": ids[one.parent_id]}
            message = Message.objects.create(conversation=conversation, **values)
            for token in tokens:
                token.message = message
            Token.objects.bulk_create(tokens)
            ids[one.id] = message.pk


def share(conversation: Conversation, opens_at: int | None) -> Conversation:
    branch = pack(conversation, branch_only=True)
    return unpack(branch, conversation.owner, original=conversation, opens_at=opens_at)
