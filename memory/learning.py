"""Tries a new space each time that a collection has grown by a quarter."""

from typing import TYPE_CHECKING

import numpy as np
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django_tasks import task

from memory import indexes
from memory.models import Collection, Passage
from memory.search.index import vectors_in, weights_of
from memory.search.space import Space
from model_service.sampling import Floats

if TYPE_CHECKING:
    from memory.search.expansion import Corpus, Trial

MIN_PASSAGES, GROWTH, MAX_PASSAGES = 100, 1.25, 40_000


def consider(collection: Collection) -> None:
    size = indexes.size_of(collection)
    due = Collection.objects.filter(pk=collection.pk, tried_at_size__lte=size / GROWTH)
    if size >= MIN_PASSAGES and due.exists():
        with transaction.atomic():
            if due.update(tried_at_size=size):
                learn.enqueue(collection.pk)


def embedded_in(collection: Collection, limit: int) -> QuerySet[Passage]:
    """The newest passages that have vectors, in order."""
    found = Passage.objects.filter(
        document__collection=collection, position__lt=F("document__embedded")
    )
    return found.order_by("document_id", "position")[max(0, found.count() - limit) :]


def trial_on(passages: list[Passage], active: Space) -> "Trial | None":
    """Learn a space from the newest passages, if there are enough to check it."""
    from memory.search import expansion

    passages = passages[-MAX_PASSAGES:]
    if len(passages) < MIN_PASSAGES:
        return None
    corpus = corpus_of(passages, vectors_in([passage.vector for passage in passages]))
    return expansion.trial(corpus, active) if corpus.can_be_checked else None


def corpus_of(passages: list[Passage], vectors: Floats) -> "Corpus":
    from memory.search.expansion import Corpus

    weights = weights_of(np.array([len(passage.terms) // 4 for passage in passages]))
    positions = np.array([passage.position for passage in passages])
    return Corpus(vectors, weights, [passage.document_id for passage in passages], positions)


@task()
def learn(pk: int) -> None:
    if not (collection := Collection.objects.filter(pk=pk).first()):
        return
    passages = list(embedded_in(collection, MAX_PASSAGES))
    if not (trial := trial_on(passages, Space.from_bytes(collection.space))):
        return
    record = {
        "at": timezone.now().isoformat(),
        "passages": len(passages),
        "score": trial.score,
        "active_score": trial.active_score,
        "passed": trial.passed,
    }
    changes: dict[str, object] = {"trials": [record, *collection.trials[:19]]}
    if trial.passed:
        changes |= {"space": trial.space.to_bytes(), "space_number": F("space_number") + 1}
    Collection.objects.filter(pk=pk).update(**changes)
