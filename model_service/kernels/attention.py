"""Causal attention for every sequence of a batch in one call.

A cached key or value is `dim` int16s followed by their float32 scale.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import literally, njit, prange, uint64
from torch import Tensor

from model_service.kernels import OPTIONS
from model_service.kernels.simd import dot, floats_at, quantise, weighted_sum

SCALE_SLOTS = 2
NORM = 1e9  # No limit: `dot` sums in floats.


def restore(cached: Tensor) -> Tensor:
    return cached[..., :-SCALE_SLOTS] * cached[..., -SCALE_SLOTS:].view(torch.float32)


@cache
def kernel_for(heads: int, kv_heads: int, dim: int) -> Callable[..., Any]:
    """Compile for one shape of model, so that the inner loops unroll."""
    signature = "f4[:,:,:,::1](f4[:,:,:,:], f4[:,:,:,:], f4[:,:,:,:], i8[:,::1], i8, f4)"
    group, stride = heads // kv_heads, 2 * (dim + SCALE_SLOTS)

    def attend(q: Any, k: Any, v: Any, rows: Any, layer: int, scale: Any) -> Any:
        # q, k, v: [1, head, row, dim]. rows: (cache address, capacity, position) for each row.
        out = np.empty((1, len(rows), heads, dim), np.float32)
        for head in prange(kv_heads):
            for row in range(len(rows)):
                slab, position = rows[row, 1] * stride, rows[row, 2]
                keys = rows[row, 0] + (2 * layer * kv_heads + np.int64(head)) * slab
                values = keys + kv_heads * slab
                store(dim, k[0, head, row], keys + position * stride)
                store(dim, v[0, head, row], values + position * stride)
                for h in range(head * group, (head + 1) * group):
                    attend_row(dim, q[0, h, row], scale, keys, values, position + 1, out[0, row, h])
        return out

    # Numba names cached code after its function, and two shapes under one name would collide.
    attend.__qualname__ = f"attend_{heads}_{kv_heads}_{dim}"
    return njit(signature, parallel=True, **OPTIONS)(attend)  # type: ignore[no-any-return]


@njit(**OPTIONS)
def store(dim: int, vector: Any, address: int) -> None:
    floats_at(address + 2 * dim)[0] = quantise(literally(dim), vector.ctypes.data, address, NORM)


@njit(**OPTIONS)
def attend_row(dim: int, q: Any, scale: Any, keys: int, values: int, count: int, out: Any) -> None:
    stride = 2 * (dim + SCALE_SLOTS)
    weights = np.empty(count + dim, np.float32)
    query = weights[count:].ctypes.data
    scale *= quantise(literally(dim), q.ctypes.data, query, NORM)
    peak, total = np.float32(-3e38), np.float32(0)
    for p in range(count):
        key = keys + p * stride
        size = floats_at(key + 2 * dim)[0] * scale
        weights[p] = dot(dim, query, key, values + p * stride) * size
        peak = max(peak, weights[p])
    for p in range(count):
        weights[p] = exp(weights[p] - peak)
        total += weights[p]
    for p in range(count):
        weights[p] *= floats_at(values + p * stride + 2 * dim)[0] / total
    rows = uint64(count), weights.ctypes.data, uint64(values), uint64(stride)
    weighted_sum(dim, (*rows, out.ctypes.data))
    weights[0] = 0  # Keeps the array alive until here: numba frees it after its last use by name.


@njit(inline="always")
def exp(x: Any) -> Any:
    """exp(x) for x <= 0, as exp(x / 32) ** 32. Unlike libm's, it vectorises."""
    x = max(x, np.float32(-32)) * np.float32(1 / 32)
    y = np.float32(1)
    for term in range(8, 0, -1):
        y = np.float32(1) + y * x * np.float32(1 / term)
    for _ in range(5):
        y *= y
    return y
