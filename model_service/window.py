"""The part of a transcript that the model sees.

GPT-2's positions are absolute, so moving the window by one token discards its whole cache.
The `stepped` mode therefore moves a quarter of the window at a time.
"""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["stepped", "exact"]


@dataclass(frozen=True)
class Window:
    size: int
    mode: Mode = "stepped"

    @property
    def stride(self) -> int:
        return 1 if self.mode == "exact" or self.size <= 32 else self.size // 4

    def start(self, length: int) -> int:
        """The position of the first token seen, in a transcript of `length` tokens."""
        excess = max(0, length - self.size)
        return -(-excess // self.stride) * self.stride

    def room(self, length: int) -> int:
        """How many more tokens fit before the window moves."""
        return self.start(length) + self.size - length

    def upcoming(self, context: list[int], within: float) -> list[int] | None:
        """What the next window will begin with, if it is at most this many tokens away."""
        is_near = self.stride > 1 and self.size - len(context) < min(within, self.stride)
        return context[self.stride :] if is_near else None

    def cut(self, ids: list[int]) -> list[int]:
        return ids[self.start(len(ids)) :]
