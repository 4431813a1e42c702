"""Cutting text into passages, and storing and embedding them."""

from collections.abc import Callable, Iterable, Iterator

from django.db import transaction
from django.db.models.functions import Greatest
from semantic_text_splitter import TextSplitter

from memory.models import Document, Passage
from memory.search import encoders, words
from memory.search.index import Standing

MAX_CHARS = 320  # About 75 tokens, so that one fits in the notes of a default window.
BATCH = 128
_splitter = TextSplitter(MAX_CHARS)


def cut(paragraph: str) -> Iterator[Passage]:
    """Every piece of a long turn keeps its speaker's name."""
    speaker = words.speaker_of(paragraph)
    prefix = f"{speaker}: " if speaker else ""
    pieces = _splitter.chunks(paragraph.removeprefix(prefix))
    return (whole(prefix + piece) for piece in pieces)


def cut_message(text: str, origin: int, *, is_guess: bool) -> list[Passage]:
    found = [whole(piece) for piece in _splitter.chunks(" ".join(text.split()))]
    for passage in found:
        passage.origin = origin
        if is_guess:
            passage.speaker, passage.standing = "CharlesGPT", Standing.GUESSED
        else:
            is_question = passage.text.endswith("?") and not {*".!:;,"} & {*passage.text}
            passage.speaker = "User"
            passage.standing = Standing.ASKED if is_question else Standing.SAID
    return found


def whole(text: str) -> Passage:
    terms = words.terms(text).astype("<u4").tobytes()
    return Passage(text=text, speaker=words.speaker_of(text), terms=terms)


@transaction.atomic
def append(document: Document, passages: Iterable[Passage]) -> None:
    """They can be recalled once they have been embedded."""
    row = Document.objects.filter(pk=document.pk)
    document.size = row.select_for_update().values_list("size", flat=True).get()
    passages = list(passages)
    for position, passage in enumerate(passages, document.size):
        passage.document_id, passage.position = document.pk, position
    Passage.objects.bulk_create(passages, batch_size=1000)
    document.size += len(passages)
    row.update(size=document.size)


def embed(document: Document, go_on: Callable[[], bool]) -> None:
    """Embed waiting passages while `go_on`. Two callers at once only repeat each other's work."""
    while document.embedded < document.size and go_on():
        waiting = document.passages.filter(position__gte=document.embedded).order_by("position")
        batch = list(waiting.only("text", "document")[:BATCH])
        if not batch:  # It has been deleted.
            return
        for passage, vector in zip(batch, encoders.embed([p.text for p in batch]), strict=True):
            passage.vector = vector.astype("<f2").tobytes()
        document.embedded += len(batch)
        with transaction.atomic():
            Passage.objects.bulk_update(batch, ["vector"])
            row = Document.objects.filter(pk=document.pk)
            row.update(embedded=Greatest("embedded", document.embedded))
