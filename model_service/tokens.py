"""Text to token ids and back, for byte-level BPE tokenizers.

A token is a run of bytes, and may hold only part of a character. Its *text* is the characters
that it completes, which may be none. Its *label* names it alone, and is never blank.
"""

import codecs
import hashlib
import json
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from tokenizers import Tokenizer

GLYPHS = {"\n": "↵", "\r": "↵", "\t": "→", " ": "␣"}


class Merge(NamedTuple):
    """A text's tokens after one step of BPE."""

    ids: list[int]
    place: int | None = None  # Of the token that the step made.
    rank: int | None = None  # Of its rule, in the order of learning.


class Vocabulary:
    def __init__(self, tokenizer_json: str, eos_ids: Iterable[int]) -> None:
        from transformers.convert_slow_tokenizer import bytes_to_unicode

        self._markup = Tokenizer.from_str(tokenizer_json)
        self._plain = Tokenizer.from_str(tokenizer_json)
        self._plain.encode_special_tokens = True
        if type(self._plain.decoder).__name__ != "ByteLevel":
            raise ValueError("only byte-level BPE tokenizers are supported")

        to_latin = {ord(character): byte for byte, character in bytes_to_unicode().items()}
        added = self._plain.get_added_tokens_decoder()
        names = [self._plain.id_to_token(i) or "" for i in range(self._plain.get_vocab_size())]
        self.bytes = [
            name.encode() if i in added else name.translate(to_latin).encode("latin-1")
            for i, name in enumerate(names)
        ]
        self.eos_ids = frozenset(eos_ids)
        self.fingerprint = hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]
        self.label = cache(self._label)

    def __len__(self) -> int:
        return len(self.bytes)

    def encode(self, text: str) -> list[int]:
        """Encode what a person wrote: `<|endoftext|>` in it is ordinary text."""
        return self._plain.encode(text, add_special_tokens=False).ids

    def encode_markup(self, text: str) -> list[int]:
        """Encode a template, where special tokens count."""
        return self._markup.encode(text, add_special_tokens=False).ids

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.texts(ids))

    def texts(self, ids: Iterable[int]) -> list[str]:
        return list(map(Decoder(self).feed, ids))

    def merges(self, text: str) -> list[Merge]:
        """From the text's bytes to its tokens, a rule at a time. No rule reaches across words."""
        words = [list(word) for word, _ in self._plain.pre_tokenizer.pre_tokenize_str(text)]

        def ids() -> list[int]:  # A few vocabularies lack some bytes, which label shows as #-1.
            found = (self._plain.token_to_id(piece) for word in words for piece in word)
            return [-1 if token is None else token for token in found]

        steps = [Merge(ids())]
        while possible := [
            (self._ranks[pair], number, i)
            for number, word in enumerate(words)
            for i, pair in enumerate(pairwise(word))
            if pair in self._ranks
        ]:
            rank, number, i = min(possible)
            words[number][i : i + 2] = ["".join(words[number][i : i + 2])]
            steps.append(Merge(ids(), sum(map(len, words[:number])) + i, rank))
        return steps

    @cached_property
    def _ranks(self) -> dict[tuple[str, ...], int]:
        rules = json.loads(self._plain.to_str())["model"]["merges"]
        return {tuple(pair): rank for rank, pair in enumerate(rules)}

    def _label(self, token: int) -> str:
        if not 0 <= token < len(self):
            return f"#{token}"
        if token in self.eos_ids:
            return "<EOS>"
        text = self.bytes[token].decode(errors="backslashreplace").replace("\r\n", "\n")
        return "".join(map(_visible, text)) or "␣"


class Decoder:
    """Gives each token's text in turn. Bytes that make no character give none."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._bytes = vocabulary.bytes
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="ignore").decode

    def feed(self, token: int) -> str:
        return self._decode(self._bytes[token]).replace("\0", "")  # PostgreSQL cannot store NUL.


def _visible(character: str) -> str:
    if character in GLYPHS:
        return GLYPHS[character]
    if unicodedata.category(character)[0] in "CZ" or character in "\ufffd\ufe0e\ufe0f":
        return "".join(f"\\x{byte:02x}" for byte in character.encode())
    return character


def shared_length(left: list[int], right: list[int]) -> int:
    """How many tokens two inputs begin with alike."""
    length = min(len(left), len(right))
    if left[:length] == right[:length]:
        return length
    return next(i for i in range(length) if left[i] != right[i])
