"""Carries one reply from the engine to the channel layer and the database."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from chat.live import checkpoints, node
from chat.models import Message, Status, Token
from model_service.apps import library
from model_service.generation import Choice, Ending, Generation
from model_service.settings import Settings
from model_service.template import Template

logger = logging.getLogger(__name__)


def generation_for(
    reply: Message,
    template: Template,
    settings: Settings,
    emit: Callable[[Choice], None],
    **options: Any,
) -> Generation:
    assert reply.seed is not None
    return Generation(
        vocabulary=template.vocabulary,
        prompt=reply.prompt_ids,
        dropped=reply.prompt_length - len(reply.prompt_ids),
        ids=list(reply.token_ids),
        counted_from=reply.counted_from,
        settings=settings.but(seed=None),  # The reply has a seed of its own by now.
        seed=reply.seed,
        stops=template.stops,
        looks_ahead=True,
        emit=emit,
        **options,
    )


class Runner:
    """Orders and tokens share one queue, so every token is clearly before or after a Stop."""

    def __init__(self, reply: Message, owner: str, settings: Settings, **options: Any) -> None:
        """`options` are further fields of its `Generation`."""
        self.reply, self.owner, self.seed_setting = reply, owner, settings.seed
        self.progress = checkpoints.Progress(
            reply, lambda: self._post("halt", status=Status.STOPPED)
        )
        template = library().template(reply.model)
        self.generation = generation_for(reply, template, settings, self._emit, **options)
        self.inbox = asyncio.Queue[node.Event]()
        self.future: Future[Ending] | None = None

    async def run(self) -> None:
        self.loop = asyncio.get_running_loop()
        try:
            async with node.listening(node.orders(self.reply.pk)) as self.inbox:
                checkpoints.track(self.progress)
                loading = library().load(self.reply.model)
                loading.add_done_callback(lambda done: self._post("loaded", future=done))
                while self.reply.is_active:
                    await self._handle(await self.inbox.get())
        except Exception:
            logger.exception("Reply %s failed.", self.reply.pk)
            checkpoints.track(self.progress)
            if self.reply.is_active:
                self.progress.end(Status.FAILED)
        if self.future:
            self.future.cancel()
        await checkpoints.save([self.progress])
        await node.publish(node.events(self.reply.pk), "done")

    def _post(self, kind: str, **details: Any) -> None:
        self.loop.call_soon_threadsafe(self.inbox.put_nowait, {"type": kind, **details})

    def _emit(self, choice: Choice) -> None:
        self._post("token", token=Token.record(self.reply, choice))

    async def _handle(self, event: node.Event) -> None:
        match event["type"]:
            case "loaded":
                self.future = event["future"].result().submit(self.owner, self.generation.run())
                self.future.add_done_callback(lambda done: self._post("ended", future=done))
            case "token":
                self.progress.add(event["token"])
                await self._announce([event["token"]])
            case "ended":
                ending = event["future"].result()
                if ending == Ending.STEPPED:
                    self.progress.end(Status.PAUSED)
                else:
                    self.progress.end(Status.DONE, ending)
            case "halt":
                self.progress.end(Status(event["status"]))
            case "settings":
                settings = Settings(**event["settings"])
                seed = None if settings.seed == self.seed_setting else settings.seed
                self.generation.settings = settings.but(model=self.reply.model, seed=seed)
            case "watch":
                self.generation.scored = event["perplexity"]
            case "repeat":
                await self._announce([t for t in self.progress.tokens if t.index >= event["start"]])
            case "save":
                await checkpoints.save([self.progress])

    async def _announce(self, tokens: list[Token]) -> None:
        if tokens:  # As one string, because the in-memory layer deep-copies each message.
            records = json.dumps([token.fields() for token in tokens])
            await node.publish(node.events(self.reply.pk), "tokens", records=records)
