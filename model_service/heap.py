"""The C allocator seldom gives freed memory back by itself."""

import ctypes
import gc
import platform


def tidy() -> None:
    """Return what loading a model, or many threads' passing arrays, left behind."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
