"""What mattered: how a token's chances change when one earlier passage is taken out."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from itertools import pairwise

from chat.inspection.inspector import Subject
from chat.transcript import Entry, Transcript
from model_service import inspection, jobs
from model_service.sampling import Prediction

SENTENCE_END = re.compile(r"""[.!?。]["')”]*$|\n""")
FULL_BAR = 8.0  # Bits.


@dataclass(frozen=True)
class Passage:
    start: int  # Positions in the transcript.
    end: int
    text: str


@dataclass(frozen=True)
class Effect:
    passage: Passage
    prob: float  # Without the passage.
    lead: float | None  # Over the rival without the passage, in bits.
    change: float  # In bits: of the lead if there is a rival, and else of the probability.

    @property
    def bar(self) -> float:
        return min(1.0, math.sqrt(abs(self.change) / FULL_BAR))


def passages(transcript: Transcript, subject: Subject, *, sentences: bool) -> list[Passage]:
    """Those inside the window, latest first: they reuse the most of the cache."""
    found = []
    for entry in transcript.entries:
        if entry.end <= subject.start or entry.start >= subject.position:
            continue
        first = entry.body_start if sentences or entry is subject.entry else entry.start
        cuts = [first, *(_sentence_ends(transcript, entry) if sentences else ()), entry.end]
        for left, right in pairwise(cuts):
            start, end = max(left, subject.start), min(right, subject.position)
            text = transcript.vocabulary.decode(transcript.ids[start:end]).strip()
            if text and end - start < len(subject.context):
                found.append(Passage(start, end, text))
    return found[::-1]


async def effects(
    subject: Subject, found: list[Passage], rival: int | None, owner: str
) -> AsyncIterator[Effect]:
    """One passage at a time, so that closing the iterator stops the work."""

    async def run(job: jobs.Job[Prediction]) -> Prediction:
        return await asyncio.wrap_future(subject.model.submit(owner, job))

    def measure(prediction: Prediction) -> float:
        other = 0.0 if rival is None else prediction.logprobs[rival]
        return float(prediction.logprobs[subject.token_id] - other) / math.log(2)

    baseline = measure(await run(jobs.predict(subject.context)))
    for passage in found:
        span = passage.start - subject.start, passage.end - subject.start
        prediction = await run(inspection.without(subject.context, *span))
        value = measure(prediction)
        lead = None if rival is None else value
        yield Effect(passage, prediction.prob(subject.token_id), lead, value - baseline)


def _sentence_ends(transcript: Transcript, entry: Entry) -> Iterator[int]:
    texts = transcript.vocabulary.texts(entry.part.body)
    for position, (text, following) in enumerate(pairwise(texts), entry.body_start + 1):
        if SENTENCE_END.search(text) and ("\n" in text or following[:1].isspace()):
            yield position
