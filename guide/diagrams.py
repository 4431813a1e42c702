"""The guide's live diagrams. Each runs the code that the chat does, on the reader's own text."""

from typing import TypeVar

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from accounts import guests
from accounts.text import checked
from chat.models import Conversation
from chat.rendering import moments
from chat.views import access
from model_service import jobs, metrics
from model_service.apps import library
from model_service.jobs import Job
from model_service.library import Model
from model_service.sampling import Distribution
from model_service.settings import Settings

T = TypeVar("T")
MAX_WORD, MAX_SENTENCE = 40, 200


@require_POST
def merges(request: HttpRequest) -> HttpResponse:
    model, text, _ = _read(request, MAX_WORD)
    steps = model.vocabulary.merges(text)
    rows = [(step, [model.vocabulary.label(token) for token in step.ids]) for step in steps]
    return render(request, "guide/merges.html", {"rows": rows if text else []})


@require_POST
def sampling(request: HttpRequest) -> HttpResponse:
    model, text, settings = _read(request, MAX_SENTENCE)
    context = {}
    if ids := model.vocabulary.encode(text):
        prediction = _run(request, model, jobs.predict(ids))
        distribution = Distribution(prediction, ids, settings.but(repetition_penalty=1))
        top = moments.top_k(model.vocabulary, distribution.candidates())
        context = {"top": top, "kept": len(distribution.probs), "size": len(model.vocabulary)}
    return render(request, "guide/sampling.html", context)


@require_POST
def losses(request: HttpRequest) -> HttpResponse:
    model, text, _ = _read(request, MAX_SENTENCE)
    vocabulary, context = model.vocabulary, {}
    if len(ids := vocabulary.encode(text)) > 1:
        logprobs = _run(request, model, metrics.score(ids)).logprobs
        tallest = max(10.0, -float(logprobs.min()))
        labels = [vocabulary.label(token) for token in ids]
        rows = zip(labels[1:], (-logprobs).tolist(), (-logprobs / tallest).tolist(), strict=True)
        context = {
            "first": labels[0],
            "rows": list(rows),
            "loss": -float(logprobs.mean()),
            "perplexity": metrics.perplexity(logprobs),
        }
    return render(request, "guide/losses.html", context)


def _read(request: HttpRequest, limit: int) -> tuple[Model, str, Settings]:
    settings = access.settings_in(request, Conversation())
    return library().model(settings.model), checked(request.POST.get("text", ""), limit), settings


def _run(request: HttpRequest, model: Model, job: Job[T]) -> T:
    owner = access.engine_owner(request, Conversation(owner=guests.visitor(request)))
    return model.answer(owner, job)
