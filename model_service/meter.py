"""Counts the tokens that this process generates."""

import time
from collections import deque

SECONDS = 10


class Meter:
    def __init__(self) -> None:
        self.total = 0
        self._times = deque[float](maxlen=50_000)

    def tick(self) -> None:
        self.total += 1
        self._times.append(time.monotonic())

    def per_second(self) -> float:
        since = time.monotonic() - SECONDS
        return sum(moment > since for moment in self._times.copy()) / SECONDS


generated = Meter()
