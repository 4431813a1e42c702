"""From the model's prediction to one token: penalty, temperature, top-k, top-p, draw."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_service.settings import Settings

Floats = NDArray[np.floating]
Ids = NDArray[np.intp]

SHOWN = 10
GREEDY_BELOW = 1e-6
ROUNDING = 1e-6  # .5 + .3 must reach a top-p of .8, whatever float32 made of them.


@dataclass(frozen=True)
class Prediction:
    """The model's own distribution over the next token."""

    logprobs: Floats
    shift: float = 0.0  # logits = logprobs + shift

    @property
    def entropy(self) -> float:
        return max(0.0, -float(np.einsum("i,i", np.exp(self.logprobs), self.logprobs)))

    def prob(self, token: int) -> float:
        return float(np.exp(self.logprobs[token]))

    def rank(self, token: int) -> int:
        return int((self.logprobs > self.logprobs[token]).sum()) + 1

    def top(self, count: int) -> list[tuple[int, float]]:
        """The likeliest tokens, with their log-probabilities."""
        ids = largest(self.logprobs, count)
        return list(zip(ids.tolist(), self.logprobs[ids].tolist(), strict=True))


class Candidate(NamedTuple):
    id: int
    prob: float  # After the sampling settings.
    model_prob: float


@dataclass(frozen=True)
class Bias:
    """OpenAI's additions to the logits. Its penalties count only the tokens generated so far."""

    tokens: Mapping[int, float] = field(default_factory=dict)
    presence: float = 0.0
    frequency: float = 0.0

    def offsets(self, generated: Sequence[int]) -> Mapping[int, float]:
        offsets = dict(self.tokens)
        if self.presence or self.frequency:
            for token, count in Counter(generated).items():
                offsets[token] = offsets.get(token, 0) - self.presence - self.frequency * count
        return offsets


class Distribution:
    """What the settings leave of a prediction. `ids` and `probs` run from likeliest down."""

    def __init__(
        self,
        prediction: Prediction,
        context: Sequence[int],
        settings: Settings,
        offsets: Mapping[int, float] | None = None,
    ) -> None:
        self.prediction = prediction
        self.temperature = settings.temperature
        self.scores = penalise(prediction, context, settings)
        if offsets:
            self.scores[list(offsets)] += list(offsets.values())
        self.ids = largest(self.scores, max(settings.top_k, SHOWN))
        self.top_k_probs = softmax(self.scores[self.ids[: settings.top_k]], self.temperature)
        self.probs = nucleus(self.top_k_probs, settings.top_p)

    def pick(self, draw: float) -> int:
        """The token whose stretch of the line from 0 to 1 holds `draw`."""
        index = int(np.searchsorted(self.probs.cumsum(), draw, side="right"))
        return int(self.ids[min(index, len(self.probs) - 1)])

    def prob(self, token: int) -> float:
        return self._among(self.probs, token)

    def candidates(self) -> list[Candidate]:
        ids = self.ids[:SHOWN]
        probs = [*self.probs[:SHOWN].tolist(), *[0.0] * SHOWN]
        return list(
            map(Candidate, ids.tolist(), probs, np.exp(self.prediction.logprobs[ids]).tolist())
        )

    def stages(self, tokens: Sequence[int]) -> dict[str, list[float]]:
        """These tokens' probabilities after each stage, out of the whole vocabulary."""
        return {
            "model": [self.prediction.prob(token) for token in tokens],
            "penalty": softmax(self.scores, 1.0)[list(tokens)].tolist(),
            "temperature": softmax(self.scores, self.temperature)[list(tokens)].tolist(),
            "top_k": [self._among(self.top_k_probs, token) for token in tokens],
            "top_p": [self.prob(token) for token in tokens],
        }

    def _among(self, probs: Floats, token: int) -> float:
        return float(probs[self.ids[: len(probs)] == token].sum())


def draw_for(seed: int, index: int) -> float:
    """A number in [0, 1) that depends on nothing but the seed and the token's index."""
    return float(np.random.default_rng([index, seed]).random())


def penalise(prediction: Prediction, context: Sequence[int], settings: Settings) -> Floats:
    scores: Floats = prediction.logprobs.copy()
    penalty = settings.repetition_penalty
    if penalty != 1:
        seen = np.asarray(context, dtype=np.intp)
        shift = prediction.shift if settings.penalty_rule == "classic" else 0.0
        values = scores[seen] + shift
        scores[seen] = np.where(values < 0, values * penalty, values / penalty) - shift
    return scores


def softmax(scores: Floats, temperature: float) -> Floats:
    if temperature < GREEDY_BELOW:
        return np.asarray(np.arange(len(scores)) == scores.argmax(), np.float64)
    weights = np.exp((scores.astype(np.float64) - scores.max()) / temperature)
    return np.asarray(weights / weights.sum())


def nucleus(probs: Floats, top_p: float) -> Floats:
    """The shortest run of sorted `probs` that reaches `top_p`, scaled to sum to 1."""
    if top_p < 1:
        probs = probs[: np.searchsorted(probs.cumsum(), top_p - ROUNDING) + 1]
    probs = probs[probs > 0]
    return np.asarray(probs / probs.sum())


def largest(values: Floats, count: int) -> Ids:
    """The indices of the `count` largest values, largest first. Ties go to the lower index."""
    # The count-th largest of any sample is a floor for the answer, and early ids are common
    # tokens, so one comparison discards nearly the whole vocabulary.
    sample = values[:2048]
    floor = np.partition(sample, -count)[-count] if 0 < count < len(sample) else -np.inf
    ids = np.flatnonzero(values >= floor)
    # Sorting integers that hold the value and then the index is ten times quicker than argsort.
    bits = (np.float32(0) - values[ids].astype(np.float32)).view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | ids
    return np.asarray(np.sort(keys)[:count] & 0xFFFFFFFF, np.intp)
