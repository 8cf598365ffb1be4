"""The functions that the importer builds from scalar ops, against SciPy and NumPy.

docs/stablehlo.md states the bounds of these tables.
"""

import numpy as np
import pytest
from scipy import special

from one_op import apply, apply_one

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RANDOM = np.random.default_rng(0)
SPECIAL_VALUES = [0.0, -0.0, 1, -1, 2, -2, 0.5, np.inf, -np.inf, np.nan]
REALS = np.concatenate(
    [
        SPECIAL_VALUES,
        RANDOM.uniform(-1, 1, 1000),
        RANDOM.uniform(-30, 30, 1000),
        RANDOM.choice([-1, 1], 1000) * 10 ** RANDOM.uniform(-30, 30, 1000),
        1 - 2.0 ** -np.arange(54),
        np.arange(80, 95, 0.25),
    ]
)


def in_long_double(function):
    return lambda x: function(x.astype(np.longdouble))


def erfc(x):
    """SciPy's own rounds x * x."""
    tail = special.erfcx(np.abs(x)) * np.exp(-np.square(x.astype(np.longdouble)))
    return np.where(x < 0, 2 - tail, tail)


# The function, and the greatest error in ULPs.
REAL_FUNCTIONS = {
    "acos": (in_long_double(np.arccos), 4),
    "acosh": (in_long_double(np.arccosh), 4),
    "asin": (in_long_double(np.arcsin), 4),
    "asinh": (in_long_double(np.arcsinh), 4),
    "atan": (in_long_double(np.arctan), 4),
    "atanh": (in_long_double(np.arctanh), 4),
    "cosh": (in_long_double(np.cosh), 4),
    "sinh": (in_long_double(np.sinh), 4),
    "erfc": (erfc, 16),
    "bessel_i1e": (special.i1e, 16),
}


