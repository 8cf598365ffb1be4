"""How wide a filter's numbers need to be: python -m examples.kernels.fir [PLOT.png]

The filter is written once, in floats, and `quantize` tries each width.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from tenon import kernel as tk

LENGTH, TAPS, WIDTHS = 4096, 31, range(4, 25, 2)


def low_pass() -> tk.Schedule:
    coefficients = np.sinc(0.2 * (np.arange(TAPS) - TAPS // 2)) * np.hamming(TAPS)
    taps = tk.constant(coefficients / coefficients.sum(), name="taps")
    signal, k = tk.placeholder((LENGTH,), tk.Float(64), "signal"), tk.reduce_axis(TAPS, "k")
    out = tk.compute((LENGTH - TAPS + 1,), lambda n: tk.sum(signal[n + k] * taps[k], k), "out")
    return tk.Schedule([signal], [out])


def main(plot: str = "build/fir.png") -> dict[str, list[float]]:
    time = np.arange(LENGTH)
    samples = 2 * np.sin(0.05 * time) + np.sin(1.3 * time)
    ranges = tk.measure_ranges(low_pass(), samples)
    print(ranges, end="\n\n")

    errors: dict[str, list[float]] = {}
    for rounding in ("truncate", "nearest"):
        for width in WIDTHS:
            s = low_pass()
            for name, own in ranges.items():  # each keeps the integer bits that its range needs
                s.quantize(name, tk.Fixed(width, width - own.integer_bits, rounding=rounding))
            errors.setdefault(rounding, []).append(tk.measure_ranges(s, samples)["out"].rms_error)

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for mode, by_width in errors.items():
        axes.semilogy(WIDTHS, by_width, marker="o", label=mode)
    axes.set(
        title=f"A low-pass filter of {TAPS} taps", xlabel="bits", ylabel="RMS error", xticks=WIDTHS
    )
    axes.legend(title="rounding")
    figure.savefig(plot)
    print(f"wrote {plot}")
    return errors


if __name__ == "__main__":
    main(*sys.argv[1:])
