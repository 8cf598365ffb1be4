"""A blur in two stages, and the ways to trade memory for work: python -m examples.kernels.blur"""

from typing import Any

import numpy as np

from tenon import kernel as tk


def blur(height: Any, width: Any) -> tuple[tk.Tensor, tk.Tensor, tk.Tensor]:
    image = tk.placeholder((height + 2, width + 2), tk.Float(32), "image")
    rows = tk.compute(
        (height + 2, width),
        lambda y, x: (image[y, x] + image[y, x + 1] + image[y, x + 2]) * (1 / 3),
        "rows",
    )
    out = tk.compute(
        (height, width),
        lambda y, x: (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) * (1 / 3),
        "out",
    )
    return image, rows, out


def main() -> None:
    image, rows, out = blur(tk.var("height"), tk.var("width"))
    whole = tk.Schedule([image], [out])
    strip, y = whole[out].split(out.axes[0], 32)
    whole[out].parallel(strip)
    whole[out].vectorize(out.axes[1])
    whole[rows].vectorize(rows.axes[1])

    inlined = whole.copy()  # no memory, and three times the work
    inlined[rows].inline()
    sliding = whole.copy()  # four rows of memory, and each row once in a strip
    sliding[rows].compute_at(out, y)
    sliding[rows].store_at(out, strip)
    print(sliding, end="\n\n")

    pixels = np.random.default_rng(0).random((202, 302), np.float32)
    expected = tk.build(whole)(pixels)
    for name, schedule in {"whole": whole, "inlined": inlined, "sliding": sliding}.items():
        assert (tk.build(schedule)(pixels) == expected).all()
        _, reads = tk.build(schedule, count_reads=True)(pixels)
        print(f"{name:8} reads each pixel {reads.mean():.1f} times")


if __name__ == "__main__":
    main()
