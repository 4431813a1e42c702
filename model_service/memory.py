"""Keeps the process as small as what it really holds.

The C allocator seldom gives freed memory back, so caches that come and go, and the float32 copy
of a model that has been packed, would otherwise stay resident.
"""

import ctypes
import gc
import math
import mmap
import platform
from contextlib import suppress

import torch
from torch import Tensor


def own_pages(size: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Like `torch.empty`, but returned to the system as soon as it is dropped."""
    nbytes = math.prod(size) * dtype.itemsize
    if device.type != "cpu" or not nbytes:
        return torch.empty(size, dtype=dtype, device=device)
    pages = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # Huge pages are quicker, and only Linux has them.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=dtype).view(size)


def tidy() -> None:
    """Return what loading a model left behind."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
