"""A linear layer on 16-bit integers."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange, uint64
from torch import Tensor, nn

from model_service.kernels import OPTIONS
from model_service.kernels.simd import GROUP, PANEL, TILE, multiply_tile, quantise

NORM = 46_300.0  # A dot product is at most the product of two norms, so a group's fits an int32.
LINES = GROUP * PANEL * 2 // 64  # Cache lines in one group of a panel.


class Int16Linear(nn.Module):
    """Takes [output, input] weights, with a multiple of GROUP inputs."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.outputs = len(weight)
        self.panels, self.scales = pack(weight.contiguous().numpy())
        offsets = np.zeros(self.outputs, np.float32) if bias is None else bias.numpy()
        self.offsets = np.pad(offsets, (0, -self.outputs % PANEL)).reshape(-1, PANEL)

    def __call__(self, rows: Tensor) -> Tensor:
        """[1, row, input] to [1, row, output]. Unlike `forward`, it skips the search for hooks."""
        product = multiply(rows.numpy(), self.panels, self.scales, self.offsets)
        return torch.from_numpy(product[..., : self.outputs])


@njit(**OPTIONS)
def pack(weight: Any) -> Any:
    """Lay weights out in the order that `multiply_tile` reads them."""
    count, groups = -(-len(weight) // PANEL), weight.shape[1] // GROUP
    panels = np.zeros((count, groups, GROUP // 2, PANEL, 2), np.int16)
    scales = np.zeros((count, groups, PANEL), np.float32)
    integers = np.empty(GROUP, np.int16)
    for output in range(len(weight)):
        panel, column = divmod(output, PANEL)
        for group in range(groups):
            source = weight[output, group * GROUP :].ctypes.data
            scales[panel, group, column] = quantise(GROUP, source, integers.ctypes.data, NORM)
            for i in range(GROUP):
                panels[panel, group, i // 2, column, i % 2] = integers[i]
    return panels, scales


@njit("f4[:,:,::1](f4[:,:,::1], i2[:,:,:,:,::1], f4[:,:,::1], f4[:,::1])", parallel=True, **OPTIONS)
def multiply(rows: Any, panels: Any, scales: Any, offsets: Any) -> Any:
    count, groups = rows.shape[1], panels.shape[1]
    tiles = -(-count // TILE)
    x = np.empty((tiles, groups, TILE, GROUP), np.int16)
    xs = np.empty((tiles, groups, TILE), np.float32)
    for row in range(count):
        tile, place = row // TILE, row % TILE
        for group in range(groups):
            source, target = rows[0, row, group * GROUP :], x[tile, group, place]
            xs[tile, group, place] = quantise(GROUP, source.ctypes.data, target.ctypes.data, NORM)

    lines = LINES if count > 1 else 0  # The CPU's own prefetching keeps up with one row.
    out = np.empty((1, count, len(panels) * PANEL), np.float32)
    for panel in prange(len(panels)):
        w, ws = panels[panel].ctypes.data, scales[panel].ctypes.data
        for tile in range(tiles):
            # The tiles fetch the next panel between them, so memory and arithmetic overlap.
            first, last = lines * tile // tiles, lines * (tile + 1) // tiles
            ahead = w + uint64(panels.strides[0] + 64 * first)
            arguments = (
                uint64(groups),
                x[tile].ctypes.data,
                xs[tile].ctypes.data,
                w,
                ws,
                ahead,
                uint64(last - first),
                offsets[panel].ctypes.data,
                out[0, tile * TILE, panel * PANEL :].ctypes.data,
                uint64(out.strides[1]),
            )
            height = count - tile * TILE
            if height >= 4:
                multiply_tile(4, arguments)
            elif height == 3:
                multiply_tile(3, arguments)
            elif height == 2:
                multiply_tile(2, arguments)
            else:
                multiply_tile(1, arguments)
    return out
