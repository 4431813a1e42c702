"""A flat map of a model's token embeddings, and true neighbours in the full space."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from model_service.jobs import Job, Read
from model_service.library import Model
from model_service.sampling import Floats, largest

LANDMARKS = 5_000
EXTENT = 10_000  # Coordinates are whole numbers from 0 to this.
SYMBOLS = b"\n.,;:!?'\"()-/%$&"


@dataclass(frozen=True)
class TokenMap:
    points: NDArray[np.uint16]  # [token, 2], for the whole vocabulary
    landmarks: NDArray[np.int32]  # The tokens that UMAP was fitted on.

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, points=self.points, landmarks=self.landmarks)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**np.load(io.BytesIO(data)))


def choose_landmarks(model: Model, count: int = LANDMARKS) -> list[int]:
    """The commonest whole words, numbers and punctuation.

    BPE numbers tokens in the order that it merged them, so a low id means a common token. Many of
    those only begin words (" comple"). The model knows which: it expects more letters after them.
    """
    spelled = model.vocabulary.bytes
    continues = np.array([token[:1].islower() for token in spelled])
    newline = model.vocabulary.encode("\n")

    def is_meaningful(token: int) -> Job[bool]:
        text = spelled[token]
        if not (text.startswith(b" ") and text[1:].isalpha()):
            return text.strip().isdigit() or (len(text) == 1 and text in SYMBOLS)
        reading = yield Read([*newline, token], disposable=True)
        return bool(np.exp(reading.predictions[0].logprobs[continues]).sum() < 0.25)

    chosen: list[int] = []
    for tokens in np.array_split(np.arange(len(spelled)), 200):
        verdicts = {t: model.submit("map", is_meaningful(t)) for t in tokens.tolist()}
        chosen += [token for token, verdict in verdicts.items() if verdict.result()]
        if len(chosen) >= count:
            break
    return chosen[:count]


def build(model: Model, count: int = LANDMARKS) -> TokenMap:
    """Fit UMAP on the landmarks, and put every other token beside its nearest one."""
    from umap import UMAP  # Takes most of a minute, so never in the web process.

    embeddings = model.network.embeddings
    vectors = _unit(embeddings - embeddings.mean(0))
    landmarks = np.array(choose_landmarks(model, count), np.int32)
    umap = UMAP(
        n_neighbors=15,
        min_dist=0.35,
        metric="cosine",
        random_state=0,
        n_jobs=1,
        compatibility_layout=True,
    )
    fitted = umap.fit_transform(vectors[landmarks])

    points = np.concatenate(
        [_place(chunk @ vectors[landmarks].T, fitted) for chunk in np.array_split(vectors, 32)]
    )
    points[landmarks] = fitted
    return TokenMap((_spread(points) * EXTENT).round().astype(np.uint16), landmarks)


def shipped_path(model_name: str, revision: str) -> Path:
    return Path(__file__).parent / "maps" / f"{model_name}-{revision[:12]}.npz"


def neighbours(embeddings: Floats, token: int, count: int = 10) -> list[tuple[int, float]]:
    """The tokens whose embeddings have the largest cosine with this one's."""
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))
    cosines = np.einsum("ij,j->i", embeddings, embeddings[token]) / (lengths * lengths[token])
    cosines[token] = -np.inf
    return [(int(other), float(cosines[other])) for other in largest(cosines, count)]


def _place(similarity: Floats, fitted: Floats) -> Floats:
    """Step from the nearest landmark toward the next few. Their plain mean can fall in a void."""
    five = np.argpartition(-similarity, range(5), axis=1)[:, :5]
    home, pull = fitted[five[:, 0]], fitted[five[:, 1:]].mean(1) - fitted[five[:, 0]]
    distance = np.linalg.norm(pull, axis=1, keepdims=True)
    return np.asarray(home + pull * 0.25 / (1 + distance))


def _spread(points: Floats) -> Floats:
    """Scale to 0..1, half by distance and half by rank, or a few far islands take all the room."""
    ranks = np.stack([np.searchsorted(np.sort(axis), axis) for axis in points.T], axis=1)
    return np.asarray(((points - points.min(0)) / np.ptp(points, axis=0) + ranks / len(points)) / 2)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
