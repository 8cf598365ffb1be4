"""Prints the polynomial coefficients of src/lower/math, lowest power first."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp  # type: ignore[import-untyped]
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
NODES = 1000
F32, F64 = np.float32, np.float64


class Fit(NamedTuple):
    """Approximates `target` on [low, high], with the error multiplied by `weight`."""

    terms: dict[type, int]
    low: float
    high: float
    target: Callable[[Any], Any]
    weight: Callable[[Any], Any]


def over_root(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """An odd function over its argument, as a function of the argument's square."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


sine, arctangent, erf = over_root(mp.sin), over_root(mp.atan), over_root(mp.erf)
log_ratio = over_root(lambda s: 2 * mp.atanh(s))
ANGLE_SQUARED = (np.pi / 4) ** 2
RATIO_SQUARED = 0.02944  # of (m - 1) / (m + 1), for m up to sqrt(2)

# Each weight turns the polynomial's error into the relative error of the function that uses it.
FITS = {
    "expm1(r) = r + r^2 P(r)": Fit(
        {F32: 5, F64: 10},
        -0.347,
        0.347,
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
    ),
    "2^r = 1 + r P(r)": Fit({F64: 7}, -0.5, 0.5, lambda r: (2**r - 1) / r, lambda r: r / 2**r),
    "erfc(x) = exp(-x + x P(x))": Fit(
        {F32: 9}, 0, 4, lambda x: mp.log(mp.erfc(x)) / x + 1, lambda x: x * mp.erfc(x) / mp.erf(x)
    ),
    "erf(x) = x + x P(x^2)": Fit({F64: 12}, 0, 1, lambda z: erf(z) - 1, lambda z: 1 / erf(z)),
    "erfc(1 + t) = exp(P(t))": Fit(
        {F64: 18}, 0, 5, lambda t: mp.log(mp.erfc(1 + t)), lambda t: mp.erfc(1 + t)
    ),
    "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)": Fit(
        {F32: 3, F64: 7}, 0, RATIO_SQUARED, lambda z: (log_ratio(z) - 2) / z, lambda z: z / 2
    ),
    "log((1 + s) / (1 - s)) = 2 s + 2 s^3 / 3 + s^5 P(s^2)": Fit(
        {F64: 8},
        0,
        RATIO_SQUARED,
        lambda z: (log_ratio(z) - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 / 2,
    ),
    "log2((1 + s) / (1 - s)) = s P(s^2)": Fit(
        {F64: 5}, 0, RATIO_SQUARED, lambda z: log_ratio(z) / mp.ln2, lambda z: 1 / log_ratio(z)
    ),
    "cbrt(1 + f) = P(f)": Fit(
        {F32: 4, F64: 7}, -0.293, 0.415, lambda f: mp.cbrt(1 + f), lambda f: 1 / mp.cbrt(1 + f)
    ),
    "sin(r) = r + r^3 P(r^2)": Fit(
        {F32: 3, F64: 7}, 0, ANGLE_SQUARED, lambda z: (sine(z) - 1) / z, lambda z: z
    ),
    "cos(r) = 1 + r^2 P(r^2)": Fit(
        {F32: 4}, 0, ANGLE_SQUARED, lambda z: (mp.cos(z**0.5) - 1) / z, lambda z: z
    ),
    "cos(r) = 1 - r^2 / 2 + r^4 P(r^2)": Fit(
        {F64: 6}, 0, ANGLE_SQUARED, lambda z: (mp.cos(z**0.5) - 1 + z / 2) / z**2, lambda z: z**2
    ),
    "atan(q) = q + q^3 P(q^2), up to 1": Fit(
        {F32: 8}, 0, 1, lambda z: (arctangent(z) - 1) / z, lambda z: z
    ),
    "atan(q) = q + q^3 P(q^2), up to 1/2": Fit(
        {F64: 13}, 0, 0.25, lambda z: (arctangent(z) - 1) / z, lambda z: z
    ),
}


def orthonormalize(columns: list[Array]) -> list[Array]:
    """Gram and Schmidt's process, in mpmath's numbers."""
    basis: list[Array] = []
    for column in columns:
        rest = column - sum(earlier * (earlier @ column) for earlier in basis)
        basis.append(rest / mp.sqrt(rest @ rest))
    return basis


def minimax(basis: list[Array], y: Array) -> Array:
    """Lawson's iteration: least squares, reweighted toward the points of greatest error.

    It runs in f64, on what an exact fit by least squares leaves over.
    """
    start = np.array([column @ y for column in basis])
    rest = (y - start @ np.stack(basis)).astype(F64)
    matrix = np.stack(basis, axis=1).astype(F64)
    emphasis = np.ones_like(rest)
    for _ in range(500):
        root = np.sqrt(emphasis / emphasis.sum())
        step = np.linalg.lstsq(matrix * root[:, None], rest * root, rcond=None)[0]
        emphasis = root**2 * np.abs(matrix @ step - rest)
    return np.asarray(start + step)


def coefficients(fit: Fit, real: type) -> tuple[list[str], float]:
    """Each is rounded before the later ones are fitted, so that they make up for it."""
    places = [(1 - mp.cospi((i + 0.5) / mp.mpf(NODES))) / 2 for i in range(NODES)]
    x = fit.low + (fit.high - fit.low) * np.array(places)
    weight = np.array([abs(fit.weight(at)) for at in x])
    rest = np.array([fit.target(at) for at in x]) * weight
    columns = [x**power * weight for power in reversed(range(fit.terms[real]))]
    basis = orthonormalize(columns)
    found = []
    while columns:
        # Only the lowest power has a part along the last vector of the basis.
        column = columns.pop()
        rounded = real(minimax(basis, rest)[-1] / (basis.pop() @ column))
        found.append(str(rounded))
        rest = rest - column * float(rounded)
    return found, float(np.abs(rest).max())


def main() -> None:
    mp.mp.dps = 80
    for name, fit in FITS.items():
        for real in fit.terms:
            found, error = coefficients(fit, real)
            print(f"{name} in {real.__name__}: error {error:.1e}\n  {', '.join(found)}")


if __name__ == "__main__":
    main()
