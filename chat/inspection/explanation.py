"""An inspection, put into the rows and the sentence that the inspector shows."""

import base64
from dataclasses import dataclass

import numpy as np
from django.contrib.humanize.templatetags.humanize import intcomma, ordinal

from chat.inspection.inspector import Subject
from chat.rendering.formats import bits, percent
from model_service.inspection import Inspection
from model_service.sampling import SHOWN

PLACES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
MAX_STRETCHES = 40


@dataclass
class Explanation:
    subject: Subject
    inspection: Inspection

    def __post_init__(self) -> None:
        self.distribution = self.inspection.distribution
        self.prediction = self.distribution.prediction
        self.token, self.record = self.subject.token_id, self.subject.record
        self.label = self.subject.model.vocabulary.label
        self.name = self.label(self.token)
        self.model_prob, self.rank = (
            self.prediction.prob(self.token),
            self.prediction.rank(self.token),
        )
        self.logprob = float(self.prediction.logprobs[self.token])

    def sentence(self) -> str:
        favourite = self.prediction.top(1)[0][0]
        own = percent(self.model_prob)
        lead = percent(self.prediction.prob(favourite))
        preferred = f"The model preferred “{self.label(favourite)}” at {lead}"
        place = PLACES[self.rank - 1] if self.rank <= len(PLACES) else _ordinal(self.rank)
        if not self.record or self.record.draw is None:
            origin = "forced" if self.record else "given to the model, not drawn"
            verdict = (
                f"It was the model's {place} choice, at {own}: {bits(self.logprob)} of surprise."
            )
            reply = self.subject.entry.message
            if reply and reply.seed is not None and not self.record and self.subject.index >= 0:
                reader = self.subject.model.name
                return f"{reply.model} wrote this, and {reader} only reads it. {verdict}"
            return f"This token was {origin}. {verdict}"
        after = percent(self.record.prob)
        if self.rank == 1 and self.record.prob == 1:
            return f"{preferred}, and the settings left no other choice."
        if self.rank == 1:
            return f"{preferred}, the settings made that {after}, and the draw landed on it."
        if self.distribution.ids[0] == self.token:
            return (
                f"{preferred}, but the repetition penalty put its {place} choice ahead, "
                f"from {own} to {after} after all the settings, and the draw landed there."
            )
        chances = f"{own}, or {after} after the settings"
        return f"{preferred}, and the draw landed on its {place} choice ({chances})."

    def candidates(self) -> list[dict[str, object]]:
        """The leaders before and after the settings, and this token, through each stage."""
        leaders = [token for token, _ in self.prediction.top(3 if self.record else SHOWN)]
        kept = self.distribution.ids[:SHOWN].tolist() if self.record else []
        tokens = sorted({*leaders, *kept, self.token}, key=lambda t: -self.prediction.logprobs[t])
        stages = list(self.distribution.stages(tokens).values())[: None if self.record else 1]
        return [
            {
                "id": t,
                "label": self.label(t),
                "chosen": t == self.token,
                "stages": [s[i] for s in stages],
            }
            for i, t in enumerate(tokens)
        ]

    def stretches(self) -> list[dict[str, object]]:
        """Each surviving token's part of the line from 0 to 1 that the draw falls on."""
        probs = self.distribution.probs
        parts = zip(
            self.distribution.ids.tolist(),
            (probs.cumsum() - probs).tolist(),
            probs.tolist(),
            strict=False,
        )
        return [
            {
                "label": self.label(token),
                "start": start,
                "prob": prob,
                "chosen": token == self.token,
            }
            for i, (token, start, prob) in enumerate(parts)
            if i < MAX_STRETCHES or token == self.token
        ]

    def lens(self) -> list[dict[str, object]]:
        return [
            {
                "layer": layer.layer,
                "prob": layer.prob,
                "rank": layer.rank,
                "top": [(self.label(t), p, t == self.token) for t, p in layer.top[:3]],
            }
            for layer in self.inspection.lens
        ]

    def known_from(self) -> int | None:
        """The layer from which the token leads without a break."""
        behind = [layer.layer for layer in self.inspection.lens if layer.rank > 1]
        return None if self.rank > 1 else max(behind, default=0) + 1

    def attention(self) -> dict[str, object]:
        """For the browser: weights as little-endian 16-bit fractions."""
        weights = self.inspection.attention
        packed = np.rint(weights * 65_535).astype("<u2").tobytes()
        layers, heads, _ = weights.shape
        return {
            "layers": range(1, layers + 1),
            "heads": range(1, heads + 1),
            "weights": base64.b64encode(packed).decode(),
        }


def _ordinal(number: int) -> str:
    return f"{intcomma(number)}{str(ordinal(number))[-2:]}"
