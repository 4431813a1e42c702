"""OpenAI's responses, whole and streamed, for completions and for chat."""

import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import accumulate
from typing import Any

from pydantic_core import to_json

from accounts.refusals import Refusal
from accounts.responses import as_openai
from api.v1.run import Piece, Run, Update

Json = dict[str, Any]


class Completion:
    prefix, kind, chunk_kind = "cmpl", "text_completion", "text_completion"

    def __init__(self, run: Run) -> None:
        self.run, self.spelled = run, run.model.vocabulary.bytes
        self.head = {
            "id": f"{self.prefix}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": run.model.name,
            "system_fingerprint": run.model.revision[:12],
        }
        self.written = Counter[int]()  # Characters so far, for each choice.

    async def whole(self) -> Json:
        merged = [Update(index) for index in range(self.run.count)]
        async with aclosing(self.run.updates()) as batches:
            async for updates in batches:
                for update in updates:
                    merged[update.index].pieces += update.pieces
                    merged[update.index].finish_reason = update.finish_reason
        choices = [self._choice(update, streamed=False) for update in merged]
        return self.head | {"object": self.kind, "choices": choices, "usage": self.run.usage()}

    async def stream(self) -> AsyncIterator[str]:
        try:
            async with aclosing(self.run.updates()) as batches:
                async for updates in batches:
                    yield "".join(self._chunk([self._choice(u, streamed=True)]) for u in updates)
        except Refusal as refusal:
            yield f"data: {to_json({'error': as_openai(refusal)}).decode()}\n\n"
            return
        if self.run.request.stream_options.include_usage:
            yield self._chunk([], usage=self.run.usage())
        yield "data: [DONE]\n\n"

    def _chunk(self, choices: list[Json], **more: Any) -> str:
        body = self.head | {"object": self.chunk_kind, "choices": choices} | more
        return f"data: {to_json(body, ensure_ascii=True).decode()}\n\n"

    def _choice(self, update: Update, *, streamed: bool) -> Json:
        text, offset = (
            "".join(piece.text for piece in update.pieces),
            self.written.get(update.index),
        )
        self.written[update.index] += len(text)
        wanted = self.run.alternatives is not None and (update.pieces or not streamed)
        return {
            "index": update.index,
            **self._content(text, offset, streamed=streamed),
            "logprobs": self._logprobs(update.pieces, offset or 0) if wanted else None,
            "finish_reason": update.finish_reason,
        }

    def _content(self, text: str, offset: int | None, *, streamed: bool) -> Json:
        return {"text": text}

    def _logprobs(self, pieces: list[Piece], offset: int) -> Json:
        return {
            "tokens": [self._name(piece.token) for piece in pieces],
            "token_logprobs": [piece.logprob for piece in pieces],
            "top_logprobs": [
                None
                if p.logprob is None
                else {self._name(t): lp for t, lp in [*p.top, (p.token, p.logprob)]}
                for p in pieces
            ],
            "text_offset": list(accumulate((len(p.text) for p in pieces), initial=offset))[:-1],
        }

    def _name(self, token: int) -> str:
        try:
            return self.spelled[token].decode()
        except UnicodeDecodeError:
            return "bytes:" + "".join(f"\\x{byte:02x}" for byte in self.spelled[token])


class ChatCompletion(Completion):
    prefix, kind, chunk_kind = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _content(self, text: str, offset: int | None, *, streamed: bool) -> Json:
        content = text if offset else text.removeprefix(self.run.model.template.gap)
        role = {"role": "assistant"} if offset is None else {}
        return {"delta" if streamed else "message": role | {"content": content}}

    def _logprobs(self, pieces: list[Piece], offset: int) -> Json:
        def entry(token: int, logprob: float | None) -> Json:
            return {
                "token": self._name(token),
                "logprob": logprob,
                "bytes": list(self.spelled[token]),
            }

        shown = [piece for piece in pieces if piece.token not in self.run.model.vocabulary.eos_ids]
        return {
            "content": [
                entry(p.token, p.logprob) | {"top_logprobs": [entry(*t) for t in p.top]}
                for p in shown
            ]
        }
