"""One branch of a conversation, as the tokens that a model reads."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from django.http import Http404

from chat.live import leases
from chat.models import Conversation, Message, Role, Status
from model_service.apps import library
from model_service.template import Part, Template


class Tree:
    """All of a conversation's messages."""

    def __init__(self, conversation: Conversation) -> None:
        bulky = ("prompt_ids", "settings", "created", "first_token_at", "finished_at", "lease")
        found = conversation.messages.defer(*bulky) if conversation.is_saved else []
        self.messages = {message.pk: message for message in found}
        self.children = defaultdict[int | None, list[Message]](list)
        for message in self.messages.values():
            leases.check(message)
            self.children[message.parent_id].append(message)

    def branch(self, leaf_id: int | None) -> list[Message]:
        if leaf_id is not None and leaf_id not in self.messages:
            raise Http404
        path = []
        while leaf_id is not None:
            path.append(self.messages[leaf_id])
            leaf_id = path[-1].parent_id
        return path[::-1]

    def newest_leaf(self, message: Message) -> Message:
        while children := self.children[message.pk]:
            message = children[-1]
        return message


@dataclass
class Entry:
    part: Part
    start: int  # The position of its label in the transcript.
    message: Message | None = None  # None for the opening and the draft.
    is_recorded: bool = False  # Its tokens here are the very ones that the model generated.
    siblings: list[Message] = field(default_factory=list)

    @property
    def body_start(self) -> int:
        return self.start + len(self.part.label)

    @property
    def end(self) -> int:
        return self.body_start + len(self.part.body)


class Transcript:
    def __init__(self, template: Template, tree: Tree, leaf_id: int | None) -> None:
        self.template, self.vocabulary = template, template.vocabulary
        self.entries: list[Entry] = []
        self.ids: list[int] = []
        self.last: Message | None = None
        for part in template.opening:
            self._append(part)
        for message in tree.branch(leaf_id):
            self._append_message(message).siblings = tree.children[message.parent_id]

    @classmethod
    def of(cls, conversation: Conversation, model: str, leaf_id: int | None) -> Self:
        return cls(library().template(model), Tree(conversation), leaf_id)

    def add_draft(self, text: str) -> Entry | None:
        """Add the draft, or the bare cue, unless a reply is unfinished."""
        last = self.last
        if last and (last.is_active or (last.status == Status.PAUSED and not text)):
            return None
        return self._append(self.template.part(Role.USER, text))

    def entry_at(self, position: int) -> Entry:
        for entry in self.entries:
            if entry.start <= position < entry.end:
                return entry
        raise Http404

    def _append_message(self, message: Message) -> Entry:
        ids, role = message.token_ids, message.role
        is_native = message.tokenizer == self.vocabulary.fingerprint
        if is_native and max(ids, default=0) < len(self.vocabulary):
            entry = self._append(Part(role, self.template.labels[role], ids))
            entry.is_recorded = role == Role.ASSISTANT
        else:
            text = message.text.removeprefix(" ") if role == Role.ASSISTANT else message.text
            entry = self._append(self.template.part(role, text))
        entry.message = self.last = message
        return entry

    def _append(self, part: Part) -> Entry:
        self.entries.append(Entry(part, len(self.ids)))
        self.ids += part.ids
        return self.entries[-1]
