"""Text as the stems of its words, each hashed to a number."""

import re
from functools import cache, lru_cache
from zlib import crc32

import numpy as np
import Stemmer
from numpy.typing import NDArray

Terms = NDArray[np.uint32]
SPEAKER = re.compile(r"([^\W\d_][\w'’.-]{0,24}(?:,? [\w'’.-]{1,24}){0,2}): ")


def terms(text: str) -> Terms:
    words = re.findall(r"\w\w+", text.casefold())
    return np.array([_term(word) for word in words if word not in _stop_words()], np.uint32)


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+|\n+", text)


def speaker_of(text: str) -> str:
    """The name in a line such as `Laura: Hello`, if there is one."""
    match = SPEAKER.match(text)
    return match[1] if match and all(n[0].isupper() for n in match[1].split()) else ""


@lru_cache(maxsize=2**12)
def name_term(speaker: str) -> int:
    return int(next(iter(terms(speaker)), 0))


@lru_cache(maxsize=2**16)
def _term(word: str) -> int:
    return crc32(Stemmer.Stemmer("english", 0).stemWord(word).encode())  # Not thread-safe to share.


@cache
def _stop_words() -> frozenset[str]:
    from bm25s.stopwords import STOPWORDS_EN_PLUS  # Its package imports scipy and numba.

    return frozenset(STOPWORDS_EN_PLUS)
