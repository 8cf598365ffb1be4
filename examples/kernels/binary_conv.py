"""A convolution of +1 and -1, on packed bits: python -m examples.kernels.binary_conv"""

import numpy as np

from tenon import kernel as tk

SIDE, CHANNELS, FILTERS, WORD = 16, 64, 8, 32


def binary_conv() -> tk.Schedule:
    image = tk.placeholder((SIDE, SIDE, CHANNELS), tk.UInt(1), "image")
    filters = tk.placeholder((FILTERS, 3, 3, CHANNELS), tk.UInt(1), "filters")
    words, taps = tk.pack(image, WORD, axis=2), tk.pack(filters, WORD, axis=3)
    r, c, w = tk.reduce_axis(3, "r"), tk.reduce_axis(3, "c"), tk.reduce_axis(CHANNELS // WORD, "w")

    # Each pair of bits that agree adds 1, and each other pair takes 1 away.
    def dot(y: tk.Expr, x: tk.Expr, f: tk.Expr) -> tk.Expr:
        differing = tk.sum(tk.popcount(words[y + r, x + c, w] ^ taps[f, r, c, w]), [r, c, w])
        return 9 * CHANNELS - 2 * differing

    out = tk.compute((SIDE - 2, SIDE - 2, FILTERS), dot, "out", tk.Int(11))
    s = tk.Schedule([image, filters], [out])
    y, x, f = out.axes
    s.reuse_at(s.reuse_at(words, out, y, "lines"), out, x, "window")
    s.stream(words)
    for dim in (2, 3, 4):
        s.partition(taps, dim=dim)
    s[out].pipeline(f)
    return s


def main() -> None:
    random = np.random.default_rng(0)
    image = random.integers(0, 2, (SIDE, SIDE, CHANNELS))
    filters = random.integers(0, 2, (FILTERS, 3, 3, CHANNELS))
    windows = np.lib.stride_tricks.sliding_window_view(2 * image - 1, (3, 3), (0, 1))
    s = binary_conv()
    expected = np.einsum("yxcrs,frsc->yxf", windows, 2 * filters - 1)
    np.testing.assert_array_equal(tk.build(s)(image, filters), expected)
    print(tk.hls_project(s).report)


if __name__ == "__main__":
    main()
