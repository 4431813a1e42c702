"""A moment is what the window highlight and the three panels show at one point of a transcript."""

from collections.abc import Iterable, Sequence
from typing import Any

from chat.models import Token
from chat.rendering.formats import shade
from model_service.jobs import Scores
from model_service.metrics import running_perplexity
from model_service.tokens import Vocabulary
from model_service.window import Window

Moment = dict[str, Any]


def top_k(vocabulary: Vocabulary, candidates: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    return [
        {"id": token, "label": vocabulary.label(token), "prob": prob, "model_prob": model_prob}
        for token, prob, model_prob in candidates
    ]


def of_window(window: Window, length: int) -> Moment:
    return {"start": window.start(length), "length": length, "size": window.size}


def of_token(vocabulary: Vocabulary, token: Token) -> Moment:
    """The moment just before the token was drawn."""
    length = token.window_start + token.context_tokens
    return {
        "start": token.window_start,
        "length": length,
        "size": token.settings["max_context_tokens"],
        "top": top_k(vocabulary, token.top),
        "chosen": token.token_id,
        "perplexities": [[length, token.perplexity]] if token.perplexity else [],
    }


def perplexities(window: Window, start: int, scores: Scores) -> list[tuple[int, float]]:
    """The perplexity at each length of transcript whose window starts here."""
    values = enumerate(running_perplexity(scores.logprobs), start + 2)
    return [(length, round(value, 3)) for length, value in values if window.start(length) == start]


def shades(scores: Scores) -> list[tuple[int, int]]:
    """Of surprise and entropy, for each token of the window after its first."""
    return list(zip(map(shade, scores.logprobs), map(shade, scores.entropies), strict=True))
