"""The CPU fast path: 16-bit integer weights and caches, in loops that numba compiles for AVX2.

Float16 is too coarse for GPT-2: rounding its weights moves some probabilities by over a point.
Integers with a scale for each small group take the same memory, err a tenth as much, and
multiply twice as many pairs in one instruction. Every row is computed alone and in a fixed order,
so a result never depends on what else was in the batch.

Numba's cache watches only the file that defines a kernel. After editing `simd`, delete this
folder's `__pycache__`.
"""

OPTIONS = {"fastmath": True, "nogil": True, "cache": True, "error_model": "numpy"}
