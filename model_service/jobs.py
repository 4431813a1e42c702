"""What a job may ask of the engine.

A job is a generator. It yields a `Read` whenever it needs the model, is sent the `Reading`, and
returns its result. It runs on the engine's thread, so it must never block.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from model_service.sampling import Floats, Prediction


class Patience(IntEnum):
    """How readily a read yields to others. The scheduler multiplies its cost by this."""

    REPLY = 1
    UPCOMING = 2
    PREVIEW = 10
    BACKGROUND = 20


@dataclass(frozen=True)
class Read:
    ids: list[int]  # The model's whole input, from position 0.
    outputs: int = 1  # How many of the last positions need a prediction.
    guesses: Sequence[int] = ()  # Likely next tokens, each predicted from if there is room.
    upcoming: list[int] | None = None  # An input that will be needed soon, to run meanwhile.
    scored: bool = False  # Also give every token's log-probability.
    traced: bool = False  # Also give the last position's lens and attention.
    disposable: bool = False  # Nothing will ask for this input again, so do not cache it.
    due: float = 0.0  # For a paced token, the `time.monotonic` at which to run.
    patience: Patience = Patience.PREVIEW


@dataclass(frozen=True)
class Scores:
    """For each token after the first, under the prediction that preceded it."""

    logprobs: Floats
    entropies: Floats


@dataclass(frozen=True)
class Trace:
    lens: list[Prediction]  # After each layer.
    attention: Floats  # [layer, head, position]


@dataclass(frozen=True)
class Reading:
    predictions: list[Prediction]  # The outputs, then one for each guess that was run.
    scores: Scores | None = None
    trace: Trace | None = None


T = TypeVar("T")
Job = Generator[Read, Reading, T]


def warm(ids: list[int], *, scored: bool) -> Job[None]:
    """Only put an input into the cache."""
    yield Read(ids, outputs=0, scored=scored, patience=Patience.UPCOMING)


def predict(ids: list[int]) -> Job[Prediction]:
    reading = yield Read(ids)
    return reading.predictions[0]
