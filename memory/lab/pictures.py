"""What a space looks like: flat projections, clusters, and measures of crowding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from memory.search.encoders import unit
from model_service.sampling import Floats

POINTS, CLUSTERS = 1_500, 8


def picture(texts: Sequence[str], before: Floats, after: Floats) -> dict[str, Any]:
    """Of a sample of distinct texts. `rows` says which. Clusters are found before training."""
    from sklearn.cluster import KMeans

    distinct = list({text: row for row, text in enumerate(texts)}.values())
    rows = np.sort(np.random.default_rng(0).permutation(distinct)[:POINTS])
    clusters = KMeans(CLUSTERS, random_state=0).fit_predict(before[rows])
    spaces = {"before": _describe(unit(before[rows])), "after": _describe(unit(after[rows]))}
    return {"rows": rows.tolist(), "clusters": clusters.tolist(), **spaces}


def crowding(vectors: Floats) -> dict[str, float]:
    """Of unit vectors. `dimensions` is how many equally used directions would spread as they do."""
    cosines, others = vectors @ vectors.T, ~np.eye(len(vectors), dtype=bool)
    nearest = np.where(others, cosines, -1).max(1)
    variances = np.linalg.svd(vectors - vectors.mean(0), compute_uv=False) ** 2
    return {
        "mean_cosine": float(cosines[others].mean()),
        "nearest_cosine": float(nearest.mean()),
        "twins": float((nearest > 0.9).mean()),
        "dimensions": float(variances.sum() ** 2 / (variances**2).sum()),
    }


def _describe(vectors: Floats) -> dict[str, Any]:
    from sklearn.decomposition import PCA
    from umap import UMAP  # Takes most of a minute, so never in the web process.

    reducers = {
        "umap": UMAP(metric="cosine", random_state=0, n_jobs=1, compatibility_layout=True),
        "pca": PCA(2, random_state=0),
    }
    flat = {name: reducer.fit_transform(vectors) for name, reducer in reducers.items()}
    return {"crowding": crowding(vectors)} | {name: _scaled(xy) for name, xy in flat.items()}


def _scaled(points: Floats) -> list[list[int]]:
    """From 0 to 1,000."""
    scaled = (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)
    return list((np.nan_to_num(scaled) * 1000).round().astype(int).tolist())
