"""This process's indexes. They are caches: each use first catches up with the database."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from django.db.models import Sum

from memory.models import Collection, Passage
from memory.search.index import Entry, Index
from memory.search.space import Space

MAX_PASSAGES = 500_000  # In all indexes but the one in use: about 450 MB.


@dataclass
class Cached:
    index: Index
    space_number: int
    counts: dict[int, int] = field(default_factory=dict)  # Passages held, by document.
    lock: threading.Lock = field(default_factory=threading.Lock)


_cache = OrderedDict[int, Cached]()
_lock = threading.Lock()


def size_of(collection: Collection) -> int:
    return int(collection.documents.aggregate(size=Sum("size", default=0))["size"])


def drop(collection_id: int) -> None:
    with _lock:
        _cache.pop(collection_id, None)


@contextmanager
def opened(collection: Collection) -> Iterator[Index]:
    """New passages are appended. A deletion, on any node, or a new space starts it afresh."""
    counts = dict(collection.documents.order_by().values_list("pk", "embedded"))
    with _lock:
        cached = _cache.pop(collection.pk, None)
        if not cached or not _is_usable(cached, collection, counts):
            cached = Cached(Index(Space.from_bytes(collection.space)), collection.space_number)
        while sum(len(other.index) for other in _cache.values()) > MAX_PASSAGES:
            _cache.popitem(last=False)
        _cache[collection.pk] = cached
    with cached.lock:
        for document, count in counts.items():
            if count > cached.counts.get(document, 0):
                _catch_up(cached, document, count)
        yield cached.index


def _is_usable(cached: Cached, collection: Collection, counts: dict[int, int]) -> bool:
    is_whole = all(counts.get(document) for document in list(cached.counts))
    return is_whole and cached.space_number >= collection.space_number


def _catch_up(cached: Cached, document: int, count: int) -> None:
    wanted = (cached.counts.get(document, 0), count - 1)
    found = Passage.objects.filter(document=document, position__range=wanted).order_by("position")
    rows = found.values_list(*Entry._fields).iterator(5_000)
    while entries := [Entry(*row) for row in islice(rows, 5_000)]:
        cached.index.extend(entries)
        cached.counts[document] = cached.counts.get(document, 0) + len(entries)
