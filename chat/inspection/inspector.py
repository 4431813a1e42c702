"""Why one token is what it is, under the window and settings that were in force for it."""

from dataclasses import dataclass

from django.http import Http404

from accounts.refusals import Refusal
from chat import conversations
from chat.models import Message, Token
from chat.transcript import Entry, Transcript
from model_service import inspection
from model_service.apps import library
from model_service.inspection import Inspection
from model_service.library import Model
from model_service.settings import Settings


@dataclass(frozen=True)
class Subject:
    """A token under inspection."""

    entry: Entry
    position: int  # In the transcript.
    token_id: int
    context: list[int]
    model: Model
    settings: Settings
    record: Token | None  # Only a generated token has one.

    @property
    def start(self) -> int:
        return self.position - len(self.context)

    @property
    def index(self) -> int:
        return self.position - self.entry.body_start


def subject_at(transcript: Transcript, position: int, current: Settings) -> Subject:
    """`current` holds the model that the transcript is laid out for."""
    entry = transcript.entry_at(position)
    message, token_id, index = entry.message, transcript.ids[position], position - entry.body_start
    if message and entry.is_recorded and index >= 0 and message.model in library().shelves:
        record = message.tokens.filter(index=index).first()
        if record and message.prompt_length == entry.body_start:
            model, context = library().model(message.model), message.context_of(record)
            return Subject(entry, position, token_id, context, model, record.sampling, record)
    settings = Settings(**message.settings).but(model=current.model) if message else current
    context = settings.window.cut(transcript.ids[:position])
    return Subject(
        entry, position, token_id, context, library().model(current.model), settings, None
    )


def subject_of(message: Message, index: int) -> Subject:
    """By its place among a message's own tokens."""
    settings = Settings(**message.settings).but(model=conversations.model_named(message.model))
    transcript = Transcript.of(message.conversation, settings.model, message.pk)
    entry = transcript.entries[-1]
    if not 0 <= index < len(entry.part.body):
        raise Http404
    return subject_at(transcript, entry.body_start + index, settings)


def inspect(subject: Subject, owner: str) -> Inspection:
    if not subject.context:
        raise Refusal("This is the first token: nothing comes before it, so nothing predicted it.")
    job = inspection.inspect(subject.context, subject.token_id, subject.settings)
    return subject.model.answer(owner, job)
