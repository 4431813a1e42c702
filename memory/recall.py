"""The passages that bear on a message, from the collections that it may draw on."""

from collections.abc import Collection as Many
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memory import indexes
from memory.models import Collection, Passage
from memory.search import ranking
from memory.search.index import Index, Standing
from memory.search.ranking import Hit, Query, Scores

MIN_RELEVANCE = -2.5  # A near miss scores about -3, and another subject -11.
GUESSES = 4


@dataclass(frozen=True)
class Scope:
    """A collection. Of one `document` in it, only passages from these `origins` count."""

    collection: Collection
    document: int | None = None
    origins: Many[int] = ()
    others: bool = True  # Whether its other documents count.

    def admits(self, index: Index) -> NDArray[np.bool_]:
        is_listed = np.isin(index.origins.values, list(self.origins))
        return np.where(index.documents.values == self.document, is_listed, self.others)


@dataclass(frozen=True)
class Found:
    passage: Passage
    hit: Hit

    @property
    def relevance(self) -> float:
        return -np.inf if self.hit.relevance is None else self.hit.relevance

    @property
    def is_relevant(self) -> bool:
        return self.relevance >= MIN_RELEVANCE


def search(text: str, scopes: list[Scope]) -> list[Found]:
    """Best first. The model's guesses are read only for a question that nothing else answers."""
    query, said, guessed = Query.of(text), list[Hit](), list[Hit]()
    for scope in scopes:
        with indexes.opened(scope.collection) as index:
            scores, admitted = Scores(index, query), scope.admits(index)
            said += scores.best(admitted & (index.standings.values == Standing.SAID))
            guessed += scores.best(admitted & (index.standings.values == Standing.GUESSED))
    found = _read(query, ranking.merged(said))
    if any(one.is_relevant for one in found) or not ranking.is_asking(query.text):
        return found
    guesses = [one for one in _read(query, ranking.merged(guessed, GUESSES)) if one.is_relevant]
    return guesses + found


def _read(query: Query, hits: list[Hit]) -> list[Found]:
    passages = Passage.objects.select_related("document").only(
        "text", "origin", "standing", "document__name"
    )
    by_id = passages.in_bulk([hit.id for hit in hits])
    kept = [hit for hit in hits if hit.id in by_id]  # Some may have just been deleted.
    texts = {pk: passage.text for pk, passage in by_id.items()}
    return [Found(by_id[hit.id], hit) for hit in ranking.rerank(query, kept, texts)]
