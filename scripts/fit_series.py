"""Prints the Chebyshev series of src/import/common/special_functions.cpp.

Each is in the variable 1 / (x + shift), scaled to [-1, 1], which spreads a function's variation
over a long or infinite range evenly enough for one series to cover it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp  # type: ignore[import-untyped]

NODES = 96
NEGLIGIBLE = 2.0**-56


class Series(NamedTuple):
    low: float
    high: float
    shift: float
    target: Callable[[Any], Any]


def erf_inv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x / mp.sqrt(w + 1)


SERIES = {
    "kErfc": Series(0, 28, 3, lambda x: mp.erfc(x) * mp.exp(x * x) * (x + 3)),
    "kErfInv": Series(0, 37, 8, erf_inv_ratio),
    "kBessel": Series(0, mp.inf, 8, lambda x: mp.besseli(1, x) / mp.exp(x) / x * (x + 1) ** 1.5),
    "kLogGamma": Series(0.5, 2.5, 0.25, lambda x: mp.loggamma(x) / (x - 1) / (x - 2)),
}


def coefficients(series: Series) -> list[float]:
    first, last = (1 / (mp.mpf(end) + series.shift) for end in (series.low, series.high))
    angles = [mp.pi * (i + 0.5) / NODES for i in range(NODES)]
    places = [2 / (first + last + (first - last) * mp.cos(a)) - series.shift for a in angles]
    values = [series.target(x) for x in places]
    terms = [2 * mp.fdot(values, [mp.cos(k * a) for a in angles]) / NODES for k in range(NODES)]
    terms[0] /= 2
    while abs(terms[-1]) < NEGLIGIBLE * abs(terms[0]):
        terms.pop()
    # A term needs only as many digits as reach the sum's last place.
    return [float(mp.nstr(t, max(2, 18 + int(mp.log10(abs(t / terms[0])))))) for t in terms]


def main() -> None:
    mp.mp.dps = 50
    for name, series in SERIES.items():
        print(f"constexpr double {name}[] = {{{', '.join(map(repr, coefficients(series)))}}};")


if __name__ == "__main__":
    main()
