"""Attention is one kernel however its softmax is written, and keeps its NaNs where they were."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.nn import log_softmax, logsumexp, softmax

import tenon
from against_xla import check, noise

B, H, T, S, D = 2, 3, 20, 24, 8
LOWEST = np.finfo("f4").min


def blend(weights, v):
    return jnp.einsum("bhqk,bhkd->bhqd", weights, v)


def total(x):
    return x.sum(-1, keepdims=True)


def powers(s, keep=lambda peak: peak, **options):
    return jnp.exp(s - keep(s.max(-1, keepdims=True, **options)))


def normalized(e):
    return e / total(e)


def hide(s, mask, fill=-jnp.inf):
    return jnp.where(mask, s, fill)


def divided_after_merging_heads(s, mask, v):
    e = powers(s)
    return jnp.einsum("bhqk,bhkd->bqhd", e, v) / total(e).swapaxes(1, 2)


def reshaped_at_each_step(s, mask, v):
    e = powers(hide(s, mask).reshape(B * H, T, S)).reshape(B, H * T, S)
    return blend(normalized(e).reshape(s.shape), v)


def of_weights(weights):
    return lambda s, mask, v: blend(weights(s, mask), v)


WEIGHTS = {
    "reciprocal": lambda s, m: powers(s) * (1 / total(powers(s))),
    "reciprocal first": lambda s, m: total(powers(s)) ** -1.0 * powers(s),
    "exp of log_softmax": lambda s, m: jnp.exp(log_softmax(hide(s, m))),
    "exp of log_softmax where": lambda s, m: jnp.exp(log_softmax(s, where=m)),
    "logsumexp": lambda s, m: jnp.exp(hide(s, m) - logsumexp(hide(s, m), -1, keepdims=True)),
    "logsumexp where": lambda s, m: hide(
        jnp.exp(s - logsumexp(s, -1, keepdims=True, where=m)), m, 0
    ),
    "where": lambda s, m: softmax(s, where=m),
    "filled twice": lambda s, m: jnp.where(m, 0, softmax(jnp.where(m, -jnp.inf, s))),
    "masked powers": lambda s, m: normalized(hide(powers(s, where=m, initial=-jnp.inf), m, 0)),
    "lowest initial": lambda s, m: normalized(powers(hide(s, m), initial=LOWEST)),
    "stop_gradient": lambda s, m: normalized(powers(s, lax.stop_gradient)),
    "finite peak": lambda s, m: normalized(
        powers(hide(s, m), lambda peak: jnp.where(peak == -jnp.inf, 0, peak))
    ),
    "blind rows zeroed": lambda s, m: hide(softmax(hide(s, m)), m.any(-1, keepdims=True), 0),
    "two axes of keys": lambda s, m: softmax(s.reshape(B, H, T, 4, 6), (3, 4)).reshape(s.shape),
}
SPELLINGS = {name: of_weights(weights) for name, weights in WEIGHTS.items()} | {
    "divided after": lambda s, m, v: blend(powers(hide(s, m)), v) / total(powers(hide(s, m))),
    "scaled after": lambda s, m, v: (1 / total(powers(s))) * blend(powers(s), v),
    "divided after merging heads": divided_after_merging_heads,
    "reshaped at each step": reshaped_at_each_step,
}
LOOKALIKES = {
    "no shift": lambda s, m: normalized(jnp.exp(s)),
    "initial of 0": lambda s, m: normalized(powers(s, initial=0)),
    "peak of hidden keys too": lambda s, m: normalized(hide(powers(s), m, 0)),
    "masked only afterwards": lambda s, m: hide(softmax(s), m, 0),
    "another mask afterwards": lambda s, m: hide(softmax(hide(s, m)), m[::-1], 0),
    "total of other powers": lambda s, m: powers(s) / total(powers(2 * s)),
    "divided twice": lambda s, m: softmax(s) / total(powers(s)),
}


def attention(spelling):
    return lambda q, k, v, mask: spelling(jnp.einsum("bhqd,bhkd->bhqk", q, k), mask, v)


def operands():
    """One query sees no key, one sees one, and one is NaN."""
    q, k, v = noise(B, H, T, D), noise(B, H, S, D, seed=1), noise(B, H, S, D, seed=2)
    mask = noise(T, S) > 0
    mask[3], mask[4], q[0, 1, 5, 0] = False, np.arange(S) == 7, np.nan
    return q, k, v, mask


def count_attention(function, **options):
    lowered = jax.jit(function).lower(*operands())
    return tenon.emit(lowered, "graph", **options).count("= attention ")


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_of_softmax_is_attention(name):
    function = attention(SPELLINGS[name])
    assert count_attention(function) == 1
    check(function, *operands(), tolerance=1e-4)


@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_only_looks_like_softmax_is_left(name):
    function = attention(of_weights(LOOKALIKES[name]))
    assert count_attention(function) == 0
    check(function, *operands(), tolerance=1e-4)


def test_strict_leaves_the_spelling():
    assert count_attention(attention(SPELLINGS["divided after"]), strict=True) == 0
