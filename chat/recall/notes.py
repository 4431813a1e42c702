"""What memory adds before a user's turn: a `Notes:` message, and a record of how it was found."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from accounts.models import User
from accounts.text import short_text
from chat import conversations
from chat.models import Conversation, Recollection, Role
from chat.recall import remembering
from chat.recall.quoting import Page
from chat.transcript import Transcript
from memory import documents, recall
from memory.recall import Found, Scope
from memory.search.ranking import focus_of

MAX_LISTED = 8
MARGIN = 5.0  # In log-odds. A passage that is far behind the best only distracts a small model.
SURE = 2.0


class Candidate(BaseModel):
    """A runner-up keeps no text, so that it is gone once its document is."""

    model_config = ConfigDict(allow_inf_nan=False)

    passage: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    quote: Annotated[str, short_text(500)] = ""
    source: Annotated[str, short_text(200)] = ""
    meaning: float
    wording: float
    relevance: float | None


class Recall(BaseModel):
    candidates: Annotated[list[Candidate], Field(max_length=MAX_LISTED)] = []
    is_complete: bool = True  # False if some sources had not been read yet.

    @property
    def quoted(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.quote]

    def for_others(self) -> "Recall":
        """What leaves with a share or an export: only what the model read."""
        return Recall(candidates=[c.model_copy(update={"passage": None}) for c in self.quoted])


def find(conversation: Conversation, parent_id: int | None, text: str) -> tuple[str, Recall | None]:
    """The text of the notes, which may be empty, and the record unless memory is off."""
    if not conversation.memory or conversation.owner_id is None:
        return "", None
    settings = conversations.settings_of(conversation)
    transcript = Transcript.of(conversation, settings.model, parent_id)
    template, room = transcript.template, settings.max_context_tokens // 3
    # The window as it may be once the notes, the message and the cue are in it.
    added = room + len(template.part(Role.USER, text).ids + template.labels[Role.ASSISTANT])
    start = settings.window.start(len(transcript.ids) + added)
    outside = [e.message.pk for e in transcript.entries if e.message and e.body_start < start]

    scopes, is_complete = _scopes(conversation, conversation.owner, outside)
    found = recall.search(text, scopes) if scopes else []
    notes, candidates = _choose(found, Page(template, room, focus_of(text)))
    return notes, Recall(candidates=candidates, is_complete=is_complete)


def _scopes(
    conversation: Conversation, owner: User, outside: list[int]
) -> tuple[list[Scope], bool]:
    sources = conversation.memory
    chosen = documents.collections_of(owner).filter(
        is_chat=False, pk__in=[source for source in sources if isinstance(source, int)]
    )
    scopes, is_complete = [*map(Scope, chosen)], documents.are_read(chosen)
    turns, others = outside if "turns" in sources else [], "conversations" in sources
    if turns or others:
        everything = conversations.owned_by(owner)
        wanted = everything if others else everything.filter(pk=conversation.pk)
        is_complete &= remembering.catch_up(owner, wanted)
        own = Recollection.objects.filter(conversation=conversation.pk).values_list("pk", flat=True)
        scopes.append(Scope(remembering.collection_of(owner.pk), own.first(), turns, others))
    return scopes, is_complete


def _choose(found: list[Found], page: Page) -> tuple[str, list[Candidate]]:
    best = max((one.relevance for one in found), default=0)
    close = [one for one in found if one.is_relevant and one.relevance >= best - MARGIN]
    close.sort(key=lambda one: -one.relevance)
    # If the best is something said, and later messages answer too, the last may be a correction.
    if close and close[0].passage.origin:
        close.sort(key=lambda one: -one.passage.origin * (one.relevance >= min(best, SURE)))
    text, placed = page.lay_out([one.passage for one in close]) if close else ("", {})
    quotes = {close[place].hit.id: quote for place, quote in placed.items()}
    listed = [close[place] for place in placed] + [one for one in found if one.hit.id not in quotes]
    return text, [
        Candidate(
            passage=one.hit.id,
            quote=quotes.get(one.hit.id, ""),
            source=one.passage.document.name if one.hit.id in quotes else "",
            meaning=one.hit.meaning,
            wording=one.hit.wording,
            relevance=one.hit.relevance,
        )
        for one in listed[:MAX_LISTED]
    ]
