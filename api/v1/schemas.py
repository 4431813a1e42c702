"""OpenAI's requests. A field that is not listed is refused by name, and a null is an omission."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

from accounts.text import Text
from model_service.settings import DEFAULT_MODEL

MAX_CHOICES = 128  # Prompts times n.
Stop = Annotated[Text, Field(min_length=1, max_length=200)]
Alternatives = Annotated[StrictInt, Field(ge=0, le=20)]
Penalty = Annotated[float, Field(ge=-2, le=2)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class StreamOptions(Strict):
    include_usage: bool = False


class Request(Strict):
    model: str = DEFAULT_MODEL
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    top_k: int = Field(0, ge=-1, description="0 or -1 keeps every token.")
    repetition_penalty: float = Field(1, ge=0.01, le=10)
    penalty_rule: Literal["logprob", "classic"] = "logprob"
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    logit_bias: dict[int, Annotated[float, Field(ge=-100, le=100)]] = {}
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] = []
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    user: str = ""

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop


class CompletionRequest(Request):
    prompt: Text | list[StrictInt] | list[Text] | list[list[StrictInt]]
    max_tokens: int = Field(16, ge=0)
    logprobs: Alternatives | Literal[True] | None = None
    top_logprobs: Alternatives | None = None
    echo: bool = False
    best_of: int | None = Field(None, description="Only the value of n is supported.")
    suffix: Literal[""] = ""

    @model_validator(mode="after")
    def _no_ranking(self) -> Self:
        if self.best_of not in (None, self.n):
            raise ValueError("best_of is supported only when it equals n")
        return self

    @property
    def alternatives(self) -> int | None:
        if self.top_logprobs is not None:
            return self.top_logprobs
        return 0 if self.logprobs is True else self.logprobs


class TextPart(Strict):
    type: Literal["text"]
    text: Text


class ChatMessage(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: Text | list[TextPart]
    annotations: Annotated[list[None], Field(max_length=0)] = []

    def as_pair(self) -> tuple[str, str]:
        text = (
            self.content if isinstance(self.content, str) else "".join(p.text for p in self.content)
        )
        return "system" if self.role == "developer" else self.role, text


class TextFormat(Strict):
    type: Literal["text"]


class ChatRequest(Request):
    messages: list[ChatMessage] = Field(min_length=1, max_length=1024)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: Alternatives | None = None
    response_format: TextFormat | None = None
    store: Literal[False] = False
    metadata: dict[str, str] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs to be true")
        return self

    @property
    def alternatives(self) -> int | None:
        return (self.top_logprobs or 0) if self.logprobs else None
