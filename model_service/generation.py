"""Writes one reply, token by token, as a job for the engine."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from model_service.guessing import guess
from model_service.jobs import Job, Patience, Read, Reading
from model_service.meter import generated
from model_service.metrics import perplexity
from model_service.sampling import Bias, Distribution, Floats, Prediction, draw_for
from model_service.settings import Settings
from model_service.stops import StopWatcher
from model_service.tokens import Decoder, Vocabulary

PREPARE_SECONDS = 4.0  # How long before the window moves its next position is run.


class Ending(StrEnum):
    EOS = "eos"
    LENGTH = "length"
    MARKER = "marker"
    STEPPED = "stepped"


@dataclass(frozen=True)
class Choice:
    """One token of a reply, and everything that led to it."""

    index: int
    token_id: int
    text: str
    distribution: Distribution
    settings: Settings  # With the seed that was in force.
    draw: float | None  # None if the token was forced.
    window_start: int
    context_tokens: int
    perplexity: float | None  # Of the window that the token was predicted from.


@dataclass
class Generation:
    """`settings` and `scored` may be changed from any thread, and apply from the next token."""

    vocabulary: Vocabulary
    prompt: list[int]
    settings: Settings
    seed: int  # Used while the settings name none.
    emit: Callable[[Choice], None]
    stops: Sequence[str] = ()
    ids: list[int] = field(default_factory=list)  # The reply so far.
    dropped: int = 0  # How many tokens of the transcript come before `prompt`.
    counted_from: int = 0  # The index from which max new tokens counts.
    forced: Sequence[int] = ()  # Taken in place of the first draws.
    steps: int | None = None  # Pause after this many tokens.
    scored: bool = False
    looks_ahead: bool = False  # At max new tokens, read on to see whether held text is a marker.
    bias: Bias = field(default_factory=Bias)
    eos: Choice | None = None  # The end-of-text token, if drawn. It is no part of the reply.

    def run(self) -> Job[Ending]:
        self._decoder = Decoder(self.vocabulary)
        self._watcher = StopWatcher(self.stops, "".join(map(self._decoder.feed, self.ids)))
        self._held: list[tuple[Choice, int]] = []  # Each with the offset of its text.
        self._first = self._emitted = len(self.ids)
        self._prepared = 0
        ending = self._limit()
        while not ending:
            read = self._next_read()
            ending = self._take(read, (yield read))
        if ending == Ending.MARKER:
            return ending
        self._release(math.inf)
        return (self._held and self._limit_for(self._emitted)) or ending

    def _context(self, settings: Settings) -> tuple[int, list[int]]:
        start = settings.window.start(self.dropped + len(self.prompt) + len(self.ids))
        return start, (self.prompt + self.ids)[start - self.dropped :]

    def _next_read(self) -> Read:
        settings = self.settings
        (start, context), window = self._context(settings), settings.window
        room, pace = window.room(start + len(context)), settings.seconds_per_token
        read = Read(context, scored=self.scored, patience=Patience.REPLY)
        if self.steps or len(self.ids) < self._first + len(self.forced):
            return read
        if not pace:
            return replace(read, guesses=guess(context, min(room, self._end - len(self.ids) - 1)))
        upcoming = window.upcoming(context, PREPARE_SECONDS / pace)
        if upcoming and self._prepared <= start:
            self._prepared = start + window.stride
            read = replace(read, upcoming=upcoming)
        if self._held or self._emitted == self._first:
            return read
        # Replies share a clock, so that they share passes.
        return replace(read, due=math.ceil(time.monotonic() / pace) * pace)

    def _take(self, read: Read, reading: Reading) -> Ending | None:
        """Choose a token from each prediction, while its input proves to be the real one."""
        scores = reading.scores.logprobs if reading.scores else np.empty(0)
        for count, prediction in enumerate(reading.predictions):
            settings = self.settings
            start, context = self._context(settings)
            if context != [*read.ids, *read.guesses[:count]]:
                break
            if ending := self._limit() or self._choose(
                prediction, settings, start, context, scores
            ):
                return ending
            if reading.scores:
                scores = np.append(scores, prediction.logprobs[self.ids[-1]])
        return self._limit()

    def _choose(
        self, prediction: Prediction, settings: Settings, start: int, context: list[int],
        scores: Floats,
    ) -> Ending | None:  # fmt: skip
        index, seed = len(self.ids), self.seed if settings.seed is None else settings.seed
        distribution = Distribution(prediction, context, settings, self.bias.offsets(self.ids))
        forced = self.forced[index - self._first :]
        draw = None if forced else draw_for(seed, index)
        generated.tick()
        token = forced[0] if draw is None else distribution.pick(draw)
        is_eos = token in self.vocabulary.eos_ids
        choice = Choice(
            index=index,
            token_id=token,
            text="" if is_eos else self._decoder.feed(token),
            distribution=distribution,
            settings=settings.but(seed=seed),
            draw=draw,
            window_start=start,
            context_tokens=len(context),
            perplexity=perplexity(scores),
        )
        if is_eos:
            self.eos = choice
            return Ending.EOS
        self.ids.append(token)
        self._held.append((choice, len(self._watcher.text)))
        self._watcher.feed(choice.text)
        self._release(math.inf if forced else self._watcher.safe)
        if self._watcher.stopped and not forced:
            return self._end_at_marker()
        return None

    def _release(self, safe: float) -> None:
        while self._held and not self._limit_for(self._emitted):
            choice, offset = self._held[0]
            if offset + len(choice.text) > safe:
                break
            del self._held[0]
            self._emitted += 1
            self.emit(choice)

    def _end_at_marker(self) -> Ending:
        """A marker may begin inside a token, which then keeps the text that comes before it."""
        choice, offset = self._held[0]
        kept = self._watcher.safe - offset
        if kept > 0:
            if limit := self._limit_for(self._emitted):
                return limit
            self.emit(replace(choice, text=choice.text[:kept]))
        return Ending.MARKER

    @property
    def _end(self) -> int:
        return max(self.counted_from + self.settings.max_new_tokens, self._first + len(self.forced))

    def _limit_for(self, length: int) -> Ending | None:
        """Why a reply of this length can take no more tokens."""
        if length >= self._end:
            return Ending.LENGTH
        return Ending.STEPPED if self.steps and length >= self._first + self.steps else None

    def _limit(self) -> Ending | None:
        return self._limit_for(self._emitted if self.looks_ahead else len(self.ids))
