"""One collection's passages, scored against a query by meaning and by words.

A turn such as "Yes, last May" says little alone, so in both scores a passage is the weighted sum of
itself and its neighbours. The sums are taken for each query, so adding a passage changes no other.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from memory.search import words
from memory.search.columns import SHARES, Column, Links
from memory.search.encoders import WIDTH
from memory.search.space import Space
from model_service.sampling import Floats

K1, B = 1.2, 0.5  # Of BM25. Libraries for it can neither append nor share words with neighbours.
MAX_QUERY_TERMS = 48
USUAL_TERMS = 30


class Standing(IntEnum):
    SAID = 0
    GUESSED = 1  # The model wrote it.
    ASKED = 2  # A bare question: context for its answer, but no memory itself.


class Entry(NamedTuple):
    """What an index keeps of a passage. It keeps no text."""

    id: int
    document_id: int
    origin: int
    standing: int
    speaker: str
    terms: bytes
    vector: bytes


def weights_of(lengths: Floats) -> Floats:
    """A passage of a few words holds less to remember, and lends less to its neighbours."""
    return np.sqrt((lengths / USUAL_TERMS).clip(0.01, 2).astype(np.float32))


def vectors_in(blobs: Sequence[bytes | memoryview]) -> Floats:
    return np.frombuffer(b"".join(blobs), "<f2").reshape(-1, WIDTH).astype(np.float32)


class Index:
    def __init__(self, space: Space) -> None:
        self.space, self.links = space, Links()
        self.ids, self.documents, self.origins = (Column(np.int64) for _ in range(3))
        self.standings, self.lengths = Column(np.int8), Column(np.float32)
        self.speakers, self.vectors = Column(np.uint32), Column(np.float16, WIDTH)
        self.terms, self.term_rows = Column(np.uint32), Column(np.int32)

    def __len__(self) -> int:
        return len(self.ids.values) - 1

    def extend(self, entries: Sequence[Entry]) -> None:
        ids, documents, origins, standings, speakers, terms, vectors = zip(*entries, strict=True)
        lengths = [len(blob) // 4 for blob in terms]
        self.term_rows.extend(np.repeat(len(self) + 1 + np.arange(len(ids)), lengths))
        self.terms.extend(np.frombuffer(b"".join(terms), "<u4"))
        self.vectors.extend(self.space(vectors_in(vectors)))
        self.speakers.extend([words.name_term(speaker) for speaker in speakers])
        self.links.extend(list(documents))
        self.lengths.extend(lengths)
        self.standings.extend(standings)
        self.origins.extend(origins)
        self.documents.extend(documents)
        self.ids.extend(ids)

    def meaning(self, vector: Floats) -> Floats:
        """The query's product with each passage's expanded vector."""
        import torch  # Numpy has no fast product for float16.

        query = torch.tensor(self.space(vector[None])[0]).half()
        cosines = torch.from_numpy(self.vectors.values).mv(query).float().numpy()
        return self._shared(cosines * weights_of(self.lengths.values))

    def wording(self, terms: words.Terms, *, shared: bool = True) -> Floats:
        """BM25."""
        lengths = self._shared(self.lengths.values) if shared else self.lengths.values
        dampers = K1 * (1 - B + B * lengths / max(lengths.mean(), 1e-9))
        scores = np.zeros(len(self) + 1, np.float32)
        for term in list(dict.fromkeys(terms.tolist()))[-MAX_QUERY_TERMS:]:
            rows, counts = np.unique(
                self.term_rows.values[self.terms.values == term], return_counts=True
            )
            rarity = np.log1p((len(self) - len(rows) + 0.5) / (len(rows) + 0.5))
            if shared:
                rows, places = np.unique(self.links.reach(rows).ravel(), return_inverse=True)
                counts = np.bincount(places, (SHARES * counts).ravel())
            scores[rows] += rarity * counts / (counts + dampers[rows])
        return scores

    def naming(self, terms: words.Terms) -> Floats:
        """1 where the query names the passage's speaker."""
        return np.isin(self.speakers.values, terms).astype(np.float32)

    def _shared(self, values: Floats) -> Floats:
        reach = self.links.reach(np.arange(len(values)))
        sums = np.bincount(reach.ravel(), (SHARES * values).ravel()).astype(np.float32)
        sums[0] = 0
        return sums
