"""Recall@10 on a folder in BEIR's layout: corpus.jsonl, queries.jsonl and qrels/*.tsv."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from memory import learning
from memory.lab.autoencoder import Autoencoder
from memory.lab.recipe import Epoch, Recipe
from memory.passages import whole
from memory.search import encoders, ranking
from memory.search.index import Entry, Index, vectors_in
from memory.search.ranking import Query, Scores
from memory.search.space import Space
from model_service.sampling import largest

K = 10


def recalls(folder: Path) -> Iterator[dict[str, float]]:
    """For each query that has an answer, the share of it that each method finds."""
    turns, queries = (_texts(folder / f"{name}.jsonl") for name in ("corpus", "queries"))
    answers, names, methods = _answers(folder), list(turns), Methods(list(turns.values()))
    for name, text in queries.items():
        if wanted := answers[name]:
            yield {
                method: len(wanted & {names[row] for row in rows}) / len(wanted)
                for method, rows in methods.search(text).items()
            }


class Methods:
    """Each turn is one passage. Everything is learned from the turns, before any query is seen."""

    def __init__(self, texts: list[str]) -> None:
        self.texts, passages = dict(enumerate(texts, 1)), list(map(whole, texts))
        for position, (p, vector) in enumerate(zip(passages, encoders.embed(texts), strict=True)):
            p.pk, p.document_id, p.position = position + 1, 0, position
            p.vector = vector.astype("<f2").tobytes()
        self.vectors = vectors_in([passage.vector for passage in passages])
        trial = learning.trial_on(passages, Space())
        self.index = Index(trial.space if trial and trial.passed else Space())
        self.index.extend([Entry(*(getattr(p, name) for name in Entry._fields)) for p in passages])
        self.autoencoder, epochs = (
            Autoencoder(Recipe(schedule="long"), self.vectors, texts),
            list[Epoch](),
        )
        while not self.autoencoder.is_finished(epochs):
            epochs.append(self.autoencoder.train(len(epochs)))
        self.codes = self.autoencoder.expanded()

    def search(self, text: str) -> dict[str, list[int]]:
        query = Query.of(text)
        scores, code = Scores(self.index, query), self.autoencoder.expand_query(query.vector[None])
        simple = {
            "raw": np.einsum("ij,j->i", self.vectors, query.vector),
            "bm25": self.index.wording(query.terms, shared=False)[1:],
            "autoencoder": np.einsum("ij,j->i", self.codes, code[0]),
            "expanded": scores.meaning[1:],
        }
        count = min(K, len(self.texts))
        found = {name: largest(values, count).tolist() for name, values in simple.items()}
        hits = ranking.rerank(query, scores.best(), self.texts)
        return found | {"default": [hit.id - 1 for hit in hits[:K]]}


def _texts(path: Path) -> dict[str, str]:
    records = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    return {str(r["_id"]): f"{r.get('title') or ''} {r['text']}".strip() for r in records}


def _answers(folder: Path) -> dict[str, set[str]]:
    answers = defaultdict[str, set[str]](set)
    for path in [*folder.glob("qrels/test.tsv")] or folder.glob("qrels/*.tsv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                if float(row["score"]) > 0:
                    answers[row["query-id"]].add(row["corpus-id"])
    return answers
