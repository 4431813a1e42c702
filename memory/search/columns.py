"""Arrays that grow at the end, and the links from each passage to the ones around it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Rows = NDArray[np.intp]

# What a passage lends to itself, to the four after it, and to the four before it.
REACH = 4
_FADING = 0.65 ** np.arange(REACH)
SHARES = np.array([1, *0.45 * _FADING, *0.33 * _FADING], np.float32)[:, None]


class Column:
    """Row 0 is all zeros and stands for no passage, so a link can always be followed."""

    def __init__(self, dtype: DTypeLike, *width: int) -> None:
        self._room = self.values = np.zeros((1, *width), dtype)

    def extend(self, rows: ArrayLike) -> None:
        rows = np.asarray(rows)
        start, end = len(self.values), len(self.values) + len(rows)
        if end > len(self._room):
            self._room = np.empty((end + end // 2, *self._room.shape[1:]), self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = rows
        self.values = self._room[:end]


class Links:
    def __init__(self) -> None:
        self.before, self.after = Column(np.int32), Column(np.int32)
        self._last: dict[int, int] = {}

    def extend(self, documents: list[int]) -> None:
        """Each new row follows the last one of its document."""
        rows, before = len(self.before.values) + np.arange(len(documents)), []
        for row, document in zip(rows.tolist(), documents, strict=True):
            before.append(self._last.get(document, 0))
            self._last[document] = row
        self.before.extend(before)
        self.after.extend(np.zeros(len(rows)))
        self.after.values[before] = rows
        self.after.values[0] = 0

    def reach(self, rows: Rows) -> NDArray[Any]:
        """[share, row]: the rows that these lend to, in the order of SHARES."""
        found = [rows]
        for links in (self.after.values, self.before.values):
            step = rows
            for _ in range(REACH):
                found.append(step := links[step])
        return np.stack(found)
