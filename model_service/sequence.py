"""What the model has worked out about one run of tokens, from position 0."""

from dataclasses import dataclass

import numpy as np
import torch

from model_service.pages import own_pages

GROWTH = 64


@dataclass(frozen=True)
class Shape:
    layers: int
    kv_heads: int
    slots: int  # The length of one cached key or value.
    width: int
    dtype: torch.dtype
    device: torch.device


class Sequence:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.ids: list[int] = []
        self.scored = 0  # scores[:scored] are known.
        self._allocate(0)

    @property
    def nbytes(self) -> int:
        return self.kv.nbytes + self.hidden.nbytes

    def truncate(self, length: int) -> None:
        del self.ids[length:]
        self.scored = min(self.scored, max(0, length - 1))

    def copy_from(self, source: "Sequence", length: int, room: int) -> None:
        """Take the first `length` positions of `source`, into new storage for `room` or more."""
        kv, hidden, scores = source.kv, source.hidden, source.scores
        self.ids, self.scored = source.ids[:], source.scored
        self.truncate(length)
        self._allocate((room // GROWTH + 1) * GROWTH)
        self.kv[..., :length, :] = kv[..., :length, :]
        self.hidden[:length] = hidden[:length]
        self.scores[:length] = scores[:length]

    def reserve(self, room: int) -> None:
        if room > self.capacity:
            self.copy_from(self, len(self.ids), room)

    def _allocate(self, capacity: int) -> None:
        shape = self.shape
        self.capacity = capacity
        size = (shape.layers, 2, shape.kv_heads, capacity, shape.slots)
        self.kv = own_pages(size, shape.dtype, shape.device)
        self.hidden = own_pages((capacity, shape.width), torch.float32, shape.device)
        # At each position: the next token's log-probability, and the prediction's entropy.
        self.scores = np.empty((capacity, 2), np.float32)
