from collections.abc import AsyncIterator
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET, require_POST

from accounts.text import checked
from chat import replies
from chat.inspection import inspector
from chat.inspection import removal as removals
from chat.inspection.explanation import Explanation
from chat.inspection.inspector import Subject
from chat.live import streams
from chat.models import Conversation
from chat.rendering import moments
from chat.transcript import Transcript
from chat.views import access, thread

MAX_DRAFT_IN_URL = 1_500  # Characters.


@require_POST
def token(request: HttpRequest, pk: UUID) -> HttpResponse:
    conversation = access.readable(request, pk)
    _, subject = _locate(request, conversation)
    inspection = inspector.inspect(subject, access.engine_owner(request, conversation))
    window = moments.of_window(subject.settings.window, subject.position)
    context = {"subject": subject, "why": Explanation(subject, inspection), "window": window}
    return render(request, "chat/inspector.html", thread.base(conversation) | context)


@require_POST
def removal(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The empty table, which connects to the stream that fills it."""
    conversation = access.readable(request, pk)
    transcript, subject = _locate(request, conversation)
    query = request.POST.copy()
    # The draft has to travel in the stream's address, and matters only up to this token.
    typed = transcript.vocabulary.decode(subject.entry.part.body[: max(0, subject.index + 1)])
    draft = "" if subject.entry.message else typed.removeprefix(transcript.template.gap)
    query["text"] = checked(draft, MAX_DRAFT_IN_URL)
    passages = removals.passages(transcript, subject, sentences=query.get("unit") == "sentence")
    context = {"query": query.urlencode(), "count": len(passages), "rival": query.get("rival")}
    return render(request, "chat/removal.html", thread.base(conversation) | context)


@require_GET
def removal_stream(request: HttpRequest, pk: UUID) -> StreamingHttpResponse:
    conversation = access.readable(request, pk)
    transcript, subject = _locate(request, conversation)
    passages = removals.passages(
        transcript, subject, sentences=request.GET.get("unit") == "sentence"
    )
    rival, owner = access.number(request, "rival"), access.engine_owner(request, conversation)
    if (rival or 0) >= len(transcript.vocabulary):
        raise Http404

    async def events() -> AsyncIterator[str]:
        yield streams.event("snapshot", "")
        async for effect in removals.effects(subject, passages, rival, owner):
            row = render_to_string("chat/removal_row.html", {"effect": effect})
            yield streams.event("effect", row.replace("\r", ""))
        yield streams.event("done", "Finished.")

    return streams.response(events())


def _locate(request: HttpRequest, conversation: Conversation) -> tuple[Transcript, Subject]:
    """The token at a position of the transcript that the page shows, draft and all."""
    settings, position = (
        access.settings_in(request, conversation),
        access.number(request, "position") or 0,
    )
    transcript = Transcript.of(conversation, settings.model, access.number(request, "shown"))
    if (live := transcript.last) and live.is_active and position >= len(transcript.ids):
        replies.await_saved(live, position - transcript.entries[-1].body_start)
        transcript = Transcript.of(conversation, settings.model, live.pk)
    transcript.add_draft(access.draft(request))
    return transcript, inspector.subject_at(transcript, position, settings)
