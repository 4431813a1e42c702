"""Runs a request's choices on the engine, and reports their pieces as they come."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from accounts.refusals import Refusal
from api.v1.schemas import MAX_CHOICES, Request
from api.v1.tally import Tally
from model_service import metrics
from model_service.generation import Choice, Ending, Generation
from model_service.jobs import Job
from model_service.library import Model
from model_service.sampling import Bias
from model_service.settings import MAX_CONTEXT, Settings


@dataclass(frozen=True)
class Piece:
    """One token of a prompt or a reply, with the model's own log-probabilities."""

    token: int
    text: str
    logprob: float | None = None
    top: Sequence[tuple[int, float]] = ()


@dataclass
class Update:
    """News of one choice."""

    index: int
    pieces: list[Piece] = field(default_factory=list)
    finish_reason: str | None = None


@dataclass
class Run:
    model: Model
    owner: str
    request: Request
    prompts: list[list[int]]
    max_tokens: int
    alternatives: int | None
    echo: bool = False
    stops: Sequence[str] = ()
    generated: int = 0

    def __post_init__(self) -> None:
        size, longest = len(self.model.vocabulary), max(map(len, self.prompts))
        if len(self.prompts) * self.request.n > MAX_CHOICES:
            raise Refusal(f"n: Prompts times n can be {MAX_CHOICES} at most.", field="n")
        if longest + self.max_tokens > MAX_CONTEXT:
            raise Refusal(
                f"This model's maximum context length is {MAX_CONTEXT} tokens, but the prompt has "
                f"{longest} and max_tokens is {self.max_tokens}.",
                field="prompt",
            )
        given = {
            "prompt": [t for ids in self.prompts for t in ids],
            "logit_bias": self.request.logit_bias,
        }
        for name, tokens in given.items():
            if not all(0 <= token < size for token in tokens):
                raise Refusal(f"{name}: Token ids run from 0 to {size - 1}.", field=name)

    @property
    def count(self) -> int:
        return len(self.prompts) * self.request.n

    def usage(self) -> dict[str, int]:
        prompt, made = sum(map(len, self.prompts)), self.generated
        return {"prompt_tokens": prompt, "completion_tokens": made, "total_tokens": prompt + made}

    async def updates(self) -> AsyncGenerator[list[Update], None]:
        """Whatever has arrived since last time. Closing the iterator frees the engine."""
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Update | Future[None]]()

        def post(news: Update | Future[None]) -> None:
            loop.call_soon_threadsafe(queue.put_nowait, news)

        tally = Tally(self.owner)
        seed = secrets.randbits(63) if self.request.seed is None else self.request.seed
        futures = [
            self.model.submit(self.owner, self._job(i, seed, post)) for i in range(self.count)
        ]
        try:
            for future in futures:
                future.add_done_callback(post)
            running = len(futures)
            while running:
                news = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                running -= len([item.result() for item in news if isinstance(item, Future)])
                updates = [item for item in news if isinstance(item, Update)]
                await tally.add(sum(len(update.pieces) for update in updates))
                yield updates
        finally:
            tally.close()
            for future in futures:
                future.cancel()

    def _job(self, index: int, seed: int, post: Callable[[Update], None]) -> Job[None]:
        request, (number, sample) = self.request, divmod(index, self.request.n)
        if self.echo:
            post(Update(index, (yield from self._echo(self.prompts[number]))))
        generation = Generation(
            vocabulary=self.model.vocabulary,
            prompt=self.prompts[number],
            settings=self._settings(),
            seed=(seed + sample) % 2**64,
            emit=lambda choice: post(Update(index, [self._piece(choice)])),
            stops=[*request.stops, *self.stops],
            bias=Bias(request.logit_bias, request.presence_penalty, request.frequency_penalty),
        )
        ending = yield from generation.run()
        last = [self._piece(generation.eos)] if generation.eos else []
        self.generated += len(generation.ids) + len(last)
        post(Update(index, last, "length" if ending == Ending.LENGTH else "stop"))

    def _settings(self) -> Settings:
        given = self.request.model_dump(
            include={"temperature", "top_p", "repetition_penalty", "penalty_rule"}
        )
        return Settings().but(
            **given,
            top_k=self.request.top_k if self.request.top_k > 0 else len(self.model.vocabulary),
            max_new_tokens=self.max_tokens,
            max_context_tokens=MAX_CONTEXT,
            seconds_per_token=0,
        )

    def _echo(self, ids: list[int]) -> Job[list[Piece]]:
        texts = self.model.vocabulary.texts(ids)
        if self.alternatives is None:
            return list(map(Piece, ids, texts))
        scores = yield from metrics.echo(ids, self.alternatives)
        rest = zip(ids[1:], texts[1:], scores, strict=True)
        return [
            Piece(ids[0], texts[0]),
            *(Piece(token, text, *score) for token, text, score in rest),
        ]

    def _piece(self, choice: Choice) -> Piece:
        prediction, token = choice.distribution.prediction, choice.token_id
        top = prediction.top(self.alternatives) if self.alternatives else ()
        return Piece(token, choice.text, float(prediction.logprobs[token]), top)
