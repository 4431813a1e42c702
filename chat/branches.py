"""Several replies to one message: drawing them, and showing where they part."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from django.db import transaction
from django.utils.safestring import mark_safe

from accounts import storage
from chat import conversations, replies, usage
from chat.live.checkpoints import Progress
from chat.live.runner import generation_for
from chat.live.threads import in_thread
from chat.models import Conversation, Message, Status, Token
from chat.rendering.formats import chip
from chat.transcript import Entry
from model_service.apps import library
from model_service.generation import Choice
from model_service.settings import MAX_SEED, Settings
from model_service.tokens import Vocabulary, shared_length

SAMPLES = 8


async def draw(conversation: Conversation, reply: Message) -> list[Message]:
    """Write siblings of a reply together and unpaced, with consecutive seeds."""
    settings = conversations.settings_of(conversation)
    model = await asyncio.wrap_future(library().load(settings.model))
    runs = await in_thread(_blanks)(conversation, reply)

    def add(run: Progress, choice: Choice) -> None:
        run.add(Token.record(run.reply, choice))

    async def write(run: Progress) -> None:
        own = settings.but(seconds_per_token=0)
        generation = generation_for(run.reply, model.template, own, partial(add, run))
        future = model.submit(str(conversation.owner_id), generation.run())
        run.end(Status.DONE, await asyncio.wrap_future(future))

    await asyncio.gather(*map(write, runs))
    await in_thread(_save)(runs)
    return [run.reply for run in runs]


def _blanks(conversation: Conversation, reply: Message) -> list[Progress]:
    tokens = SAMPLES * conversations.settings_of(conversation).max_new_tokens
    storage.claim(conversation.owner, usage.size(SAMPLES, tokens))
    first = replies.blank_reply(conversation, reply.parent_id)
    values = {f.attname: getattr(first, f.attname) for f in Message._meta.fields}
    seeds = [(values["seed"] + i) % (MAX_SEED + 1) for i in range(SAMPLES)]
    return [Progress(Message(**values | {"seed": seed})) for seed in seeds]


@transaction.atomic
def _save(runs: list[Progress]) -> None:
    for run in runs:
        run.reply.save()
        Token.objects.bulk_create(
            Token(message=run.reply, **token.fields()) for token in run.tokens
        )


@dataclass
class Limb:
    """A run of tokens that some replies share."""

    chips: str
    first: Token | None  # The token at which it left the others. None if they went on without it.
    count: int
    ends: list[Message]
    limbs: list["Limb"] = field(default_factory=list)


def tree(vocabulary: Vocabulary, drawn: list[Message], start: int = 0) -> list[Limb]:
    """The limbs of replies that agree on their first `start` tokens, the most travelled first."""

    def key(reply: Message) -> list[int]:
        return list(reply.token_ids[start : start + 1])

    limbs = []
    for _, grouped in groupby(sorted(drawn, key=key), key):
        group = list(grouped)
        end = min(shared_length(group[0].token_ids, reply.token_ids) for reply in group)
        tokens = list(group[0].tokens.all()[start:end])
        text = mark_safe("".join(chip(vocabulary, t.token_id, t.text, t.figures) for t in tokens))
        ends = [reply for reply in group if len(reply.token_ids) == end]
        onward = tree(vocabulary, [reply for reply in group if reply not in ends], end)
        limbs.append(Limb(text, tokens[0] if tokens else None, len(group), ends, onward))
    return sorted(limbs, key=lambda limb: -limb.count)


def first_difference(left: list[Entry], right: list[Entry]) -> int | None:
    """How many tokens two runs of messages share before they differ. None if they never do."""
    ids = [[token for entry in side for token in entry.part.ids] for side in (left, right)]
    return None if ids[0] == ids[1] else shared_length(*ids)


def differing_settings(*replies: Message) -> list[list[tuple[str, object]]]:
    """For each reply, the title and value of the settings that they do not all share."""
    sides = [
        Settings(**reply.settings).but(seed=reply.seed, seconds_per_token=0).model_dump()
        for reply in replies
    ]
    fields = Settings.model_fields
    names = [name for name in fields if len({side[name] for side in sides}) > 1]
    return [[(str(fields[name].title), side[name]) for name in names] for side in sides]
