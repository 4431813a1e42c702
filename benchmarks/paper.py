"""Draws the six figures of docs/memory.md: python -m benchmarks.paper CRD3_FOLDER.

The runs are the lab's own, and are kept in CHARLESGPT_DATA_DIR. Those it finds are not repeated.
"""

import os
import sys
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from matplotlib import pyplot

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "charlesgpt_site.settings")
django.setup()
call_command("migrate", verbosity=0)

from memory.lab.recipe import Recipe  # noqa: E402
from memory.models import Run  # noqa: E402

RECIPES = {
    "progressive": Recipe(),
    "progressive, unshuffled": Recipe(order="fixed"),
    "standard": Recipe(method="standard"),
    "past 95%": Recipe(schedule="long"),
    "BERT": Recipe(encoder="bert-base-uncased"),
    "ours": Recipe(method="expansion"),
}


def completed(recipe: Recipe) -> Run:
    found = Run.objects.filter(collection__name="CRD3", recipe=recipe.model_dump(), state="done")
    if not found.exists():
        files = sorted(Path(sys.argv[1]).glob("*.json"))
        with Path(os.devnull).open("w") as quiet:
            call_command("memory_lab", "paper", "CRD3", *files, stdout=quiet, **recipe.model_dump())
    return found[0]


def maps(number: int, projection: str, *panels: tuple[str, Run, str]) -> None:
    size = (3.6 * len(panels), 3.6)
    figure, axes = pyplot.subplots(1, len(panels), figsize=size, squeeze=False)
    for axis, (title, run, side) in zip(axes[0], panels, strict=True):
        points = zip(*run.picture[side][projection], strict=True)
        axis.scatter(*points, c=run.picture["clusters"], s=4, cmap="Dark2")
        axis.set(title=f"{projection.upper()}: {title}", xticks=[], yticks=[])
    save(figure, number)


def curves(number: int, names: list[str], measures: list[str]) -> None:
    figure, axes = pyplot.subplots(1, len(measures), figsize=(4.5 * len(measures), 3.4))
    for axis, measure in zip(axes, measures, strict=True):
        kind = measure.split("_")[1]
        for name in names:
            epochs = runs[name].epochs
            axis.plot(range(1, len(epochs) + 1), [epoch[measure] for epoch in epochs], label=name)
        axis.axhline(epochs[-1][f"baseline_{kind}"], color="grey", ls=":", label="the mean")
        scale = "log" if kind == "loss" else "linear"
        axis.set(title=measure.replace("_", " ").capitalize(), xlabel="Epoch", yscale=scale)
    axes[0].legend()
    save(figure, number)


def save(figure: Any, number: int) -> None:
    figure.tight_layout()
    figure.savefig(f"docs/figures/{number}.png", dpi=90)


runs = {name: completed(recipe) for name, recipe in RECIPES.items()}
raw, coded = ("raw", runs["progressive"], "before"), ("autoencoder", runs["progressive"], "after")
ours = ("our expansion", runs["ours"], "after")
maps(1, "umap", raw, coded, ours)
maps(2, "umap", ("BERT", runs["BERT"], "before"))
maps(3, "pca", raw, coded, ours)
curves(4, list(RECIPES)[:3], ["train_loss", "validation_loss"])
maps(5, "umap", raw, ("past 95% similarity", runs["past 95%"], "after"))
curves(6, ["progressive"], ["validation_similarity", "validation_loss"])
for name, run in runs.items():
    print(name, len(run.passage_ids), len(run.epochs), run.epochs[-1], sep="; ")
    print(*(run.picture[side]["crowding"] for side in ("before", "after")), sep="\n")
