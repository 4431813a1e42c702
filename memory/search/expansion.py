"""Learns a collection's space from the collection alone.

Similar memories crowd into a few directions that they all share. Centring and half whitening shrink
those, and stretch the directions in which passages differ. A few contrastive steps then favour the
directions in which a passage resembles its own surroundings more than anybody else's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from memory.search.columns import SHARES, Links, Rows
from memory.search.space import Space
from model_service.sampling import Floats

STEPS, BATCH, RATE, TEMPERATURE = 12, 256, 1e-3, 0.1
BLOCK = 8  # Passages are held out in runs, since neighbours resemble each other.
MAX_CHECKED = 4_000


@dataclass(frozen=True)
class Fit:
    """How well passages pick out their own surroundings."""

    loss: float
    similarity: float


class Corpus:
    """Passages in order. Which are held out depends only on their place, so no space sees them."""

    def __init__(
        self, vectors: Floats, weights: Floats, documents: list[int], positions: Rows
    ) -> None:
        self.vectors, self.weights = vectors, weights
        links, rows = Links(), np.arange(1, len(vectors) + 1)
        links.extend(documents)
        reach = links.reach(rows)
        lent = (SHARES * weights).ravel(), (reach.ravel(), np.tile(rows, len(reach)))
        self.context = csr_array(lent, shape=(len(rows) + 1,) * 2)[1:, 1:]
        self.surroundings = self.context.copy()
        self.surroundings.setdiag(0)
        is_held = (positions // BLOCK + np.array(documents)) % 6 == 0
        self.held, self.training = np.flatnonzero(is_held)[:MAX_CHECKED], np.flatnonzero(~is_held)

    @property
    def can_be_checked(self) -> bool:
        return min(len(self.held), len(self.training)) >= BLOCK

    def expanded(self, space: Space) -> Floats:
        """The vectors that an index scores against."""
        return np.asarray(self.context @ space(self.vectors))

    def fit(self, space: Space, rows: Rows) -> Fit:
        cosines = self._cosines(space, rows)
        return Fit(float(_loss(cosines)), float(cosines.diagonal().mean()))

    def check(self, space: Space) -> float:
        """The mean reciprocal rank of each held-out passage's surroundings, among all of theirs."""
        cosines = self._cosines(space, self.held).numpy()
        ranks = (cosines >= cosines.diagonal()[:, None]).sum(1)
        return float(np.average(1 / ranks, weights=self.weights[self.held]))

    def compare(self, own: Tensor, around: Tensor, rows: Rows) -> Tensor:
        """[passage, surroundings]. Those that a passage is itself part of are no rivals."""
        is_part = torch.tensor(self.surroundings[rows][:, rows].T.toarray() > 0)
        cosines = functional.normalize(own) @ functional.normalize(around).T
        return cosines.masked_fill(is_part, -1)

    def _cosines(self, space: Space, rows: Rows) -> Tensor:
        vectors = space(self.vectors)
        around = self.surroundings[rows] @ vectors
        return self.compare(torch.tensor(vectors[rows]), torch.tensor(around), rows)


def train(corpus: Corpus) -> Iterator[Space]:
    """The space after whitening, and after each step."""
    vectors = corpus.vectors[corpus.training]
    mean = vectors.mean(0)
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    floor = 0.1 * variances.mean() + 1e-9
    whitening = (axes * (variances.clip(0) + floor) ** -0.25).astype(np.float32)
    yield Space(mean, whitening)

    white = Space(mean, whitening)(corpus.vectors)
    turn = torch.eye(len(mean), requires_grad=True)
    optimiser, random = torch.optim.Adam([turn], RATE), np.random.default_rng(0)
    around = corpus.surroundings[corpus.training][:, corpus.training]
    white, odds = white[corpus.training], corpus.weights[corpus.training] ** 2
    for _ in range(STEPS):
        rows = random.choice(len(white), min(BATCH, len(white)), False, odds / odds.sum())
        own, others = torch.tensor(white[rows]), torch.tensor(around[rows] @ white)
        optimiser.zero_grad()
        _loss(corpus.compare(own @ turn, others @ turn, corpus.training[rows])).backward()
        optimiser.step()
        yield Space(mean, whitening @ turn.detach().numpy())


@dataclass(frozen=True)
class Trial:
    space: Space
    score: float
    active_score: float

    @property
    def passed(self) -> bool:
        return self.score >= self.active_score


def trial(corpus: Corpus, active: Space) -> Trial:
    """Learn a space, and set it against the one in use."""
    *_, space = train(corpus)
    return Trial(space, corpus.check(space), corpus.check(active))


def _loss(cosines: Tensor) -> Tensor:
    return functional.cross_entropy(cosines / TEMPERATURE, torch.arange(len(cosines)))
