from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from accounts import guests
from accounts.models import User
from chat import conversations
from chat.rendering.controls import controls
from guide import experiments
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL, Settings
from model_service.template import PRIMER

DRAGGED = ("temperature", "top_k", "top_p")


@require_safe
def about(request: HttpRequest) -> HttpResponse:
    """The text is for anyone. The figures and diagrams join it once the model has loaded."""
    name = conversations.model_named(request.GET.get("model", DEFAULT_MODEL), 404)
    shelf = library().shelves[name]
    context: dict[str, Any] = {"shelf": shelf, "models": list(library().shelves), "primer": PRIMER}
    try:
        guests.visitor(request)
        library().load(name)
        context["model"] = shelf.model
    except guests.SignInRequired:
        context["needs_sign_in"] = True
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh() if shelf.model else HttpResponse(status=204)
    context["defaults"] = {control["name"]: control for control in controls(Settings())}
    neutral = controls(Settings(temperature=1, top_k=100, top_p=1))
    context["sliders"] = [control for control in neutral if control["name"] in DRAGGED]
    return render(request, "guide/about.html", context)


@require_safe
def catalogue(request: HttpRequest) -> HttpResponse:
    found, faults = experiments.catalogue()
    is_teacher = request.user.is_staff or not User.objects.filter(is_staff=True).exists()
    context = {"experiments": found, "faults": faults if is_teacher else {}}
    return render(request, "guide/experiments.html", context)


@require_POST
def begin(request: HttpRequest, slug: str) -> HttpResponse:
    conversation = experiments.prepare(slug, _experiment(slug), guests.owner(request))
    return HttpResponseClientRedirect(conversation.get_absolute_url())


@require_GET
def card(request: HttpRequest, slug: str) -> HttpResponse:
    """Shown above the conversation. A teacher may have removed its file since."""
    experiment = experiments.catalogue()[0].get(slug)
    return render(request, "guide/card.html", {"experiment": experiment})


def _experiment(slug: str) -> experiments.Experiment:
    if experiment := experiments.catalogue()[0].get(slug):
        return experiment
    raise Http404
