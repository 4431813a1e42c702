"""How messages become one prompt: an opening, then a label and a body for each message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from model_service.tokens import Vocabulary

PRIMER = """\
CharlesGPT is a useful assistant that answers questions of the user by giving information.
CharlesGPT answers with short, clear, natural sentences, stays on topic, and avoids random symbols.
If a question is broad, CharlesGPT gives a concise definition then one concrete example.
User: What is Python?
CharlesGPT: Python is a high-level programming language used for scripting, web development, \
and data science. For example, you can write a short Python script to read a CSV file and \
compute statistics."""

Render = Callable[[list[dict[str, str]]], str]


@dataclass(frozen=True)
class Part:
    """One message of a prompt."""

    role: str
    label: list[int]
    body: list[int]

    @property
    def ids(self) -> list[int]:
        return self.label + self.body


@dataclass(frozen=True)
class Template:
    vocabulary: Vocabulary
    opening: list[Part]
    labels: dict[str, list[int]]
    gap: str  # Stands between a label and its text, and belongs to the text's first token.
    stops: tuple[str, ...]  # The model has begun somebody else's turn.

    @classmethod
    def plain(cls, vocabulary: Vocabulary) -> Self:
        """The `User:` and `CharlesGPT:` lines that a base model continues."""
        encode = vocabulary.encode
        lines = {"user": "\nUser:", "assistant": "\nCharlesGPT:", "system": "\nNotes:"}
        labels = {role: encode(line) for role, line in lines.items()}
        labels["notes"] = labels["system"]
        opening = [
            Part("user", encode("User:"), encode(" Introduce yourself")),
            Part("assistant", labels["assistant"], encode(" " + PRIMER)),
        ]
        stops = tuple(blank + line for line in lines.values() for blank in ("\n", ""))
        return cls(vocabulary, opening, labels, " ", stops)

    @classmethod
    def learned(cls, vocabulary: Vocabulary, render: Render) -> Self:
        """A model's own chat template, read off what it puts between marked messages."""
        mark = "\ue000"

        def between(*roles: str) -> list[str]:
            return render([{"role": role, "content": mark} for role in roles]).split(mark)

        first, assistant, user, _ = between("user", "assistant", "user")
        if not first.endswith(user):
            raise ValueError("its chat template does not open with a system message")
        encode = vocabulary.encode_markup
        start, system = between("system", "user")[0], between("user", "system", "user")[1]
        lines = {
            "user": user,
            "assistant": assistant,
            "system": system,
            "notes": f"{system}Notes: ",
        }
        labels = {role: encode(line) for role, line in lines.items()}
        preamble = encode(first.removesuffix(user).removeprefix(start))
        return cls(vocabulary, [Part("system", encode(start), preamble)], labels, "", ())

    @property
    def is_plain(self) -> bool:
        return bool(self.stops)

    @property
    def opening_ids(self) -> list[int]:
        return [token for part in self.opening for token in part.ids]

    def part(self, role: str, text: str = "") -> Part:
        """A typed message. Without text it is the bare cue."""
        body = self.vocabulary.encode(self.gap + text) if text else []
        return Part(role, self.labels[role], body)

    def prompt(self, messages: list[tuple[str, str]]) -> list[int]:
        """The input that asks for a reply to these (role, text) messages."""
        parts = [self.part(role, text) for role, text in messages]
        opening = self.opening_ids
        if self.opening[0].role == "system" == parts[0].role:
            opening = self.opening[0].label + parts.pop(0).body
        return opening + [t for part in parts for t in part.ids] + self.labels["assistant"]
