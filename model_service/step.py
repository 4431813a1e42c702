"""Runs one planned pass: the layers for new tokens, then the output matrix where it is needed."""

from itertools import chain, islice

import torch

from model_service.attention import Piece
from model_service.jobs import Reading, Scores
from model_service.scheduler import Share
from model_service.task import SCORING_COST, Task

HEAD_ROWS = 32  # Predicted at once. Each row is 200 kB, several times over.


class Work:
    """What one share comes to: tokens to run, positions to score and positions to predict."""

    def __init__(self, share: Share) -> None:
        self.task, read = share.task, share.task.read
        assert share.task.entry
        self.sequence = sequence = share.task.entry.sequence
        length = len(read.ids)

        new = read.ids[len(sequence.ids) :][: int(share.rows)]
        known = min(length, len(sequence.ids) + len(new))
        affordable = sequence.scored + int((share.rows - len(new)) / SCORING_COST)
        self.scoring = range(sequence.scored, min(known - 1, affordable) if read.scored else 0)
        scored = not read.scored or sequence.scored + len(self.scoring) >= length - 1
        self.complete = known == length and scored

        guesses = list(read.guesses[: share.guesses]) if self.complete and new else []
        self.piece = Piece(sequence, new + guesses, traced=read.traced and self.complete)
        self.outputs = range(length - read.outputs, length + len(guesses) if self.complete else 0)


def run(shares: list[Share]) -> dict[Task, Reading]:
    """The readings of the tasks whose reads this pass completes."""
    network, works = shares[0].task.network, [Work(share) for share in shares]
    if pieces := [work.piece for work in works if work.piece.ids]:
        network.extend(pieces)
    states = [
        work.sequence.hidden[positions.start : positions.stop]
        for work in works
        for positions in (work.scoring, work.outputs)
        if positions
    ]
    chunks = torch.cat(states).split(HEAD_ROWS) if states else ()
    predictions = chain.from_iterable(map(network.head.predict, chunks))

    readings = {}
    for work in works:
        sequence, read = work.sequence, work.task.read
        for position, prediction in zip(work.scoring, predictions, strict=False):
            following = sequence.ids[position + 1]
            sequence.scores[position] = prediction.logprobs[following], prediction.entropy
            sequence.scored += 1
        if work.complete:
            readings[work.task] = Reading(
                predictions=list(islice(predictions, len(work.outputs))),
                scores=Scores(*sequence.scores[: len(read.ids) - 1].T.copy())
                if read.scored
                else None,
                trace=network.trace(work.piece) if read.traced else None,
            )
    return readings
