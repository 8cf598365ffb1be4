"""A loop multiplies the slices of its input a run at a time."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import check, check_symbolic, noise

W, U = noise(96, 128, seed=1) / np.float32(10), noise(128, 128, seed=2) / np.float32(12)


def recurrent(xs, reverse=False):
    def step(h, x):
        h = jnp.tanh(x @ W + h @ U)
        return h, h

    return lax.scan(step, jnp.zeros((*xs.shape[1:-1], 128)), xs, reverse=reverse)[1]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(9, 96), (70, 96), (45, 3, 96)], ids=str)
def test_a_scan_follows_xla(shape, reverse, backend):
    def function(xs):
        return recurrent(xs, reverse)

    graph = tenon.emit(jax.jit(function).lower(noise(*shape)), "graph")
    assert graph.count("= case ") == 1
    check(function, noise(*shape), backend=backend, tolerance=1e-4)


def test_steps_and_rows_may_be_symbolic():
    sizes = [{"t": 1, "n": 1}, {"t": 70, "n": 1}, {"t": 30, "n": 5}, {"t": 3, "n": 100}]
    check_symbolic(recurrent, ["t, n, 96"], sizes, tolerance=1e-4)


def test_an_inner_loop_forgets_the_run_of_the_last_sequence():
    check(lambda xs: lax.map(recurrent, xs), noise(3, 20, 96), tolerance=1e-4)


def test_a_slice_that_no_step_takes_changes_nothing():
    def total(xs, count):
        return lax.fori_loop(0, count, lambda t, h: h + xs[t] @ W, jnp.zeros(128))

    xs = noise(40, 96)
    xs[5:] = np.nan
    check(total, xs, np.int32(5), tolerance=1e-4)
