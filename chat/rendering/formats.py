"""Template filters for numbers, and chips for tokens.

Chips are built here and not in a template, because a long conversation has tens of thousands.
"""

import json
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from itertools import chain, repeat

from django import template
from django.utils.safestring import SafeString, mark_safe

from model_service.tokens import Vocabulary

register = template.Library()

# Sampling probability, the model's log-probability, entropy, and the draw (None if forced).
Figures = tuple[float, float, float, float | None]
FIGURES = ("prob", "model_logprob", "entropy", "draw")
CONFIDENT = 0.68  # Below this sampling probability, a token is strongly shaded.
SHADE_NATS = 1.5 * math.log(2)


@register.filter
def percent(share: float) -> str:
    """Never rounds to 0% or 100% what is not."""
    if share <= 0 or share >= 1 - 1e-9:
        return f"{share:.0%}"
    if share < 0.0001:
        return "<0.01%"
    if share > 0.999:
        return ">99.9%"
    return f"{share:.2%}" if share < 0.01 else f"{share:.1%}"


@register.filter
def extent(share: float) -> str:
    """A length in an SVG. The content security policy allows no style attribute."""
    return f"{share:.2%}"


@register.filter
def as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@register.filter
def bits(nats: float) -> str:
    return f"{abs(nats) / math.log(2):.1f} bits"


def shade(nats: float) -> int:
    """From 0 to 9, for surprise or entropy: one step for each bit and a half."""
    return min(9, round(abs(nats) / SHADE_NATS))


def chip(
    vocabulary: Vocabulary, token: int, text: str, figures: Figures | None, more: str = ""
) -> str:
    kinds, title, body = _spelling(vocabulary, token, text)
    if figures:
        prob, logprob, entropy, draw = figures
        doubt = int(prob < 0.95) if prob >= CONFIDENT else 9 - int(prob / CONFIDENT * 7)
        kinds += f" g p{doubt} s{shade(logprob)} e{shade(entropy)}"
        title += f" · sampling {percent(prob)} · model {percent(math.exp(logprob))}"
        if draw is None:
            kinds, title = kinds + " forced", title + " · forced"
    return f'<span class="{kinds}" data-id="{token}" title="{title}"{more}>{body}</span>'


@lru_cache(maxsize=2**16)
def _spelling(vocabulary: Vocabulary, token: int, text: str) -> tuple[str, str, str]:
    """A chip's classes, title and content, escaped. Line ends would break an event stream."""
    kinds = "t nl" if "\n" in text else "t nl cr" if "\r" in text else "t"
    body = escape(text).replace("\n", "&#10;").replace("\r", "&#13;")
    return kinds, f"{escape(vocabulary.label(token))} · id {token}", body


def chips(
    vocabulary: Vocabulary, ids: Sequence[int], figures: Iterable[Figures] = ()
) -> SafeString:
    rows = zip(
        zip(ids, vocabulary.texts(ids), strict=True), chain(figures, repeat(None)), strict=False
    )
    return mark_safe("".join([chip(vocabulary, token, text, row) for (token, text), row in rows]))
