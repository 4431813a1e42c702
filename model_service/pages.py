"""Memory for caches that come and go, which the C allocator would keep once they had gone."""

import math
import mmap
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
