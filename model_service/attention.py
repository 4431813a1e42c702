"""Attention for many sequences packed into one row of tokens, each with a cache of its own.

Registered with transformers, so the stock model code runs unchanged around it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from model_service.kernels.attention import restore
from model_service.sequence import Sequence

NAME = "charlesgpt_packed"


@dataclass
class Piece:
    """Tokens to append to a sequence. A traced piece records what its last token did."""

    sequence: Sequence
    ids: list[int]
    traced: bool = False
    attention: list[Tensor] = field(default_factory=list)  # [head, position] for each layer
    states: list[Tensor] = field(default_factory=list)  # [width] after each layer but the last


class Batch:
    def __init__(self, pieces: list[Piece], kernel: Callable[..., Any] | None) -> None:
        self.kernel = kernel
        self.spans: list[tuple[Piece, slice, slice]] = []  # With its rows and its positions.
        rows: list[tuple[int, int, int]] = []
        for piece in pieces:
            sequence, count = piece.sequence, len(piece.ids)
            start, end = len(sequence.ids), len(sequence.ids) + count
            sequence.reserve(end)
            self.spans.append((piece, slice(len(rows), len(rows) + count), slice(start, end)))
            address = sequence.kv.data_ptr()
            rows += [(address, sequence.capacity, position) for position in range(start, end)]
        self.rows = np.array(rows, dtype=np.int64)
        self.traced = [span for span in self.spans if span[0].traced]


def attend(
    module: Any, q: Tensor, k: Tensor, v: Tensor, _mask: None, *, scaling: float, batch: Batch,
    **_: Any,
) -> tuple[Tensor, None]:  # fmt: skip
    # q: [1, head, row, dim]; k and v: [1, kv head, row, dim]; result: [1, row, head, dim]
    layer = module.layer_idx
    if batch.kernel:
        out = batch.kernel(q.numpy(), k.numpy(), v.numpy(), batch.rows, layer, scaling)
        result = torch.from_numpy(out)
    else:
        parts = []
        for piece, rows, positions in batch.spans:
            kv = piece.sequence.kv[layer]
            kv[0, :, positions], kv[1, :, positions] = k[0, :, rows], v[0, :, rows]
            parts.append(_attend_plainly(q[0, :, rows], kv, positions, scaling))
        result = torch.cat(parts, dim=1).transpose(0, 1)[None]
    for piece, rows, positions in batch.traced:
        keys = piece.sequence.kv[layer, 0, :, : positions.stop]
        keys = restore(keys) if batch.kernel else keys
        query = q[0, :, rows.stop - 1].unflatten(0, (len(keys), -1))  # [kv head, group, dim]
        piece.attention.append((query @ keys.mT * scaling).softmax(-1).flatten(0, 1))
    return result, None


def _attend_plainly(q: Tensor, kv: Tensor, positions: slice, scale: float) -> Tensor:
    keys, values = kv[:, :, : positions.stop]
    every = torch.arange(positions.stop, device=q.device)
    causal = every <= every[positions, None]
    return scaled_dot_product_attention(q, keys, values, causal, scale=scale, enable_gqa=True)


AttentionInterface.register(NAME, attend)