def assert_within_ulps(actual, expected, ulps, least=0.0):
    """A result below `least` has the error of one of that size."""
    rounded = np.asarray(expected).astype(actual.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    unit = np.spacing(np.maximum(np.abs(rounded), np.finfo(actual.dtype).tiny + least))
    errors = np.where(finite, np.abs(actual - expected) / unit, 0)
    worst = np.argmax(np.nan_to_num(errors, nan=np.inf))
    assert errors[worst] <= ulps, f"element {worst} is {actual[worst]}; expected {expected[worst]}"


@pytest.fixture(params=[np.float32, np.float64])
def real(request):
    return request.param


@pytest.mark.parametrize("name", REAL_FUNCTIONS)
def test_a_real_function_is_accurate(name, real, backend):
    function, ulps = REAL_FUNCTIONS[name]
    x = REALS.astype(real)
    assert_within_ulps(apply_one(backend, f"chlo.{name}", [x]), function(x.astype(float)), ulps)


def test_erf_inv_is_accurate(real, backend):
    x = REALS.astype(real)
    ulps = 80 if real == np.float32 else 8  # in f32, XLA's formula loses digits in the tails
    assert_within_ulps(
        apply_one(backend, "chlo.erf_inv", [x]), special.erfinv(x.astype(float)), ulps
    )


def psi(x):
    """SciPy's own loses digits in multiplying a negative x by pi."""
    pi = np.arccos(np.longdouble(-1))
    reflected = special.digamma(1 - x) - pi / np.tan(pi * (x - np.round(x)))
    return np.where((x < 0) & (x != np.round(x)), reflected, special.digamma(x))


def test_the_gamma_functions_are_accurate(real, backend):
    x = REALS[REALS != 0].astype(real)
    lgamma, digamma = apply(backend, ["chlo.lgamma", "chlo.digamma"], [x], [x, x])
    ulps = 1 if real == np.float32 else 256  # left of zero, two terms of up to 36 cancel
    assert_within_ulps(
        lgamma, special.gammaln(np.where(np.isinf(x), np.inf, x.astype(float))), ulps, 1
    )
    assert_within_ulps(digamma, psi(x.astype(float)), ulps, 1)


def test_zeta_and_polygamma_are_accurate(real, backend):
    places = [1e-3, 0.3, 1, 2.5, 17, 1e4, -0.3, -4.6, -23.2]
    s, q = (x.ravel().astype(real) for x in np.meshgrid([0.5, 1, 1.1, 2, 3, 4.5, 7, 12], places))
    ulps = 1 if real == np.float32 else 64
    expected = special.zeta(s.astype(float), q.astype(float))
    assert_within_ulps(apply_one(backend, "chlo.zeta", [s, q]), expected, ulps)
    n = np.floor(s)
    expected = special.polygamma(n.astype(int), q.astype(float))
    assert_within_ulps(apply_one(backend, "chlo.polygamma", [n, q]), expected, ulps, 1)


def log1p(z):
    near_zero = np.log1p(z.real * (z.real + 2) + z.imag**2) / 2 + 1j * np.angle(z + 1)
    return np.where(abs(z) < 0.5, near_zero, np.log(complex_of(z.real + 1, z.imag)))


def complex_of(real, imag):
    return np.stack([real, imag], -1).view(np.result_type(real, np.complex64))[..., 0]


COMPLEX_FUNCTIONS = {
    "sqrt": np.sqrt,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "cbrt": lambda z: np.exp(np.log(z) / 3),
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "log": np.log,
    "log_plus_one": log1p,
    "sign": lambda z: z / abs(z),
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "chlo.square": np.square,
    "chlo.conj": np.conj,
    **{f"chlo.{name}h": getattr(np, f"{name}h") for name in ("sin", "cos")},
    **{f"chlo.a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
}
PARTS = np.array([0, 1e-20, 1e-5, 0.3, 0.9, 1, 1.01, 2, 7, 25, 80, 1e4, 1e18, 1e30])


@pytest.mark.parametrize("op", COMPLEX_FUNCTIONS)
def test_a_complex_function_is_accurate_on_both_sides_of_its_cuts(op, real, backend):
    sizes = np.append(PARTS, np.finfo(real).max * np.array([0.1, 0.6, 1]))
    parts = np.concatenate([sizes, -sizes]).astype(real)
    z = complex_of(*np.meshgrid(parts, parts)).ravel()
    expected = COMPLEX_FUNCTIONS[op](z.astype(np.clongdouble))
    fits = np.isfinite(expected.astype(z.dtype))
    info = np.finfo(real)
    np.testing.assert_allclose(
        apply_one(backend, op, [z])[fits], expected[fits], 8 * info.eps, info.tiny
    )


def test_complex_division_neither_overflows_early_nor_loses_infinities(backend):
    a = np.array([2e38 + 1e38j, 1e-40 + 1e-40j, 1 + 2j, np.inf, 1 + 1j, 3e38 + 3e38j], np.complex64)
    b = np.array(
        [1e38 - 1e38j, 1e-40, 0, 1 + 1j, complex(np.inf, np.inf), 3e38 - 3e38j], np.complex64
    )
    expected = [0.5 + 1.5j, 1 + 1j, complex(np.inf, np.inf), complex(np.inf, -np.inf), 0, 1j]
    np.testing.assert_allclose(apply_one(backend, "divide", [a, b]), expected, 1e-6)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("n", [1, 2, 7, 37, 60, 256, 257, 1000, 2 * 331, 2048])
def test_a_transform_of_any_length_is_accurate(n, real, backend):
    x = RANDOM.standard_normal((2, 3, n)).astype(real)
    z = x + 1j * x[::-1]
    for kind, operand in {
        "fft": z,
        "ifft": z,
        "rfft": x,
        "irfft": z[..., : n // 2 + 1].copy(),
    }.items():
        wide = operand.astype(np.promote_types(operand.dtype, float))
        expected = getattr(np.fft, f"{kind}2")(wide, (3, n))
        like = expected.astype(real if kind == "irfft" else z.dtype)
        length = f"fft_length = array<i64: 3, {n}>"
        op = f"fft {{fft_type = #stablehlo<fft_type {kind.upper()}>, {length}}}"
        error = np.abs(apply_one(backend, op, [operand], like) - expected).max()
        assert error <= 8 * np.finfo(real).eps * np.abs(expected).max(), kind


def matrices(dtype, *shape):
    x = RANDOM.standard_normal(shape) + 1j * RANDOM.standard_normal(shape)
    return (x if np.dtype(dtype).kind == "c" else x.real).astype(dtype)


def triangle(a, lower):
    """What an op should read of `a`, and `a` with NaNs in the rest."""
    keeps = np.tri(a.shape[-1], dtype=bool)
    keeps = keeps if lower else keeps.T
    return np.where(keeps, a, 0), np.where(keeps, a, np.nan)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_reads_one_triangle(dtype, lower, backend):
    root = matrices(dtype, 2, 19, 40)
    a = root @ root.conj().mT
    actual = apply_one(
        backend, f"cholesky {{lower = {str(lower).lower()}}}", [triangle(a, lower)[1]]
    )
    np.testing.assert_allclose(actual, np.linalg.cholesky(a, upper=not lower), atol=1e-4)


@pytest.mark.parametrize("use", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize(("lower", "unit"), [(False, False), (True, False), (False, True)])
def test_each_form_of_triangular_solve(use, left, lower, unit, backend):
    a, given = triangle(matrices(np.complex64, 2, 5, 5) / 4 + 2 * np.eye(5, dtype="f"), lower)
    a = np.where(np.eye(5, dtype=bool) & unit, 1, a)
    a = {"NO_TRANSPOSE": a, "TRANSPOSE": a.mT, "ADJOINT": a.mT.conj()}[use]
    b = matrices(np.complex64, *((2, 5, 3) if left else (2, 3, 5)))
    flags = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}".lower()
    op = f"triangular_solve {{{flags}, transpose_a = #stablehlo<transpose {use}>}}"
    x = apply_one(backend, op, [given, b], b)
    np.testing.assert_allclose(a @ x if left else x @ a, b, atol=1e-5)
