"""ragged_dot multiplies each row by its own group's matrix alone."""

import jax
import numpy as np
import pytest
from jax import lax

from against_xla import assert_close, noise

SIZES = {
    "even": [10, 10, 10, 10, 10],
    "uneven": [1, 0, 37, 3, 9],
    "one group": [0, 0, 0, 0, 50],
    "rows left over": [4, 11, 0, 2, 0],
    "too many rows": [30, 15, 30, 1, 1],
    "no rows": [0, 0, 0, 0, 0],
}


def with_gradients(x, w, sizes):
    y, backward = jax.vjp(lambda x, w: lax.ragged_dot(x, w, sizes), x, w)
    return y, backward(y + 1)


def assert_follows_xla(function, *arguments, tolerance=1e-5):
    ours, theirs = (
        jax.jit(function)(*jax.device_put(arguments, jax.devices(platform)[0]))
        for platform in ("tenon", "cpu")
    )
    assert_close(ours, theirs, tolerance)


@pytest.mark.parametrize("name", SIZES)
def test_the_product_and_its_gradients_follow_xla(name):
    assert_follows_xla(with_gradients, noise(50, 24), noise(5, 24, 40), np.int32(SIZES[name]))


def test_each_of_a_batch_has_its_own_groups():
    sizes = np.int32(list(SIZES.values()))
    assert_follows_xla(jax.vmap(with_gradients), noise(6, 50, 8), noise(6, 5, 8, 20), sizes)


@pytest.mark.parametrize("dtype", ["bfloat16", "complex64", "int32"])
def test_other_elements(dtype):
    x, w = (noise(*shape) * 4 for shape in [(3, 24), (5, 24, 40)])
    arguments = x.astype(dtype), w.astype(dtype), np.int32([1, 0, 0, 2, 0])
    assert_follows_xla(lax.ragged_dot, *arguments, tolerance=2e-2)


def test_a_group_never_meets_the_matrix_of_another(device):
    x, w, sizes = noise(50, 24), noise(5, 24, 40), np.int32(SIZES["uneven"])
    w[3] = np.nan
    y = np.asarray(lax.ragged_dot(x, w, sizes))
    np.testing.assert_array_equal(np.isnan(y).any(1), np.repeat(np.arange(5), sizes) == 3)


def test_a_negative_size_is_an_empty_group(device):
    x, w = noise(50, 24), noise(5, 24, 40)
    expected = lax.ragged_dot(x, w, np.int32([7, 0, 20, 0, 23]))
    assert_close(lax.ragged_dot(x, w, np.int32([7, -3, 20, -(2**31), 2**31 - 1])), expected)
