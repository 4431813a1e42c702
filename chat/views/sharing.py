"""Conversations going out and coming in: links, copies, exports and imports."""

from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from accounts import guests, limits
from accounts.refusals import Refusal
from chat import conversations
from chat.models import Conversation
from chat.transcript import Transcript
from chat.transfer import archive, exports
from chat.views import access, thread


@require_GET
def links(request: HttpRequest, pk: UUID) -> HttpResponse:
    return _links(request, access.own(request, pk))


@require_POST
def share(request: HttpRequest, pk: UUID) -> HttpResponse:
    conversation = access.own(request, pk)
    archive.share(conversation, access.number(request, "position"))
    return _links(request, conversation)


@require_POST
def revoke(request: HttpRequest, pk: UUID, share_id: UUID) -> HttpResponse:
    conversation = access.own(request, pk)
    get_object_or_404(conversation.shares, pk=share_id).delete()
    return _links(request, conversation)


def _links(request: HttpRequest, conversation: Conversation) -> HttpResponse:
    position = access.number(request, "position")
    found = []
    for copy in conversation.shares.all():
        query = "" if copy.opens_at is None else f"?token={copy.opens_at}"
        found.append((copy, request.build_absolute_uri(reverse("shared", args=[copy.pk])) + query))
    context = thread.base(conversation) | {"links": found, "position": position}
    return render(request, "chat/shares.html", context)


@require_POST
def copy(request: HttpRequest, pk: UUID) -> HttpResponse:
    shared = get_object_or_404(access.shares(), pk=pk)
    if not request.user.is_authenticated:
        return redirect_to_login(reverse("shared", args=[pk]))
    return redirect(archive.unpack(archive.pack(shared), guests.owner(request)))


@require_GET
def export(request: HttpRequest, pk: UUID, kind: str) -> HttpResponse:
    conversation = access.own(request, pk)

    def transcript() -> Transcript:
        return Transcript.of(
            conversation, conversations.settings_of(conversation).model, conversation.leaf_id
        )

    match kind:
        case "json":
            response = HttpResponse(
                archive.pack(conversation).model_dump_json(), "application/json"
            )
        case "md":
            response = HttpResponse(
                exports.markdown(conversation, transcript()), "text/markdown; charset=utf-8"
            )
        case "csv":
            response = HttpResponse(exports.tokens_csv(transcript()), "text/csv; charset=utf-8")
        case _:
            raise Http404
    name = f"{slugify(conversation.title) or 'conversation'}.{kind}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response


@require_POST
def upload(request: HttpRequest) -> HttpResponse:
    limit = limits.of(guests.visitor(request)).upload_mb
    file = request.FILES.get("file")
    if not file or not file.size:
        raise Refusal("That file is empty. Choose a JSON export.")
    if file.size > limit * limits.MB:
        raise Refusal(f"An export can be {limit} MB at most.", 413)
    parsed = archive.parse(file.read())
    return HttpResponseClientRedirect(
        archive.unpack(parsed, guests.owner(request)).get_absolute_url()
    )
