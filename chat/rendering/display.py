"""Transcript entries, made ready for the templates."""

from collections import defaultdict
from dataclasses import dataclass

from django.utils.safestring import SafeString

from chat.models import Message, Role, Status, Token
from chat.recall.notes import Recall
from chat.rendering.formats import FIGURES, Figures, chips
from chat.transcript import Entry
from model_service.tokens import Vocabulary

ENDINGS = {
    "eos": "The model ended its text",
    "length": "Reached max new tokens",
    "marker": "The model began another turn",
    "given": "Written by the experiment",
    Status.PAUSED: "Paused",
    Status.STOPPED: "Stopped",
    Status.INTERRUPTED: "Interrupted: the server stopped while writing",
    Status.FAILED: "Failed: the model could not write this reply",
}


@dataclass
class Footer:
    message: Message
    siblings: list[Message]

    def __post_init__(self) -> None:
        message, ids = self.message, [sibling.pk for sibling in self.siblings]
        self.id, self.is_reply = str(message.pk), message.role == Role.ASSISTANT
        self.status, self.is_live = str(message.status), message.is_active
        self.can_continue = message.can_continue
        self.recall = Recall(**message.recall) if message.recall else None
        self.summary = ENDINGS.get(message.ending or message.status, "")
        if self.is_reply and not message.is_active:
            count = len(message.token_ids)
            self.summary += (
                f" · {count} token{'s' * (count != 1)} · {message.model} · seed {message.seed}"
            )
        place = ids.index(message.pk)
        self.place = f"{place + 1} / {len(ids)}" if len(ids) > 1 else ""
        self.previous, self.next = ids[place - 1], ids[(place + 1) % len(ids)]


@dataclass
class Shown:
    role: str
    label: SafeString
    body: SafeString
    footer: Footer | None


def show(vocabulary: Vocabulary, entries: list[Entry]) -> list[Shown]:
    figures = defaultdict[int, list[Figures]](list)
    recorded = [entry.message.pk for entry in entries if entry.message and entry.is_recorded]
    if recorded:
        tokens = Token.objects.filter(message__in=recorded).order_by("message_id", "index")
        for row in tokens.values_list("message", *FIGURES):
            figures[row[0]].append(row[1:])
    labels = {ids: chips(vocabulary, ids) for ids in {tuple(e.part.label) for e in entries}}
    return [
        Shown(
            role=entry.part.role,
            label=labels[tuple(entry.part.label)],
            body=chips(
                vocabulary, entry.part.body, figures[entry.message.pk] if entry.message else ()
            ),
            footer=Footer(entry.message, entry.siblings) if entry.message else None,
        )
        for entry in entries
    ]
