"""Runs as the coordinates of SVG charts."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

from memory.models import Run

WIDTH, HEIGHT, LEFT, TOP = 400, 200, 56, 10
SERIES = ("train", "validation", "baseline")
GROUPS, LABEL_HEIGHT = 8, 12


@dataclass(frozen=True)
class Curves:
    title: str
    lines: list[dict[str, Any]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curves(runs: list[Run], measure: str) -> Curves:
    """Loss is on a logarithmic scale."""
    is_loss = measure == "loss"

    def scale(value: float) -> float:
        return math.log10(max(value, 1e-9)) if is_loss else value

    series = {
        (number, name): [scale(epoch[f"{name}_{measure}"]) for epoch in run.epochs]
        for number, run in enumerate(runs)
        for name in SERIES
    }
    values = [value for line in series.values() for value in line]
    low, high = (min(values, default=-3), max(values, default=-2)) if is_loss else (0, 1)
    low, high = (low - 0.05, high + 0.05) if is_loss else (min([low, *values]), high)
    epochs = max(map(len, series.values()), default=0)
    step: int = next(s * 10**e for e in count() for s in (1, 2, 5) if 5 * s * 10**e >= epochs)
    last: int = step * max(1, math.ceil(epochs / step))

    def x(epoch: float) -> float:
        return round(LEFT + WIDTH * epoch / last, 1)

    def y(value: float) -> float:
        return round(TOP + HEIGHT * (high - value) / (high - low), 1)

    lines = []
    for (number, kind), line in series.items():
        points = [(x(epoch), y(value)) for epoch, value in enumerate(line, 1)]
        label = (
            {"name": runs[number], "end": [*points[-1]]} if line and kind == "validation" else {}
        )
        path = " ".join(f"{left},{top}" for left, top in points)
        lines.append({"run": number, "kind": kind, "points": path} | label)
    _part_labels([line for line in lines if "end" in line])
    heights = (
        [low + (high - low) * i / 4 for i in range(5)] if is_loss else [i / 4 for i in range(5)]
    )
    return Curves(
        "Loss (log scale)" if is_loss else "Similarity",
        lines,
        [(x(epoch), str(epoch)) for epoch in range(0, last + 1, step)],
        [(y(v), f"{10**v:.2g}" if is_loss else f"{v:.0%}") for v in heights],
    )


def _part_labels(lines: list[dict[str, Any]]) -> None:
    ends = sorted((line["end"] for line in lines), key=lambda end: end[1])
    for upper, lower in pairwise(ends):
        lower[1] = max(lower[1], upper[1] + LABEL_HEIGHT)


def scatter(run: Run, projection: str, colour: str) -> dict[str, Any]:
    """Both spaces' points. A passage that has been deleted is left out."""
    picture = run.picture
    ids = [run.passage_ids[row] for row in picture["rows"]]
    passages = run.passages().only("text", "speaker").in_bulk(ids)
    kept = {i: passages[pk] for i, pk in enumerate(ids) if pk in passages}
    labels = {
        i: passage.speaker if colour == "speaker" else f"Cluster {picture['clusters'][i] + 1}"
        for i, passage in kept.items()
    }
    legend = sorted(name for name, _ in Counter(filter(None, labels.values())).most_common(GROUPS))
    groups = {name: number for number, name in enumerate(legend)}
    points = [
        [passage.text, groups.get(labels[i], GROUPS)]
        + [picture[side][projection][i] for side in ("before", "after")]
        for i, passage in kept.items()
    ]
    return {"points": points, "legend": legend, "has_others": not {*labels.values()} <= {*legend}}
