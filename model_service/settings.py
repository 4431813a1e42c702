"""Each setting's name, range, default and help. Sliders, validation and the API derive from it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from model_service.window import Mode, Window

DEFAULT_MODEL = "gpt2"
MAX_CONTEXT = 1024
MAX_SEED = 2**53 - 1  # The largest integer that JavaScript's JSON holds exactly.


def slider(title: str, low: float, high: float, step: float, text: str) -> Any:
    """A number that is clamped to its range, not refused."""
    extra: dict[str, Any] = {"slider": {"min": low, "max": high, "step": step}}
    field = Field(title=title, description=text, json_schema_extra=extra)
    field.metadata.append(AfterValidator(lambda value: type(value)(min(max(value, low), high))))
    return field


class Settings(BaseModel):
    """How a reply is generated. Numbers outside a slider's range are clamped to it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: Annotated[
        str,
        Field(
            title="Model", max_length=200, description="The language model that reads and replies."
        ),
    ] = DEFAULT_MODEL
    temperature: Annotated[
        float,
        slider("Temperature", 0, 2, 0.05, "Higher gives unlikely tokens more of a chance."),
    ] = 0.3
    top_k: Annotated[
        int, slider("Top-k", 1, 100, 1, "Only this many of the likeliest tokens are kept.")
    ] = 30
    top_p: Annotated[
        float,
        slider("Top-p", 0.05, 1, 0.01, "Keeps the fewest tokens that add up to this probability."),
    ] = 0.95
    max_new_tokens: Annotated[
        int, slider("Max new tokens", 1, 500, 1, "A reply ends when it is this long.")
    ] = 60
    max_context_tokens: Annotated[
        int,
        slider("Context length", 1, MAX_CONTEXT, 1, "The most tokens that the model can see."),
    ] = 300
    seconds_per_token: Annotated[
        float,
        slider("Generation speed", 0, 1, 0.05, "Seconds between tokens. 0 is as fast as it can."),
    ] = 0.2
    repetition_penalty: Annotated[
        float,
        slider("Repetition penalty", 1, 2, 0.01, "Makes tokens already in the window less likely."),
    ] = 1.12
    penalty_rule: Annotated[
        Literal["logprob", "classic"],
        Field(
            title="Penalty rule",
            description="Logprob nudges repeats down. Classic scales logits, and nearly bans them.",
        ),
    ] = "logprob"
    window_mode: Annotated[
        Mode,
        Field(
            title="Window mode",
            description="Stepped moves a quarter at a time. Exact moves at each token, slowly.",
        ),
    ] = "stepped"
    seed: Annotated[
        int | None,
        Field(
            title="Seed",
            description="The same seed repeats a reply. If blank, each reply draws its own.",
            ge=0,
            le=MAX_SEED,
        ),
    ] = None

    @property
    def window(self) -> Window:
        return Window(self.max_context_tokens, self.window_mode)

    def but(self, **changes: Any) -> "Settings":
        """A copy with trusted changes, which are neither checked nor clamped."""
        return self.model_copy(update=changes)
