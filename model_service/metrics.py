"""Measurements of a text: perplexity, and what the panels show before anything is sent."""

from dataclasses import dataclass

import numpy as np

from model_service.jobs import Job, Patience, Read, Scores
from model_service.sampling import Candidate, Distribution, Floats
from model_service.settings import Settings

PREPARE_TOKENS = 16  # A draft this close to moving the window has the next one prepared.
CHUNK = 64  # Positions predicted at once. Each takes 200 kB.


@dataclass(frozen=True)
class Preview:
    candidates: list[Candidate]
    scores: Scores | None


def perplexity(logprobs: Floats) -> float | None:
    return float(np.exp(-logprobs.mean(dtype=np.float64))) if len(logprobs) else None


def running_perplexity(logprobs: Floats) -> list[float]:
    """The perplexity of the first two tokens, the first three, and so on."""
    means = logprobs.cumsum(dtype=np.float64) / np.arange(1, len(logprobs) + 1)
    return list(np.exp(-means).tolist())


def preview(
    context: list[int], settings: Settings, *, candidates: bool, scored: bool
) -> Job[Preview]:
    upcoming = settings.window.upcoming(context, PREPARE_TOKENS)
    reading = yield Read(context, outputs=int(candidates), scored=scored, upcoming=upcoming)
    found = [
        c for p in reading.predictions for c in Distribution(p, context, settings).candidates()
    ]
    return Preview(found, reading.scores)


def score(context: list[int]) -> Job[Scores]:
    reading = yield Read(context, outputs=0, scored=True)
    assert reading.scores
    return reading.scores


def echo(ids: list[int], alternatives: int) -> Job[list[tuple[float, list[tuple[int, float]]]]]:
    """For each token after the first: its log-probability, and the likeliest in its place."""
    found = []
    for start in range(1, len(ids), CHUNK):
        tokens = ids[start : start + CHUNK]
        known = ids[: start + len(tokens) - 1]
        reading = yield Read(known, outputs=len(tokens), patience=Patience.BACKGROUND)
        for token, prediction in zip(tokens, reading.predictions, strict=True):
            found.append((float(prediction.logprobs[token]), prediction.top(alternatives)))
    return found
