"""Sequences kept for reuse, within a memory budget.

Each owner sees only their own, and the shared primer: a common cache would let one person detect
another's prompt by timing.
"""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from model_service.sequence import Sequence, Shape
from model_service.tokens import shared_length

EVERYONE = ""
SLACK = 48  # A sequence is overwritten if that loses no more tokens than this, and else copied.


@dataclass(eq=False)
class Entry:
    sequence: Sequence
    key: tuple[str, str]  # (model, owner)
    busy: bool = False
    used: float = 0.0


class PrefixCache:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._entries: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)

    def entries(self) -> list[Entry]:
        return [entry for entries in list(self._entries.values()) for entry in entries]

    def has_room(self) -> bool:
        return sum(entry.sequence.nbytes for entry in self.entries() if entry.busy) < self.budget

    def best(self, key: tuple[str, str], ids: list[int]) -> tuple[Entry | None, int]:
        """The entry that shares the longest prefix with `ids`, and that prefix's length."""
        entries = self._entries.get(key, []) + self._entries.get((key[0], EVERYONE), [])
        matches = [(entry, shared_length(entry.sequence.ids, ids)) for entry in entries]
        return max(
            matches,
            key=lambda m: (m[1], not m[0].busy, m[0].key == key, -len(m[0].sequence.ids)),
            default=(None, 0),
        )

    def take(
        self, key: tuple[str, str], shape: Shape, ids: list[int], *, redo_last: bool, copy: bool
    ) -> Entry:
        """Lend a sequence that either is a prefix of `ids` or begins with all of them."""
        entry, shared = self.best(key, ids)
        shared = min(shared, len(ids) - redo_last)
        lost = len(entry.sequence.ids) - shared if entry and shared < len(ids) else 0
        if entry is None or entry.busy or entry.key != key or copy or lost > min(SLACK, shared):
            sequence = Sequence(shape)
            if entry:
                sequence.copy_from(entry.sequence, shared, len(ids))
            entry = Entry(sequence, key)
            self._entries[key].append(entry)
        elif lost:
            entry.sequence.truncate(shared)
        entry.busy = True
        return entry

    def give_back(self, entry: Entry, *, keep: bool) -> None:
        entry.busy, entry.used = False, time.monotonic()
        if not keep:
            self._drop(entry)

    def trim(self) -> None:
        """Evict what has been idle longest, from the owners who hold the most."""
        entries, held = self.entries(), Counter[str]()
        for entry in entries:
            held[entry.key[1]] += entry.sequence.nbytes
        idle = [entry for entry in entries if not entry.busy and entry.key[1] != EVERYONE]
        while idle and held.total() > self.budget:
            now = time.monotonic()
            entry = max(idle, key=lambda entry: (now - entry.used) * held[entry.key[1]])
            idle.remove(entry)
            held[entry.key[1]] -= entry.sequence.nbytes
            self._drop(entry)

    def _drop(self, entry: Entry) -> None:
        self._entries[entry.key].remove(entry)
        if not self._entries[entry.key]:
            del self._entries[entry.key]
