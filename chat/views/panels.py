"""What the sliders, the draft and the replay bar ask for. None of it changes a message."""

from concurrent.futures import CancelledError
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import trigger_client_event

from chat import conversations, maps
from chat.inspection import inspector
from chat.live import node
from chat.models import Role
from chat.rendering import moments
from chat.transcript import Transcript
from chat.views import access, thread
from model_service import metrics
from model_service import token_map as embeddings
from model_service.apps import library
from model_service.settings import Settings


@require_POST
def configure(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Save the settings, and say where they put the window over the page's tokens."""
    conversation = access.own_or_new(request, pk)
    settings = access.configure(request, conversation)
    window = moments.of_window(settings.window, access.number(request, "tokens") or 0)
    response = trigger_client_event(HttpResponse(status=204), "windowMoved", window)
    return trigger_client_event(
        response, "settingsSaved", {"settings": thread.controls(conversation)}
    )


@require_POST
def preview(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The draft as tokens, and whatever the open panels show of it."""
    conversation = access.readable(request, pk)
    settings, panels = access.settings_in(request, conversation), access.panels_in(request)
    if access.number(request, "shown") != conversation.leaf_id:
        return trigger_client_event(HttpResponse(status=204), "stale")
    transcript = Transcript.of(conversation, settings.model, conversation.leaf_id)
    if transcript.last and transcript.last.is_active:
        node.tell(transcript.last.pk, "watch", perplexity="perplexity" in panels)
        return trigger_client_event(HttpResponse(status=204), "live")
    context = thread.tail(transcript, settings, access.draft(request))
    try:
        owner = access.engine_owner(request, conversation)
        context["moment"] |= _measure(transcript, settings, panels, owner, str(pk))
    except CancelledError:
        return HttpResponse(status=204)
    return render(request, "chat/tail.html", context)


def _measure(
    transcript: Transcript, settings: Settings, panels: list[str], owner: str, slot: str
) -> moments.Moment:
    ranked = "top-k" in panels or "map" in panels
    scored = "perplexity" in panels or "shades" in panels
    model = library().shelves[settings.model].model
    if not model or not (ranked or scored):
        return {}
    window = settings.window
    job = metrics.preview(window.cut(transcript.ids), settings, candidates=ranked, scored=scored)
    result = model.answer(owner, job, slot)
    moment: moments.Moment = {"top": moments.top_k(model.vocabulary, result.candidates)}
    if result.scores:
        start = window.start(len(transcript.ids))
        moment["perplexities"] = moments.perplexities(window, start, result.scores)
        moment["shades"] = moments.shades(result.scores) if "shades" in panels else None
    return moment


@require_GET
def replay(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    """The moment before each token of a reply."""
    reply = access.message_in(access.readable(request, pk), message_id, Role.ASSISTANT)
    vocabulary = library().template(conversations.model_named(reply.model)).vocabulary
    return JsonResponse({"moments": [moments.of_token(vocabulary, t) for t in reply.tokens.all()]})


@require_GET
def past_perplexity(request: HttpRequest, pk: UUID) -> HttpResponse:
    """For a replay: the perplexities up to a token, since its window last moved."""
    conversation = access.readable(request, pk)
    reply = access.message_in(conversation, access.number(request, "message") or 0, Role.ASSISTANT)
    subject = inspector.subject_of(reply, access.number(request, "index") or 0)
    owner = access.engine_owner(request, conversation)
    scores = subject.model.answer(owner, metrics.score(subject.context))
    found = moments.perplexities(subject.settings.window, subject.start, scores)
    return JsonResponse({"start": subject.start, "perplexities": found})


@require_GET
@cache_control(max_age=3600)
def token_map(request: HttpRequest) -> HttpResponse:
    content = maps.gzipped_json(access.model_in(request))
    return HttpResponse(content, "application/json", headers={"Content-Encoding": "gzip"})


@require_GET
def neighbours(request: HttpRequest) -> HttpResponse:
    model, token = library().model(access.model_in(request)), access.number(request, "token")
    if token is None or token >= len(model.vocabulary):
        raise Http404
    table = model.network.embeddings
    return JsonResponse(
        {"neighbours": embeddings.neighbours(table, token), "width": table.shape[1]}
    )
