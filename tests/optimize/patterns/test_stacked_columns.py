"""Arithmetic on stacks of a few columns is done by column, and gives XLA's results."""

import jax
import jax.numpy as jnp
import pytest

import tenon
from against_xla import check, check_symbolic, noise


def slope(y):
    return jnp.array([y[1] - y[0], y[0] * (2 - y[2]) - y[1], y[0] * y[1] - y[2]])


@jax.vmap
def runge_kutta(y, h=0.01):
    a = slope(y)
    b = slope(y + h / 2 * a)
    c = slope(y + h / 2 * b)
    d = slope(y + h * c)
    return y + h / 6 * (a + 2 * b + 2 * c + d)


def test_a_step_of_an_ensemble_is_one_kernel():
    graph = tenon.emit(jax.jit(runge_kutta).lower(noise(1000, 3)), "graph")
    assert graph.count("= fusion") == 1


@pytest.mark.parametrize("systems", [5, 64, 1003])
def test_it_gives_the_same_results(systems):
    check(lambda y: jax.lax.fori_loop(0, 9, lambda _, y: runge_kutta(y), y), noise(systems, 3))


def test_so_it_does_for_any_number_of_systems():
    check_symbolic(runge_kutta, ["n, 3"], [{"n": 1}, {"n": 77}])


def test_a_stack_may_also_be_compared_and_summed():
    def mixed(y):
        stack = jax.vmap(slope)(y)
        chosen = jnp.where(stack > y, stack, -y)
        return chosen[:, 1], chosen.sum(0), (stack * 2).astype("i4")

    check(mixed, noise(300, 3))
