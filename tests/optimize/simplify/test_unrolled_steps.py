"""The steps of an unrolled loop share their kernels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import check, noise


def reads_rows(x, w):
    h = x[0]
    for row in x:
        h = jnp.tanh(h @ w + row)
    return h


def reads_columns_backward(x, w):
    x = x.swapaxes(0, 1) * 2
    h = x[:, 0]
    for t in reversed(range(1, x.shape[1])):
        h = jnp.tanh(x[:, t] @ w + h @ w.T - x[:, t - 1])
    return h


def writes_rows(x, w):
    y = jnp.zeros_like(x)
    for t in range(1, len(x)):
        y = lax.dynamic_update_index_in_dim(y, jnp.tanh(y[t - 1] @ w + x[t]), t, 0)
    return y


def sets_rows(x, w):
    h, y = x[0], x
    for t in range(len(x)):
        h = jnp.tanh(h @ w + x[t])
        y = y.at[t].set(h)
    return y


def stops_at_lengths(x, w):
    h, lengths = x[0], (jnp.abs(x[0, :, :1]) * 10).astype(int)
    for t, row in enumerate(x):
        h = jnp.where(t < lengths, jnp.tanh(h @ w + row), h)
    return h


def operands(steps):
    return noise(steps, 6, 32), noise(32, 32) / np.float32(8)


@pytest.mark.parametrize(
    "network", [reads_rows, reads_columns_backward, writes_rows, sets_rows, stops_at_lengths]
)
def test_more_steps_make_no_more_kernels(network, backend):
    def count_kernels(steps):
        loops = tenon.emit(jax.jit(network).lower(*operands(steps)), "loops")
        assert "check " not in loops
        return loops.count("\nfunc @")

    assert 0 < count_kernels(40) == count_kernels(12)
    check(network, *operands(12), backend=backend, tolerance=1e-4)
