"""Keeps the process as small as what it really holds.

The C allocator seldom gives freed memory back, so caches that come and go, and the float32 copy
of a model that has been packed, would otherwise stay resident.
"""

import ctypes
import gc
import math
import mmap
import platform

import torch
from torch import Tensor


def own_pages(size: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Like `torch.empty`, but returned to the system as soon as it is dropped."""
    nbytes = math.prod(size) * dtype.itemsize
    if device.type != "cpu" or not nbytes:
        return torch.empty(size, dtype=dtype, device=device)
    return torch.frombuffer(mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY), dtype=dtype).view(size)


def tidy() -> None:
    """Return what loading a model left behind."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
