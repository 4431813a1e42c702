from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from accounts import guests
from chat.recall import remembering
from chat.recall.notes import Recall
from chat.views import access
from memory.models import Passage
from memory.recall import MIN_RELEVANCE


@require_GET
def recall(request: HttpRequest, pk: UUID, message_id: int) -> HttpResponse:
    """What memory found for a message, with the runners-up that still exist."""
    conversation = access.readable(request, pk)
    stored = access.message_in(conversation, message_id).recall
    if not stored:
        raise Http404
    record = Recall(**stored)
    own = Passage.objects.filter(document__collection__owner=conversation.owner_id)
    passages = own.select_related("document").in_bulk([c.passage for c in record.candidates])
    rows = [
        (c, passages.get(c.passage)) for c in record.candidates if c.quote or c.passage in passages
    ]
    context = {"recall": record, "rows": rows, "threshold": MIN_RELEVANCE}
    return render(request, "chat/recall.html", context)


@require_POST
def read_conversations(request: HttpRequest) -> HttpResponse:
    """For the memory page, where the lab can then work on them."""
    if owner := guests.visitor(request):
        remembering.catch_up(owner, owner.conversations.filter(original=None))
    return HttpResponseClientRefresh()
