from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from accounts.refusals import Refusal
from accounts.text import checked
from memory import jobs
from memory.lab import charts, runs
from memory.lab.recipe import Recipe
from memory.models import Collection, Run, State
from memory.views import access

FIELDS = Recipe.model_json_schema()["properties"]
CROWDING = {
    "mean_cosine": "Mean cosine between two passages",
    "nearest_cosine": "Mean cosine with the nearest passage",
    "twins": "Share with a neighbour above 0.9",
    "dimensions": "Effective dimensions",
}


@require_GET
def lab(request: HttpRequest, pk: int) -> HttpResponse:
    context = _runs(request, access.collection(request, pk)) | {"fields": FIELDS}
    page = "memory/runs.html" if request.headers.get("HX-Request") else "memory/lab.html"
    return render(request, page, context)


@require_POST
def start(request: HttpRequest, pk: int) -> HttpResponse:
    collection = access.collection(request, pk)
    runs.start(collection, Recipe.model_validate(request.POST.dict()))
    return render(request, "memory/runs.html", _runs(request, collection))


def _runs(request: HttpRequest, collection: Collection) -> dict[str, Any]:
    """The newest are overlaid, apart from those that have been unticked."""
    found = list(collection.runs.only("recipe", "state", "error", "stage", "epochs", "collection"))
    jobs.wake(collection.owner_id)
    values = request.POST or request.GET
    hidden = {*values.getlist("listed")} - {*values.getlist("shown")}
    shown = [run for run in found if str(run.pk) not in hidden][: charts.GROUPS][::-1]
    return {
        "collection": collection,
        "runs": [(r, Recipe(**r.recipe), shown.index(r) if r in shown else None) for r in found],
        "charts": [charts.curves(shown, measure) for measure in ("loss", "similarity")],
        "is_busy": any(run.is_unfinished for run in found),
    }


@require_GET
def run(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.run(request, pk)
    jobs.wake(found.collection.owner_id)
    context: dict[str, Any] = {
        "run": found,
        "recipe": Recipe(**found.recipe),
        "charts": [charts.curves([found], measure) for measure in ("loss", "similarity")],
    }
    if request.headers.get("HX-Request"):
        is_live = found.is_unfinished
        return (
            render(request, "memory/progress.html", context)
            if is_live
            else HttpResponseClientRefresh()
        )
    if found.picture:
        before, after = (found.picture[side]["crowding"] for side in ("before", "after"))
        context["crowding"] = [
            (title, 0 if key == "dimensions" else 3, before[key], after[key])
            for key, title in CROWDING.items()
        ]
    return render(request, "memory/run.html", context)


@require_GET
def maps(request: HttpRequest, pk: int) -> HttpResponse:
    found = _finished(request, pk)
    projection = "pca" if request.GET.get("projection") == "pca" else "umap"
    scatter = charts.scatter(found, projection, request.GET.get("colour", "cluster"))
    return render(request, "memory/maps.html", scatter | {"projection": projection.upper()})


@require_GET
def search(request: HttpRequest, pk: int) -> HttpResponse:
    found, text = _finished(request, pk), checked(request.GET.get("q", ""), 1_000)
    sides = zip(("Before", "After"), runs.search(found, text), strict=True) if text.strip() else ()
    return render(request, "memory/sides.html", {"sides": list(sides)})


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    found = access.run(request, pk)
    found.note(state=State.CANCELLED)
    return HttpResponseClientRefresh()


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    runs.resume(access.run(request, pk))
    return HttpResponseClientRefresh()


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    access.run(request, pk).delete()
    return HttpResponseClientRefresh()


def _finished(request: HttpRequest, pk: int) -> Run:
    found = access.run(request, pk)
    if not found.picture:
        raise Refusal("This run has not finished.", 409)
    return found
