"""From a query to the best passages: a quick score for all, then a close reading of a few."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memory.search import encoders, words
from memory.search.index import Index
from model_service.sampling import Floats

# Each score's weight beside meaning. None is scaled to its collection, so collections can be mixed.
WORDING, NAMING, RELEVANCE = 0.1, 0.3, 0.02
ASKING = re.compile(r"(wh(at|o|ere|en|ich|y)|how|tell|remind|name|give|list|recall)\b", re.I)
CANDIDATES = 24
READING_TOKENS = 1_500
SHORT_CHARS, MAX_QUERY_CHARS = 120, 1_000


@dataclass(frozen=True)
class Query:
    text: str
    vector: Floats
    terms: words.Terms

    @classmethod
    def of(cls, text: str) -> Self:
        """A question is searched for alone. Anything else is searched for by all its words."""
        focus = focus_of(text)
        searched = focus if "?" in focus else text[-MAX_QUERY_CHARS:]
        return cls(focus, encoders.embed([searched])[0], words.terms(searched))


def is_asking(text: str) -> bool:
    return "?" in text or bool(ASKING.match(text.lstrip()))


def focus_of(text: str) -> str:
    """What the reranker reads, since other sentences drown a question: the last one, or the end."""
    sentences = words.sentences(text.strip()[-MAX_QUERY_CHARS:])
    questions = [i for i, sentence in enumerate(sentences) if "?" in sentence]
    if not questions and len(text) <= SHORT_CHARS:
        return text
    end = questions[-1] if questions else len(sentences) - 1
    needs_context = end and len(words.terms(sentences[end])) < 2  # Such as "What is he called?"
    return " ".join(sentences[end - bool(needs_context) : end + 1])[-2 * SHORT_CHARS :]


@dataclass(frozen=True)
class Hit:
    id: int
    score: float
    meaning: float
    wording: float
    relevance: float | None = None  # The reranker's log-odds, if it read the passage.


class Scores:
    """Of every passage in an index."""

    def __init__(self, index: Index, query: Query) -> None:
        self.ids = index.ids.values
        self.meaning, self.wording = index.meaning(query.vector), index.wording(query.terms)
        self.total = self.meaning + WORDING * self.wording + NAMING * index.naming(query.terms)

    def best(self, allowed: NDArray[np.bool_] | bool = True) -> list[Hit]:
        rows = np.flatnonzero(allowed & (self.ids > 0))
        if len(rows) > CANDIDATES:
            rows = rows[np.argpartition(-self.total[rows], CANDIDATES)[:CANDIDATES]]
        columns = (self.ids, self.total, self.meaning, self.wording)
        return merged(Hit(*(column[row].item() for column in columns)) for row in rows)


def merged(hits: Iterable[Hit], count: int = CANDIDATES) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, -hit.id))[:count]


def rerank(query: Query, hits: list[Hit], texts: Mapping[int, str]) -> list[Hit]:
    """Read the best hits beside the query, as far as time allows. The unread come last."""
    if not hits:
        return []
    odds = encoders.relevance(query.text, [texts[hit.id] for hit in hits], READING_TOKENS)
    read = [
        replace(hit, score=hit.score + RELEVANCE * value, relevance=value)
        for hit, value in zip(hits, odds.tolist(), strict=False)
    ]
    return merged(read) + hits[len(read) :]
