"""Looks inside the pass that predicted one token."""

from dataclasses import dataclass

from model_service.jobs import Job, Patience, Read
from model_service.sampling import Distribution, Floats, Prediction
from model_service.settings import Settings

LENS_CANDIDATES = 5


@dataclass(frozen=True)
class LensLayer:
    """What the model would predict if it stopped after this layer, counting from 1."""

    layer: int
    top: list[tuple[int, float]]  # Token and probability.
    prob: float  # Of the token under inspection.
    rank: int


@dataclass(frozen=True)
class Inspection:
    distribution: Distribution
    lens: list[LensLayer]
    attention: Floats  # [layer, head, position]


def inspect(context: list[int], token: int, settings: Settings) -> Job[Inspection]:
    reading = yield Read(context, outputs=0, traced=True)
    assert reading.trace
    layers = reading.trace.lens
    lens = [
        LensLayer(
            layer, [(t, p.prob(t)) for t, _ in p.top(LENS_CANDIDATES)], p.prob(token), p.rank(token)
        )
        for layer, p in enumerate(layers, 1)
    ]
    return Inspection(Distribution(layers[-1], context, settings), lens, reading.trace.attention)


def without(context: list[int], start: int, end: int) -> Job[Prediction]:
    """The prediction with context[start:end] removed. No earlier text comes in to fill the gap."""
    ids = context[:start] + context[end:]
    reading = yield Read(ids, disposable=True, patience=Patience.BACKGROUND)
    return reading.predictions[0]
