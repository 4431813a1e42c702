"""One step at a time on any text, with nothing saved. The window is always the last N tokens."""

import asyncio
import secrets

from ninja import Router, Schema
from pydantic import Field

from accounts.refusals import Refusal
from accounts.text import Text
from api.base import Caller, loaded
from chat.rendering import moments
from model_service import jobs, metrics
from model_service.library import Model
from model_service.sampling import Distribution, draw_for
from model_service.settings import DEFAULT_MODEL, Settings

router = Router(tags=["steps"])
MAX_PROMPT_CHARS = 6_000


class TokenizeIn(Schema):
    text: Text
    model: str = DEFAULT_MODEL


class TokenOut(Schema):
    id: int
    label: str


class PieceOut(TokenOut):
    text: str = Field(description="The characters that this token completes.")


class TokensOut(Schema):
    tokens: list[PieceOut]


class CandidateOut(TokenOut):
    prob: float = Field(description="After the sampling settings.")
    model_prob: float = Field(description="The model's own.")


class NextTokenIn(Settings):
    prompt: Text


class NextTokenOut(Schema):
    token: str = Field(description="Empty for EOS, and for part of a character.")
    token_id: int
    token_prob: float
    model_prob: float
    eos: bool
    context_tokens: int
    top_k: list[CandidateOut]


class PerplexityIn(Settings):
    text: Text


class PerplexityOut(Schema):
    perplexity: float | None = Field(description="Null under two tokens.")
    context_tokens: int


@router.post("/tokenize", response=TokensOut)
async def tokenize(request: Caller, payload: TokenizeIn) -> dict[str, object]:
    vocabulary = (await loaded(request, payload.model)).vocabulary
    ids = await asyncio.to_thread(vocabulary.encode, payload.text)
    pieces = zip(ids, vocabulary.texts(ids), strict=True)
    return {"tokens": [{"id": t, "label": vocabulary.label(t), "text": text} for t, text in pieces]}


@router.post("/next-token", response=NextTokenOut)
async def next_token(request: Caller, payload: NextTokenIn) -> dict[str, object]:
    model = await loaded(request, payload.model)
    context, vocabulary = _context(model, payload.prompt, payload), model.vocabulary
    if not context:
        raise Refusal("prompt: It is empty, and the model needs at least one token.")
    prediction = await asyncio.wrap_future(
        model.submit(str(request.auth.pk), jobs.predict(context))
    )
    distribution = Distribution(prediction, context, payload)
    token = distribution.pick(
        draw_for(secrets.randbits(32) if payload.seed is None else payload.seed, 0)
    )
    is_eos = token in vocabulary.eos_ids
    return {
        "token": "" if is_eos else vocabulary.decode([token]),
        "token_id": token,
        "token_prob": distribution.prob(token),
        "model_prob": prediction.prob(token),
        "eos": is_eos,
        "context_tokens": len(context),
        "top_k": moments.top_k(vocabulary, distribution.candidates()),
    }


@router.post("/perplexity", response=PerplexityOut)
async def perplexity(request: Caller, payload: PerplexityIn) -> dict[str, object]:
    model, value = await loaded(request, payload.model), None
    if context := _context(model, payload.text, payload):
        job = metrics.score(context)
        value = metrics.perplexity(
            (await asyncio.wrap_future(model.submit(str(request.auth.pk), job))).logprobs
        )
    return {"perplexity": value, "context_tokens": len(context)}


def _context(model: Model, text: str, settings: Settings) -> list[int]:
    return model.vocabulary.encode(text[-MAX_PROMPT_CHARS:])[-settings.max_context_tokens :]
