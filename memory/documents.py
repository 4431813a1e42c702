"""Collections, and the way of a file into one."""

import hashlib
from collections.abc import Callable
from itertools import chain, islice

from django.db import transaction
from django.db.models import F, QuerySet

from accounts import limits, storage
from accounts.limits import MB
from accounts.models import User
from accounts.refusals import Refusal
from memory import indexes, jobs, learning, passages, readers, usage
from memory.models import UNFINISHED, Collection, Document, State

MAX_COLLECTIONS = 200
MAX_PASSAGES = 500_000  # In one collection.
STORED_AT_ONCE = 2_000  # Passages. SQLite lets nobody else write meanwhile.


def collections_of(user: User | None) -> QuerySet[Collection]:
    found = Collection.objects.defer("space")
    return found.filter(owner=user) if user else found.none()


def are_read(collections: QuerySet[Collection]) -> bool:
    return not Document.objects.filter(collection__in=collections, state__in=UNFINISHED).exists()


def create_collection(owner: User, name: str) -> Collection:
    if not name.strip():
        raise Refusal("Give the collection a name.")
    if owner.collections.count() >= MAX_COLLECTIONS:
        raise Refusal(f"You can have {MAX_COLLECTIONS} collections. Delete one first.", 409)
    return Collection.objects.create(owner=owner, name=" ".join(name.split()))


@transaction.atomic
def add(collection: Collection, name: str, data: bytes) -> None:
    jobs.admit(collection.owner)
    create(collection, name, data)
    jobs.wake(collection.owner_id)


def create(collection: Collection, name: str, data: bytes) -> Document:
    """A file that is yet to be read. What can be refused at once is."""
    readers.reader_for(name)
    if not data.strip():
        raise Refusal("It is empty.")
    if len(data) > (limit := limits.of(collection.owner).upload_mb) * MB:
        raise Refusal(f"It is larger than {limit} MB.", 413)
    if twin := holding(collection, data):
        raise Refusal(f"The collection holds it already, as {twin.name}.", 409)
    storage.claim(collection.owner, len(data) + usage.PASSAGE)
    return collection.documents.create(name=name[-200:], digest=_digest(data), upload=data)


def holding(collection: Collection, data: bytes) -> Document | None:
    """The document that was made from the same file. A second would crowd others out of recall."""
    return collection.documents.filter(digest=_digest(data), error="").defer("upload").first()


def delete(target: Collection | Document) -> None:
    pk = target.pk if isinstance(target, Collection) else target.collection_id
    if isinstance(target, Document):  # So that what replaces it counts as growth.
        Collection.objects.filter(pk=pk).update(tried_at_size=F("tried_at_size") - target.size)
    target.delete()
    indexes.drop(pk)


def work_on(document: Document, has_time: Callable[[], bool]) -> None:
    if document.upload:
        _store(document)
    passages.embed(document, has_time)
    if document.embedded >= document.size and document.note(state=State.DONE):
        learning.consider(document.collection)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _store(document: Document) -> None:
    owner = document.collection.owner
    limit = limits.of(owner).unpacked_mb * MB
    found = readers.paragraphs(document.name, bytes(document.upload), limit)
    document.passages.all().delete()  # From a try that a restart cut short.
    document.note(size=0)
    room = MAX_PASSAGES - indexes.size_of(document.collection)
    pieces = chain.from_iterable(map(passages.cut, found))
    while batch := list(islice(pieces, STORED_AT_ONCE)):
        if document.size + len(batch) > room:
            raise Refusal(f"A collection can hold {MAX_PASSAGES:,} passages.", 413)
        storage.claim(owner, len(batch) * usage.PASSAGE)
        passages.append(document, batch)
    document.note(upload=b"")
