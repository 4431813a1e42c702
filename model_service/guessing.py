"""Guesses the next tokens from what followed the same words earlier.

A pass over a few rows costs little more than a pass over one, so guesses are checked alongside
the real token. A guess counts only if sampling picks it anyway: the output never changes.
"""

LONGEST_MATCH = 6


def guess(ids: list[int], limit: int) -> list[int]:
    """What followed the latest of the longest earlier matches. A longer match earns more."""
    last, best, source = len(ids) - 1, 0, 0
    for end in [i for i in range(last - 1, -1, -1) if ids[i] == ids[last]]:
        length = 1
        while length < min(LONGEST_MATCH, end + 1) and ids[end - length] == ids[last - length]:
            length += 1
        if length > best:
            best, source = length, end + 1
    period = len(ids) - source
    count = min(limit, (0, 3, 3, 7, 7, 7, 7)[best])  # With the real token, whole tiles of rows.
    return [ids[source + i % period] for i in range(count)]
