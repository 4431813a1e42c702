"""The two kinds of training, behind one face."""

import io
import math
from typing import Any

import torch

from accounts.refusals import Refusal
from memory import learning
from memory.lab.autoencoder import Autoencoder
from memory.lab.recipe import Epoch, Recipe
from memory.models import Passage
from memory.search import expansion
from memory.search.space import Space
from model_service.sampling import Floats


class Expansion:
    """Recall's own training, a step at a time. Its loss is contrastive."""

    def __init__(self, corpus: expansion.Corpus) -> None:
        if not corpus.can_be_checked:
            raise Refusal("There are too few passages to hold some out. Add more.")
        self.corpus, self.space = corpus, Space()
        self.steps = enumerate(expansion.train(corpus))

    def is_finished(self, epochs: list[Epoch]) -> bool:
        return len(epochs) > expansion.STEPS

    def train(self, number: int) -> Epoch:
        corpus, held = self.corpus, self.corpus.held
        self.space = next(space for step, space in self.steps if step == number)
        sample = corpus.training[: len(held)]  # The loss depends on the number of rivals.
        train, validation = corpus.fit(self.space, sample), corpus.fit(self.space, held)
        return Epoch(
            len(corpus.training),
            expansion.RATE,
            expansion.BATCH,
            *(train.loss, validation.loss, math.log(len(held))),
            *(train.similarity, validation.similarity, 0),  # Centring takes the mean to zero.
        )

    def expand_query(self, vectors: Floats) -> Floats:
        return self.space(vectors)

    def expanded(self) -> Floats:
        return self.corpus.expanded(self.space)

    drawn = expanded

    def state(self) -> dict[str, Any]:
        return {"space": self.space.to_bytes()}

    def restore(self, state: dict[str, Any]) -> None:
        self.space = Space.from_bytes(state["space"])


Trainer = Autoencoder | Expansion


def make(recipe: Recipe, passages: list[Passage], vectors: Floats, saved: bytes = b"") -> Trainer:
    trainer: Trainer
    if recipe.method == "expansion":
        trainer = Expansion(learning.corpus_of(passages, vectors))
    else:
        trainer = Autoencoder(recipe, vectors, [passage.text for passage in passages])
    if saved:
        trainer.restore(torch.load(io.BytesIO(saved), weights_only=True))
    return trainer


def save(trainer: Trainer) -> bytes:
    file = io.BytesIO()
    torch.save(trainer.state(), file)
    return file.getvalue()
