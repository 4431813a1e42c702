"""Collections, and the way of a file into one."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet
from django_tasks import task

from accounts import limits, storage
from accounts.limits import MB
from accounts.models import User
from accounts.refusals import Refusal
from memory import indexes, jobs, learning, passages, readers, usage
from memory.models import UNFINISHED, Collection, Document, State
from model_service.library import Unavailable

MAX_COLLECTIONS = 200
MAX_PASSAGES = 500_000  # In one collection.
STORED_AT_ONCE = 2_000  # Paragraphs. SQLite lets nobody else write meanwhile.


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
    jobs.enqueue(ingest, create(collection, name, data))


def create(collection: Collection, name: str, data: bytes) -> Document:
    """A file that is yet to be read. What can be refused at once is."""
    readers.reader_for(name)
    if not data.strip():
        raise Refusal("It is empty.")
    if len(data) > (limit := limits.of(collection.owner).upload_mb) * MB:
        raise Refusal(f"It is larger than {limit} MB.", 413)
    storage.claim(collection.owner, len(data) + usage.PASSAGE)
    return Document.objects.create(collection=collection, name=name[-200:], upload=data)


def delete(target: Collection | Document) -> None:
    collection = target if isinstance(target, Collection) else target.collection
    pk = collection.pk
    target.delete()
    indexes.drop(pk)


@task(priority=10)
def ingest(pk: int) -> None:
    if document := Document.objects.filter(pk=pk, state__in=UNFINISHED).first():
        work_on(document, jobs.slice_timer())
        if document.is_unfinished:
            jobs.enqueue(ingest, document)


def work_on(document: Document, has_time: Callable[[], bool]) -> None:
    document.note(state=State.WORKING)
    try:
        if document.upload:
            _store(document)
        passages.embed(document, has_time)
    except (Refusal, Unavailable) as error:
        document.passages.all().delete()
        document.note(state=State.FAILED, error=str(error), upload=b"", size=0, embedded=0)
        return
    if document.embedded >= document.size and document.note(state=State.DONE):
        learning.consider(document.collection)


def _store(document: Document) -> None:
    unpacked = limits.of(document.collection.owner).unpacked_mb * MB
    found = readers.paragraphs(document.name, bytes(document.upload), unpacked)
    document.passages.all().delete()  # From a try that a restart cut short.
    document.note(size=0)
    room = MAX_PASSAGES - indexes.size_of(document.collection)
    for start in range(0, len(found), STORED_AT_ONCE):
        cut = [p for text in found[start : start + STORED_AT_ONCE] for p in passages.cut(text)]
        if document.size + len(cut) > room:
            raise Refusal(f"A collection can hold {MAX_PASSAGES:,} passages.", 413)
        storage.claim(document.collection.owner, len(cut) * usage.PASSAGE)
        passages.append(document, cut)
    document.note(upload=b"")
