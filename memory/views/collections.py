import re
from typing import Any

from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count, Q, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from accounts import guests, limits
from accounts.refusals import Refusal
from accounts.text import checked
from memory import documents, indexes, jobs, learning, readers, recall
from memory.models import Collection
from memory.views import access

PAGE_SIZE = 100


@require_GET
def home(request: HttpRequest) -> HttpResponse:
    found = documents.collections_of(guests.visitor(request))
    sizes = found.annotate(
        count=Count("documents", filter=Q(documents__error="")),
        size=Sum("documents__size", default=0),
    )
    return render(request, "memory/home.html", {"collections": sizes.order_by("-is_chat", "name")})


@require_POST
@transaction.atomic
def create(request: HttpRequest) -> HttpResponse:
    name = checked(request.POST.get("name", ""), 80)
    created = documents.create_collection(guests.owner(request), name)
    return HttpResponseClientRedirect(created.get_absolute_url())


@require_GET
def collection(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.collection(request, pk)
    context = {"limits": limits.of(found.owner), "suffixes": ",".join(readers.READERS)}
    page = (
        "memory/documents.html" if request.headers.get("HX-Request") else "memory/collection.html"
    )
    return render(request, page, context | _listing(request, found))


def _listing(request: HttpRequest, collection: Collection) -> dict[str, Any]:
    newest = collection.documents.defer("upload").order_by("-id")
    page = Paginator(newest, PAGE_SIZE).get_page(request.GET.get("page"))
    jobs.wake(collection.owner_id)
    return {
        "collection": collection,
        "page": page,
        "size": indexes.size_of(collection),
        "least": learning.MIN_PASSAGES,
        "is_busy": any(document.is_unfinished for document in page)
        or jobs.is_queued(learning.learn, collection.pk),
    }


@require_POST
def add(request: HttpRequest, pk: int) -> HttpResponse:
    """Each file stands alone: one that is refused does not stop the others."""
    target, refused = access.collection(request, pk), []
    if target.is_chat:
        raise Http404
    for file in request.FILES.getlist("files"):
        try:
            documents.add(target, checked(file.name or ""), file.read())
        except Refusal as refusal:
            refused.append(f"{file.name} was not added. {refusal}")
    if not request.FILES:
        text = checked(request.POST.get("text", ""))
        if not text.strip():
            raise Refusal("Choose a file, or paste some text.")
        title = " ".join(re.findall(r"\w+", text[:500])[:5])[:60]
        documents.add(target, f"{title or 'Pasted'}.txt", text.encode("utf-8-sig"))
    response = render(request, "memory/documents.html", _listing(request, target))
    return (
        trigger_client_event(response, "refused", {"text": " ".join(refused)})
        if refused
        else response
    )


@require_GET
def search(request: HttpRequest, pk: int) -> HttpResponse:
    scope, text = recall.Scope(access.collection(request, pk)), checked(request.GET.get("q", ""))
    found = recall.search(text, [scope])[:10] if text.strip() else None
    return render(request, "memory/found.html", {"found": found})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    target = access.collection(request, pk)
    if target.is_chat:
        raise Http404
    documents.delete(target)
    return HttpResponseClientRedirect("/memory/")


@require_GET
def document(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.document(request, pk)
    passages = found.passages.defer("vector", "terms").order_by("position")
    page = Paginator(passages, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "memory/document.html", {"document": found, "page": page})


@require_POST
def delete_document(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.document(request, pk)
    holder = found.collection
    if holder.is_chat:
        raise Http404
    documents.delete(found)
    return render(request, "memory/documents.html", _listing(request, holder))


@require_GET
def passage(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.passage(request, pk)
    page = found.position // PAGE_SIZE + 1
    return redirect(f"{found.document.get_absolute_url()}?page={page}#p{found.position}")
