"""Holds back text that may be the start of a stop marker, until it is known not to be."""

from collections.abc import Sequence


class StopWatcher:
    def __init__(self, markers: Sequence[str], text: str = "") -> None:
        self.markers = markers
        self.text = text
        self.safe = len(text)  # No marker can claim text[:safe].
        self.stopped = False

    def feed(self, piece: str) -> None:
        before, self.text = len(self.text), self.text + piece
        found = [self.text.find(m, max(0, before - len(m) + 1)) for m in self.markers]
        self.stopped = any(start >= 0 for start in found)
        if self.stopped:
            self.safe = min(start for start in found if start >= 0)
        else:
            self.safe = len(self.text) - max(map(self._begun, self.markers), default=0)

    def _begun(self, marker: str) -> int:
        """How much of the marker the text ends with."""
        lengths = range(len(marker) - 1, 0, -1)
        return next((n for n in lengths if self.text.endswith(marker[:n])), 0)
