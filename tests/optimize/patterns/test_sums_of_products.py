"""A multiplication and a sum of broadcasts runs as the product of matrices that it is."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon
from against_xla import check, check_symbolic, noise

PRODUCTS = {
    "plain": (lambda x, w: (x[:, :, None] * w).sum(1), (20, 30), (30, 40)),
    "swapped": (lambda x, w: (w * x[:, None]).sum(-1), (20, 30), (40, 30)),
    "summed first": (lambda x, w: (x[:, :, None] * w[:, None]).mean(0), (30, 20), (30, 40)),
    "batch last": (lambda x, w: (x[:, :, None] * w).sum(1), (20, 30, 3), (30, 40, 3)),
    "two axes": (lambda x, w: (x[..., None] * w).sum((1, 2)), (20, 5, 6), (5, 6, 40)),
    "axes of one": (lambda x, w: (x[..., None] * w).sum((1, 3)), (20, 1, 1, 30), (30, 40)),
    "computed after spreading": (
        lambda x, w: (jnp.tanh(jnp.broadcast_to(x[:, :, None], (20, 30, 40))) * w).sum(1),
        (20, 30),
        (30, 40),
    ),
}
OTHERS = {
    "a norm": (lambda x, w: (x * w).sum(1), (200, 30), (200, 30)),
    "a vector": (lambda x, w: (x * w).sum(1), (200, 30), (30,)),
    "distances": (lambda x, w: ((x[:, None] - w) ** 2).sum(-1), (20, 30), (40, 30)),
    "one factor summed": (lambda x, w: (x[:, :, None] * w).sum(1), (20, 30), (40,)),
}


def count_dots(function, *arguments, **options):
    return tenon.emit(jax.jit(function).lower(*arguments), "graph", **options).count("= dot ")


@pytest.mark.parametrize("name", PRODUCTS | OTHERS)
def test_only_a_product_of_matrices_is_a_dot(name):
    function, *shapes = (PRODUCTS | OTHERS)[name]
    arguments = [noise(*shape, seed=i) for i, shape in enumerate(shapes)]
    assert count_dots(function, *arguments) == (name in PRODUCTS)
    assert count_dots(function, *arguments, strict=True) == 0
    check(function, *arguments)


@pytest.mark.parametrize("dtype", [np.int32, jnp.bfloat16, np.float16])
def test_products_keep_their_range(dtype):
    function = PRODUCTS["plain"][0]
    x, w = np.full((20, 30), 2**15, dtype), np.full((30, 40), 2**15, dtype)
    assert count_dots(function, x, w) == (dtype != np.float16)
    check(function, x, w)


def test_sizes_may_be_symbolic():
    sizes = [{"m": 1, "k": 1}, {"m": 19, "k": 33}]
    check_symbolic(PRODUCTS["plain"][0], ["m, k", "k, 40"], sizes)
