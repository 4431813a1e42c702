from dataclasses import dataclass
from typing import Self

import numpy as np

from memory.search.encoders import unit
from model_service.sampling import Floats


@dataclass(frozen=True)
class Space:
    """A collection's own way of measuring embeddings. Without a matrix it is the encoder's."""

    mean: Floats | None = None
    matrix: Floats | None = None

    def __call__(self, vectors: Floats) -> Floats:
        import torch  # Numpy's own threads would spin against the model's.

        if self.mean is None or self.matrix is None:
            return vectors
        centred = torch.tensor(vectors - self.mean, dtype=torch.float32)
        return unit((centred @ torch.tensor(self.matrix)).numpy())

    def to_bytes(self) -> bytes:
        assert self.mean is not None and self.matrix is not None
        return np.vstack([self.mean, self.matrix]).astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        values = np.frombuffer(data, "<f4")
        width = int(len(values) ** 0.5)
        return cls(values[:width], values[width:].reshape(width, width)) if width else cls()
