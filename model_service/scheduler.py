"""Chooses what goes into the next forward pass.

Paced tokens that are due always go. The rest of the pass is filled by rank, with long reads in
slices, and is sized to end before the next paced token. Rank favours replies, small reads, owners
who have used little, and those who have waited.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from model_service.cache import PrefixCache
from model_service.jobs import Patience
from model_service.task import Task

AT_ONCE = 16  # Tasks of one owner that may run together.
SHORT = 24  # A read of at most this many rows is never sliced.
SHORTEST_STEP, LONGEST_STEP = 0.05, 0.15  # Seconds.
FIXED_ROWS = 10  # Reading the weights takes about as long as computing this many rows.
SHARE_ROWS = 2  # Handing out one reading, and answering its request, takes about this many.
GUESS_ROWS = 8  # Below this, rows are cheap enough to spend on guesses.
BASE_COST = 100  # Rows added to every cost, so that tiny previews cannot outrank every reply.
LONG_WAIT = 3.0  # Seconds.
OVERLOAD_OWNERS = 5  # So many have had a long wait for a reply's token.
MEMORY_SECONDS = 2.0  # How long an owner's use counts against them.


@dataclass
class Share:
    """A task's part in one pass."""

    task: Task
    rows: float
    guesses: int = 0


class Scheduler:
    def __init__(self, cache: PrefixCache) -> None:
        self.cache = cache
        self._row_seconds: defaultdict[str, float] = defaultdict(lambda: 0.002)
        self._usage: dict[str, float] = {}

    def plan(self, tasks: list[Task], now: float) -> list[Share]:
        """The next pass, which is for one model. Each task in it holds a sequence."""
        costs = {task: task.cost(self.cache) for task in self._ready(tasks, now)}
        if not costs:
            return []
        due = [task for task, cost in costs.items() if task.read.due and cost <= SHORT]
        others = sorted(costs.keys() - due, key=lambda task: self._rank(task, costs[task], now))
        network = (due or others)[0].network
        shares = [Share(task, costs[task]) for task in due if task.network is network]

        wait = min((task.read.due - now for task in tasks if task.read.due > now), default=math.inf)
        if not due and wait < SHORTEST_STEP / 2:
            return []
        seconds = SHORTEST_STEP if due else min(LONGEST_STEP, 0.8 * wait)
        if _is_overloaded(others, now):  # Long passes get more done, at some cost to the pace.
            seconds = 2 * LONGEST_STEP
        rows = seconds / self._row_seconds[network.key] - FIXED_ROWS
        rows = max(rows - sum(SHARE_ROWS + share.rows for share in shares), GUESS_ROWS)
        shares += self._fill([task for task in others if task.network is network], costs, rows)

        spare = GUESS_ROWS - math.ceil(sum(share.rows for share in shares))
        for share in shares:
            if not share.task.entry:
                share.task.take_sequence(self.cache)
            share.guesses = max(0, min(len(share.task.read.guesses), spare))
            spare -= share.guesses
        return shares

    def record(self, shares: list[Share], seconds: float) -> None:
        key, rows = shares[0].task.network.key, sum(SHARE_ROWS + s.rows + s.guesses for s in shares)
        self._row_seconds[key] += 0.2 * (seconds / (rows + FIXED_ROWS) - self._row_seconds[key])
        fade = math.exp(-seconds / MEMORY_SECONDS)
        self._usage = {owner: used * fade for owner, used in self._usage.items() if used > 0.5}
        for share in shares:
            self._usage[share.task.owner] = self._usage.get(share.task.owner, 0) + share.rows

    def _ready(self, tasks: list[Task], now: float) -> list[Task]:
        ready, count, has_room = [], Counter[str](), self.cache.has_room()
        for task in tasks:
            count[task.owner] += 1
            admitted = task.entry or (has_room and count[task.owner] <= AT_ONCE)
            if admitted and task.read.due <= now:
                ready.append(task)
        return ready

    def _rank(self, task: Task, cost: float, now: float) -> float:
        patience = 0.25 if task.read.due else task.read.patience  # A paced reply is running late.
        waited = task.waited(now)
        if waited > LONG_WAIT:  # Or a busy site would never finish a long preview.
            patience = min(patience, Patience.UPCOMING)
        elif not task.is_reply:  # Until then they take turns, which steadies the pace of replies.
            waited = now - task.sliced
        return (BASE_COST + self._usage.get(task.owner, 0) + cost) * patience / (1 + waited)

    @staticmethod
    def _fill(tasks: list[Task], costs: dict[Task, float], rows: float) -> list[Share]:
        """Replies under way go first, in up to three quarters of the pass. Then it is by rank."""
        shares: dict[Task, Share] = {}
        under_way = [t for t in tasks if t.entry and t.is_reply and costs[t] <= SHORT]
        for group, floor in ((under_way, rows / 4), (tasks, 0)):
            for task in group:
                if task not in shares and rows >= floor + 1:
                    cost = costs[task]
                    shares[task] = Share(task, cost if cost <= SHORT else min(cost, rows))
                    rows -= SHARE_ROWS + cost
        return list(shares.values())


def requeue(tasks: list[Task], shares: list[Share], answered: Iterable[Task], now: float) -> None:
    for share in shares:
        share.task.sliced = now
    lanes = {task.lane for task in answered}
    for task in tasks:
        if task.lane in lanes:
            task.waiting_since = now


def _is_overloaded(tasks: list[Task], now: float) -> bool:
    late = (task for task in tasks if task.waited(now) > LONG_WAIT)
    return len({t.owner for t in late if t.is_reply}) >= OVERLOAD_OWNERS
