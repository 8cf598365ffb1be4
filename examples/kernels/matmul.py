"""A matrix product, from naive to tuned: python -m examples.kernels.matmul [SIZE [SECONDS]]"""

import sys
import timeit
from typing import Any

import numpy as np

from tenon import kernel as tk


def product(m: Any, depth: int, n: int) -> tuple[tk.Tensor, tk.Tensor, tk.Tensor]:
    a = tk.placeholder((m, depth), tk.Float(32), "a")
    b = tk.placeholder((depth, n), tk.Float(32), "b")
    k = tk.reduce_axis(depth, "k")
    return a, b, tk.compute((m, n), lambda i, j: tk.sum(a[i, k] * b[k, j], axis=k), "c")


def with_vectors(a: tk.Tensor, b: tk.Tensor, c: tk.Tensor) -> tk.Schedule:
    """Reads b along its rows, 64 columns at a time, on all threads."""
    s = tk.Schedule([a, b], [c])
    (i, j), (k,) = c.axes, c.reduce_axes
    j_outer, j_inner = s[c].split(j, 64)
    s[c].reorder(j_outer, k, j_inner)
    s[c].vectorize(j_inner)
    s[c].parallel(i)
    return s


def with_tiles(a: tk.Tensor, b: tk.Tensor, c: tk.Tensor) -> tk.Schedule:
    """Keeps 6x16 totals in registers, and a block of b in cache, packed in the order of its use."""
    s = tk.Schedule([a, b], [c])
    (i, j), (k,) = c.axes, c.reduce_axes
    block, j = s[c].split(j, 64)
    down, across, row, column = s[c].tile(i, j, 6, 16)
    s[c].reorder(block, down, across, k, row, column)
    s[c].unroll(k, 4)
    s[c].unroll(row)
    s[c].vectorize(column)
    s[c].parallel(block)
    packed = s.cache_read(b, [c])
    s[packed].compute_at(s[c], block)
    s[packed].store_in_panels(1, 16)
    s[packed].vectorize(packed.axes[1])
    return s


def main(size: int = 512, seconds: int = 5) -> None:
    a, b, c = product(size, size, size)
    plain = tk.Schedule([a, b], [c])
    x, y = np.random.default_rng(0).random((2, size, size), np.float32)
    print(with_tiles(a, b, c), end="\n\n")
    for name, schedule in {
        "naive": plain,
        "vectors": with_vectors(a, b, c),
        "tiles": with_tiles(a, b, c),
        "automatic": tk.auto_schedule(plain),
        "tuned": tk.tune(plain, seconds),
    }.items():
        kernel = tk.build(schedule, auto=False)
        np.testing.assert_allclose(kernel(x, y), x @ y, rtol=1e-4)
        best = min(timeit.repeat(lambda kernel=kernel: kernel(x, y), number=1, repeat=5))  # type: ignore[misc]
        print(f"{name:10}{2 * size**3 / best / 1e9:7.1f} GFLOP/s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
