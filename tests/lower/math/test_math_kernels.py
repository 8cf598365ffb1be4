"""Math within whole kernels: constant exponents, skipped sides, wide masks and kept rows."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import check, noise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RANDOM = np.random.default_rng(0)


def emit(stage, function, *arguments):
    return tenon.emit(jax.jit(function).lower(*arguments), stage, targets=["x86-64-v3"])


def run(function, *arguments, **options):
    return tenon.compile(jax.jit(function).lower(*arguments), **options).main(*arguments)


@pytest.mark.parametrize("backend", ["native", "portable"])
def test_a_constant_exponent_keeps_the_bound_and_the_special_values(backend):
    exponents = [-16, -3, -1.5, -1, -0.5, 0.5, 2.5, 5, 15.5]
    special = [0.0, -0.0, 1, -1, -2, 1e-45, 3e38, np.inf, -np.inf, np.nan]
    x = np.concatenate([special, np.exp2(RANDOM.uniform(-12, 12, 2000))]).astype("f4")
    results = run(lambda x: [lax.pow(x, np.float32(y)) for y in exponents], x, backend=backend)
    for y, actual in zip(exponents, results, strict=True):
        exact = np.power(x.astype(np.longdouble), np.full(x.shape, y, np.longdouble))
        rounded = exact.astype("f4")
        ordinary = np.isfinite(rounded) & (rounded != 0)
        np.testing.assert_array_equal(actual[~ordinary], rounded[~ordinary])
        np.testing.assert_array_equal(np.signbit(actual[x == 0]), np.signbit(rounded[x == 0]))
        assert (abs(actual - exact) / np.spacing(abs(rounded)))[ordinary].max() <= 0.51


def piecewise(x):
    shared = jnp.exp(x)
    inner = jnp.where(x < -2, jnp.arctan2(x, shared), jnp.log(-x) + jnp.tanh(x))
    return jnp.where(x < 0, inner, jnp.arctan2(shared, x + 1)) + shared


@pytest.mark.parametrize("backend", ["native", "portable"])
def test_a_side_that_no_lane_chooses_is_skipped_and_changes_nothing(backend):
    x = np.linspace(-4, 4, 1001, dtype="f4")
    order = RANDOM.permutation(len(x))
    in_runs, mixed = (run(piecewise, each, backend=backend) for each in (x, x[order]))
    np.testing.assert_array_equal(in_runs[order], mixed)
    check(piecewise, x)


def test_only_a_costly_side_gets_a_branch():
    x = noise(1024)
    assert "any_lane" in emit("loops", lambda x: jnp.where(x < 0, jnp.arctan2(x, 2.0), x), x)
    assert "any_lane" not in emit("loops", lambda x: jnp.where(x < 0, jnp.exp(x), x), x)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4"])
def test_vectors_of_integers_divide_as_floats(dtype):
    limits = np.iinfo(dtype)
    a, b = (RANDOM.integers(limits.min, limits.max, 4096, dtype, endpoint=True) for _ in range(2))
    b >>= RANDOM.integers(0, limits.bits, 4096).astype(dtype)
    assert "vdivp" in emit("asm", lax.div, a, b)
    check(lambda a, b: (lax.div(a, b), lax.rem(a, b), lax.div(a - lax.rem(a, b) - 1, b)), a, b)


def test_a_long_chain_takes_four_registers_to_a_step():
    def chain(x):
        return jnp.where((x > 0) & (x < 1) | (x < -2), jnp.tanh(x), jnp.exp(x))

    assert "in 32 lanes" in emit("plan", chain, noise(500_003))
    assert "in 16 lanes" in emit("plan", chain, noise(5003))
    check(chain, noise(500_003))


@pytest.mark.parametrize("shape", [(1003, 10), (33, 3), (5, 70, 6)])
def test_short_rows_are_gathered_once_and_kept(shape):
    x = noise(*shape)
    assert emit("loops", jax.nn.softmax, x).count("scratch kept") == 2
    check(jax.nn.softmax, x)
    check(lambda x: jax.nn.softmax(x) + x[..., ::-1] * x[0, ..., :1], x)


def test_two_axes_are_rolled_or_padded_in_one_pass():
    x = noise(300, 301)
    for move in (lambda x: jnp.roll(x, (3, -5), (0, 1)), lambda x: jnp.pad(x, 4, mode="reflect")):
        assert emit("graph", move, x).count("= fusion") == 1
        check(move, x)
