import asyncio
from typing import Any, cast

from accounts.refusals import Refusal
from api.base import Caller, loaded, make_api
from api.v1 import shapes
from api.v1.run import Run
from api.v1.schemas import ChatRequest, CompletionRequest
from chat import conversations
from chat.live import streams
from model_service.apps import library
from model_service.settings import MAX_CONTEXT
from model_service.tokens import Vocabulary

v1 = make_api("CharlesGPT's OpenAI-style API", "v1")


@v1.get("/models")
def list_models(request: Caller) -> shapes.Json:
    return {"object": "list", "data": [get_model(request, name) for name in library().shelves]}


@v1.get("/models/{path:name}")
def get_model(request: Caller, name: str) -> shapes.Json:
    found = conversations.model_named(name, 404)
    return {"id": found, "object": "model", "created": 0, "owned_by": "charlesgpt"}


@v1.post("/completions")
async def complete(request: Caller, payload: CompletionRequest) -> Any:
    model = await loaded(request, payload.model, 404)
    prompts = await asyncio.to_thread(_prompts, model.vocabulary, payload)
    owner = str(request.auth.pk)
    run = Run(
        model, owner, payload, prompts, payload.max_tokens, payload.alternatives, payload.echo
    )
    return await _answer(shapes.Completion(run))


@v1.post("/chat/completions")
async def chat(request: Caller, payload: ChatRequest) -> Any:
    """The messages follow the model's own template, or the primer if it has none."""
    model = await loaded(request, payload.model, 404)
    prompt = await asyncio.to_thread(model.template.prompt, [m.as_pair() for m in payload.messages])
    limit = payload.max_completion_tokens or payload.max_tokens or max(1, MAX_CONTEXT - len(prompt))
    owner, stops = str(request.auth.pk), model.template.stops
    run = Run(model, owner, payload, [prompt], limit, payload.alternatives, stops=stops)
    return await _answer(shapes.ChatCompletion(run))


@v1.api_operation(["GET", "POST"], "/{path:rest}", include_in_schema=False)
def unknown(request: Caller, rest: str) -> None:
    raise Refusal("This API has only /v1/models, /v1/completions and /v1/chat/completions.", 404)


async def _answer(shape: shapes.Completion) -> Any:
    return streams.response(shape.stream()) if shape.run.request.stream else await shape.whole()


def _prompts(vocabulary: Vocabulary, payload: CompletionRequest) -> list[list[int]]:
    """As with OpenAI, an empty prompt stands for the start of a document."""
    given = payload.prompt
    is_batch = isinstance(given, list) and given and not isinstance(given[0], int)
    batch = cast("list[str | list[int]]", given if is_batch else [given])
    encoded = [vocabulary.encode(prompt) if isinstance(prompt, str) else prompt for prompt in batch]
    return [ids or [min(vocabulary.eos_ids)] for ids in encoded]
