"""A run's way through the worker: embed, train, draw. Each slice goes on from what is saved."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from django.db import transaction

from accounts import storage
from accounts.refusals import Refusal
from memory import jobs, learning, usage
from memory.lab import pictures
from memory.lab.recipe import Epoch, Recipe
from memory.models import Collection, Passage, Run, State
from memory.search import encoders
from memory.search.index import vectors_in
from model_service.sampling import Floats, largest

if TYPE_CHECKING:
    from memory.lab.trainers import Trainer

MIN_PASSAGES = 60
NOTE_SECONDS = 1.0


@transaction.atomic
def start(collection: Collection, recipe: Recipe) -> None:
    jobs.admit(collection.owner)
    create(collection, recipe)
    jobs.wake(collection.owner_id)


def create(collection: Collection, recipe: Recipe) -> Run:
    found = dict(learning.embedded_in(collection, recipe.max_items).values_list("pk", "text"))
    if len(set(found.values())) < MIN_PASSAGES:
        raise Refusal(f"The lab needs {MIN_PASSAGES} different passages that have been read.")
    storage.claim(collection.owner, usage.RUN)
    values = {"recipe": recipe.model_dump(), "passage_ids": list(found)}
    return Run.objects.create(collection=collection, **values)


@transaction.atomic
def resume(run: Run) -> None:
    """From its last checkpoint."""
    jobs.admit(run.collection.owner)
    Run.objects.filter(pk=run.pk, state=State.CANCELLED).update(state=State.WAITING)
    jobs.wake(run.collection.owner_id)


def work_on(run: Run, has_time: Callable[[], bool]) -> None:
    from memory.lab import trainers

    recipe, passages = Recipe(**run.recipe), passages_of(run)
    if len(passages) < len(run.passage_ids):
        raise Refusal("Some of its passages were deleted while it ran.")
    if recipe.encoder != encoders.DEFAULT and not _embed(run, passages, has_time):
        return
    vectors = _vectors(run, passages)
    trainer = trainers.make(recipe, passages, vectors, bytes(run.checkpoint))
    if _train(run, trainer, has_time) and run.note(stage="Drawing the maps"):
        picture = pictures.picture([p.text for p in passages], vectors, trainer.drawn())
        run.note(picture=picture, state=State.DONE, stage="")


def passages_of(run: Run) -> list[Passage]:
    """Those that have not been deleted."""
    found = run.passages().in_bulk(run.passage_ids)
    return [found[pk] for pk in run.passage_ids if pk in found]


def search(run: Run, text: str, count: int = 8) -> list[list[tuple[Passage, float]]]:
    """The nearest passages, with their scores, before and after."""
    ids, before, trainer, after = _spaces(run.pk, run.collection.documents.count())
    query = encoders.embed([text], run.recipe["encoder"])
    sides = []
    for vectors, vector in ((before, query[0]), (after, trainer.expand_query(query)[0])):
        scores = np.einsum("ij,j->i", vectors, vector)
        best = {ids[row]: float(scores[row]) for row in largest(scores, min(count, len(ids)))}
        found = run.passages().only("text").in_bulk(best)
        sides.append([(found[pk], score) for pk, score in best.items() if pk in found])
    return sides


@lru_cache(maxsize=2)
def _spaces(pk: int, _documents: int) -> tuple[list[int], Floats, "Trainer", Floats]:
    from memory.lab import trainers

    run = Run.objects.get(pk=pk)
    passages = passages_of(run)
    if len(passages) < MIN_PASSAGES:
        raise Refusal("The passages of this run have been deleted.", 409)
    vectors = _vectors(run, passages)
    trainer = trainers.make(Recipe(**run.recipe), passages, vectors, bytes(run.checkpoint))
    return [passage.pk for passage in passages], vectors, trainer, trainer.expanded()


def _embed(run: Run, passages: list[Passage], has_time: Callable[[], bool]) -> bool:
    encoder = run.recipe["encoder"]
    row_bytes = encoders.embed(["."], encoder).astype("<f2").nbytes
    while (done := len(run.vectors) // row_bytes) < len(passages):
        vectors = encoders.embed([p.text for p in passages[done : done + 100]], encoder)
        stored = bytes(run.vectors) + vectors.astype("<f2").tobytes()
        stage = f"Embedding: {done + len(vectors):,} of {len(passages):,}"
        if not (run.note(vectors=stored, stage=stage) and has_time()):
            return False
    return True


def _vectors(run: Run, passages: list[Passage]) -> Floats:
    if not run.vectors:
        return vectors_in([passage.vector for passage in passages])
    vectors = np.frombuffer(run.vectors, "<f2").reshape(len(run.passage_ids), -1)
    return np.asarray(vectors[np.isin(run.passage_ids, [p.pk for p in passages])], np.float32)


def _train(run: Run, trainer: "Trainer", has_time: Callable[[], bool]) -> bool:
    """Whether it has finished. Curves are saved often, and the weights at the end of a slice."""
    from memory.lab import trainers

    epochs = [Epoch(**saved) for saved in run.epochs[: run.trained]]
    noted, go_on = time.monotonic(), run.note(stage="Training")
    while go_on and not trainer.is_finished(epochs):
        epochs.append(trainer.train(len(epochs)))
        go_on = has_time()
        if time.monotonic() > noted + NOTE_SECONDS:
            noted, go_on = time.monotonic(), run.note(epochs=[*map(asdict, epochs)]) and go_on
    saved = {"epochs": [*map(asdict, epochs)], "checkpoint": trainers.save(trainer)}
    return run.note(**saved, trained=len(epochs)) and trainer.is_finished(epochs)
