"""Memory is private: anybody else's id is a 404."""

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from accounts import guests
from memory.documents import collections_of
from memory.models import Collection, Document, Passage, Run


def collection(request: HttpRequest, pk: int) -> Collection:
    return get_object_or_404(collections_of(guests.visitor(request)), pk=pk)


def document(request: HttpRequest, pk: int) -> Document:
    own = collections_of(guests.visitor(request))
    return get_object_or_404(Document.objects.defer("upload"), collection__in=own, pk=pk)


def passage(request: HttpRequest, pk: int) -> Passage:
    own = collections_of(guests.visitor(request))
    return get_object_or_404(Passage, document__collection__in=own, pk=pk)


def run(request: HttpRequest, pk: int) -> Run:
    own = collections_of(guests.visitor(request))
    return get_object_or_404(Run.objects.defer("vectors", "checkpoint"), collection__in=own, pk=pk)
