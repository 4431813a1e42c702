"""The paper's autoencoder: an MLP through 512, 256 and 512 units, trained on squared error."""

import re
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from memory.lab.recipe import SCHEDULES, Epoch, Recipe
from memory.search.words import speaker_of
from model_service.sampling import Floats

RATE, LEAST_RATE = 1e-4, 1e-6
BATCH, MOST_BATCH = 32, 512


def is_validation(texts: Sequence[str]) -> NDArray[np.bool_]:
    """A tenth, chosen by the words alone, so that all copies of a text fall on one side."""

    def key(text: str) -> bytes:
        return " ".join(re.findall(r"\w+", text.removeprefix(speaker_of(text)).casefold())).encode()

    keys = [key(text) for text in texts]
    distinct = sorted(set(keys), key=lambda words: (crc32(words), words))
    held = set(distinct[: -(-len(distinct) // 10)])
    return np.array([words in held for words in keys])


class Autoencoder:
    """When validation loss stalls, the learning rate halves and the batch size doubles."""

    def __init__(self, recipe: Recipe, vectors: Floats, texts: Sequence[str]) -> None:
        self.recipe, self.schedule, self.vectors = recipe, SCHEDULES[recipe.schedule], vectors
        held = is_validation(texts)
        self.training, self.validation = torch.tensor(vectors[~held]), torch.tensor(vectors[held])
        torch.manual_seed(0)
        width = vectors.shape[1]
        self.encoder = nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Linear(512, 256))
        decoder = nn.Sequential(nn.ReLU(), nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, width))
        self.network = nn.Sequential(self.encoder, decoder)
        self.optimiser = torch.optim.Adam(self.network.parameters(), RATE, fused=True)
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.5, patience=5
        )

    @property
    def rate(self) -> float:
        return float(self.optimiser.param_groups[0]["lr"])

    def is_finished(self, epochs: list[Epoch]) -> bool:
        is_enough = bool(epochs) and epochs[-1].validation_similarity >= self.schedule.enough
        return is_enough or len(epochs) >= self.schedule.epochs or self.rate < LEAST_RATE

    def train(self, number: int) -> Epoch:
        items, rate = self._items(number), self.rate
        batch = min(MOST_BATCH, round(BATCH * RATE / rate))
        for inputs in items.split(batch):
            self.optimiser.zero_grad()
            functional.mse_loss(self.network(inputs), inputs).backward()
            self.optimiser.step()
        with torch.no_grad():
            mean = self.training.mean(0).expand_as(self.validation)
            losses, similarities = zip(
                _fit(self.network(items), items),
                _fit(self.network(self.validation), self.validation),
                _fit(mean, self.validation),
                strict=True,
            )
        self.plateau.step(losses[1])
        return Epoch(len(items), rate, batch, *losses, *similarities)

    @torch.no_grad()
    def expand_query(self, vectors: Floats) -> Floats:
        """The 256-unit code, at unit length."""
        return np.asarray(functional.normalize(self.encoder(torch.tensor(vectors))).numpy())

    def expanded(self) -> Floats:
        return self.expand_query(self.vectors)

    @torch.no_grad()
    def drawn(self) -> Floats:
        """Without the offset that all codes share. It helps search, but hides their spread."""
        codes = self.encoder(torch.tensor(self.vectors))
        return np.asarray((codes - self.encoder(self.training).mean(0)).numpy())

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "optimiser": self.optimiser, "plateau": self.plateau}

    def _items(self, number: int) -> Tensor:
        size = count = len(self.training)
        if self.recipe.method == "progressive":
            schedule = self.schedule
            start = min(schedule.start, max(2, count * schedule.most_at_start))
            size = min(count, round(start * (1 + schedule.growth) ** min(number, 500)))
        if self.recipe.order == "fixed":
            return self.training[:size]
        return self.training[np.random.default_rng(number).permutation(count)[:size]]


def _fit(outputs: Tensor, inputs: Tensor) -> tuple[float, float]:
    similarity = functional.cosine_similarity(outputs, inputs).mean()
    return float(functional.mse_loss(outputs, inputs)), float(similarity)
