"""Lays recalled passages out as the text of a `Notes:` message.

After a few turns a base model repeats its last reply, whatever any note says. It does copy an
example, though, so its notes end with one: the question, answered with the best passage.
"""

from dataclasses import dataclass

from semantic_text_splitter import TextSplitter

from chat.models import Role
from memory.models import Passage
from memory.search import words
from memory.search.index import Standing
from memory.search.ranking import is_asking
from model_service.template import Template

MAX_QUOTES = 3
LEAST_ROOM = 6  # Tokens. Less of a passage says nothing.


@dataclass(frozen=True)
class Page:
    """The room that notes have, in tokens, their label included."""

    template: Template
    room: int
    question: str

    def lay_out(self, passages: list[Passage]) -> tuple[str, dict[int, str]]:
        """The text, and what it quotes of each passage, by its place. The first is the best."""
        question = " ".join(self.question.split())
        example = f"{question}\nCharlesGPT: I remember this: "
        is_wanted = self.template.is_plain and is_asking(question)
        if not is_wanted or self._room_after(example) < self.room / 3:
            example = ""
        texts = [self._worded(passage) for passage in passages]
        best = self._shortened(texts[0], self._room_after(example))
        if not best:
            return "", {}

        def text(listed: dict[int, str]) -> str:
            sections = [" ".join(listed.values()), example and example + best]
            return "\nUser: ".join(filter(None, sections))

        listed: dict[int, str] = {}
        for place, quote in enumerate([best, *texts[1:]]):
            is_new = quote not in listed.values() and len(listed) < MAX_QUOTES
            if is_new and self._room_after(text(listed | {place: quote})) >= 0:
                listed[place] = quote
        return text(listed), {0: best} | listed

    def _worded(self, passage: Passage) -> str:
        """A message loses its questions. A chat model is also told who said it."""
        if not passage.origin:
            return passage.text
        stated = [part for part in words.sentences(passage.text) if not part.endswith("?")]
        text = " ".join(stated) or passage.text
        speaker = "You" if passage.standing == Standing.GUESSED else "The user"
        return text if self.template.is_plain else f'{speaker} said earlier: "{text}"'

    def _room_after(self, text: str) -> int:
        return self.room - len(self.template.part(Role.NOTES, text).ids)

    def _shortened(self, passage: str, room: int) -> str:
        """The part that fits, and shares most words with the question."""
        if room < LEAST_ROOM:
            return ""
        size = self.template.part
        splitter = TextSplitter.from_callback(lambda s: len(size(Role.NOTES, s).body), room)
        wanted = set(words.terms(self.question))
        return max(splitter.chunks(passage), key=lambda part: len(wanted & set(words.terms(part))))
