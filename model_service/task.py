"""A job in the engine: what it is waiting for, and how far that has got."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from model_service.cache import Entry, PrefixCache
from model_service.jobs import Job, Patience, Read
from model_service.network import Network

SCORING_COST = 0.5  # Scoring a position, as a share of running a token through the layers.


@dataclass(eq=False)
class Task:
    job: Job[Any]
    network: Network
    owner: str
    slot: str | None = None  # A newer task in the same owner's slot cancels this one.
    future: Future[Any] = field(default_factory=Future)
    read: Read = field(default_factory=lambda: Read([]))
    entry: Entry | None = None
    helper: "Task | None" = None  # Runs the read's upcoming input.
    waiting_since: float = field(default_factory=time.monotonic)  # Its lane last had a reading.
    sliced: float = field(default_factory=time.monotonic)  # It last had a share of a pass.

    @property
    def key(self) -> tuple[str, str]:
        return self.network.key, self.owner

    @property
    def is_reply(self) -> bool:
        return self.read.patience == Patience.REPLY

    @property
    def lane(self) -> tuple[str, int]:
        """Tasks in a lane wait as one, so a long backlog earns its owner nothing."""
        return self.owner, self.read.patience

    def waited(self, now: float) -> float:
        return now - max(self.waiting_since, self.read.due)

    def cost(self, cache: PrefixCache) -> float:
        """The work left in the current read, in rows."""
        ids = self.read.ids
        if self.entry:
            known, scored = len(self.entry.sequence.ids), self.entry.sequence.scored
        else:
            entry, known = cache.best(self.key, ids)
            scored = min(max(0, known - 1), entry.sequence.scored) if entry else 0
        unscored = max(0, len(ids) - 1 - scored) if self.read.scored else 0
        return max(1, max(0, len(ids) - known) + SCORING_COST * unscored, self.read.outputs / 2)

    def take_sequence(self, cache: PrefixCache) -> None:
        read = self.read
        self.entry = cache.take(
            self.key, self.network.shape, read.ids, redo_last=read.traced, copy=read.disposable
        )

    def release_sequence(self, cache: PrefixCache) -> None:
        if self.entry:
            cache.give_back(self.entry, keep=not self.read.disposable)
            self.entry = None
