"""What a run is to do. The page's form and the command's options derive from it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


@dataclass(frozen=True)
class Schedule:
    start: int
    growth: float
    epochs: int
    most_at_start: float  # The share of a small collection that it starts with.
    enough: float = 1.0  # The validation similarity that ends it.


SCHEDULES = {
    "short": Schedule(1_024, 0.10, 50, most_at_start=1 / 16),
    "long": Schedule(12_288, 0.05, 5_000, most_at_start=3 / 4, enough=0.955),
}


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    method: Annotated[
        Literal["progressive", "standard", "expansion"],
        Field(
            title="Method",
            description="The paper's autoencoder, on a growing part of the data or on all of it. "
            "Or the expansion that recall uses.",
        ),
    ] = "progressive"
    encoder: Annotated[
        Literal["all-MiniLM-L6-v2", "bert-base-uncased"],
        Field(title="Encoder", description="BERT is the paper's baseline, and is much slower."),
    ] = "all-MiniLM-L6-v2"
    schedule: Annotated[
        Literal["short", "long"],
        Field(
            title="Schedule",
            description="Short starts with 1,024 items and adds 10% for 50 epochs. Long starts "
            "with 12,288, adds 5%, and ends past 95% similarity or at 5,000 epochs.",
        ),
    ] = "short"
    order: Annotated[
        Literal["shuffled", "fixed"],
        Field(title="Order", description="Shuffled draws a fresh sample for every epoch."),
    ] = "shuffled"

    def __str__(self) -> str:
        how = () if self.method == "expansion" else (self.schedule, self.order)
        return ", ".join([self.method, *how, self.encoder])

    @property
    def max_items(self) -> int:
        return 3_000 if self.encoder == "bert-base-uncased" else 40_000


@dataclass(frozen=True)
class Epoch:
    items: int
    rate: float
    batch: int
    train_loss: float
    validation_loss: float
    baseline_loss: float  # On the validation items, of always predicting the training mean.
    train_similarity: float
    validation_similarity: float
    baseline_similarity: float
