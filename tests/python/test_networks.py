"""Layers as people write them, and their gradients, against XLA."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

import tenon
from against_xla import check, noise

Q, K, V = (noise(2, 19, 4, 24, seed=seed) for seed in range(3))  # batch, position, head, feature
CAUSAL = np.tri(19, dtype=bool)
IMAGE, SEQUENCE = noise(2, 13, 10, 6), noise(9, 3, 20)
NHWC = ("NHWC", "HWIO", "NHWC")


def attend(adjust, q, k, v):
    scores = adjust(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 5)
    return jnp.einsum("bhqk,bkhd->bqhd", nn.softmax(scores), v)


def normalized_last(q, k, v):
    weights = jnp.exp(jnp.einsum("bqhd,bkhd->bqhk", q / 5, k))
    return jnp.einsum("bqhk,bkhd->bqhd", weights, v) / weights.sum(-1, keepdims=True)


def with_its_weights(q, k, v):
    weights = nn.softmax(q @ k.mT)
    return weights @ v, weights


def adjusted(adjust):
    return functools.partial(attend, adjust)


DISTANCE = np.arange(19)[:, None] - np.arange(19)
ATTENTIONS = {
    "plain": nn.dot_product_attention,
    "causal": functools.partial(nn.dot_product_attention, is_causal=True),
    "window": functools.partial(nn.dot_product_attention, local_window_size=(4, 2)),
    "grouped": lambda q, k, v: nn.dot_product_attention(q, k[:, :, :2], v[:, :, :2]),
    "lengths": lambda *qkv: nn.dot_product_attention(*qkv, key_value_seq_lengths=jnp.array([7, 0])),
    "cross": lambda q, k, v: attend(lambda s: s, q[:, :5], k, v[..., :7]),
    "tril": adjusted(lambda s: jnp.where(jnp.tril(jnp.ones((19, 19))) == 0, -1e9, s)),
    "constant mask": adjusted(lambda s: jnp.where(CAUSAL, s, -jnp.inf)),
    "added mask": adjusted(lambda s: s + (1 - jnp.tri(19)) * -1e4),
    "weak mask": adjusted(lambda s: jnp.where(jnp.tri(19, dtype=bool), s, -3)),
    "first row masked": adjusted(lambda s: jnp.where(jnp.tri(19, k=-1, dtype=bool), s, -1e30)),
    "alibi": adjusted(lambda s: s - abs(DISTANCE) * 2.0 ** -jnp.arange(4)[:, None, None]),
    "soft cap": adjusted(lambda s: jnp.where(jnp.tri(19, dtype=bool), 2 * jnp.tanh(s / 2), -1e30)),
    "normalized last": normalized_last,
    "with its weights": with_its_weights,
}


def convolve(x, shape, strides=(1, 1), padding="SAME", **options):
    weights = x.ravel()[: np.prod(shape)].reshape(shape)
    return lax.conv_general_dilated(x, weights, strides, padding, dimension_numbers=NHWC, **options)


def pool(x, start, combine):
    return lax.reduce_window(x, start, combine, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def lstm(xs):
    weights = jnp.tile(xs.reshape(27, 20)[:20], (2, 4)) / 4

    def step(state, x):
        i, f, o, g = jnp.split(jnp.concatenate([x, state[0]], 1) @ weights, 4, 1)
        cell = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        return (nn.sigmoid(o) * jnp.tanh(cell), cell), cell

    return lax.scan(step, (xs[0], xs[1]), xs, reverse=True)[1]


def stacked_layers(xs):
    layer = jax.checkpoint(lambda x, w: (x + nn.gelu(nn.standardize(x) @ w.T) @ w / 9, None))
    return lax.scan(layer, xs[:, 0], xs)[0]


def experts(xs):
    gates, chosen = lax.top_k(xs[:, 0] @ xs[:, 1].T, 2)
    return jnp.einsum("te,tefd,td->tf", nn.softmax(gates), xs[chosen], xs[:, 2])


LAYERS = {
    "convolution": (lambda x: nn.relu(convolve(x, (3, 3, 6, 17)) + 1), IMAGE),
    "strided": (lambda x: convolve(x, (5, 2, 6, 8), (2, 3), "VALID"), IMAGE),
    "depthwise": (lambda x: convolve(x, (3, 3, 1, 12), feature_group_count=6), IMAGE),
    "dilated": (
        lambda x: convolve(x, (3, 3, 3, 4), rhs_dilation=(2, 3), feature_group_count=2),
        IMAGE,
    ),
    "transposed": (lambda x: lax.conv_transpose(x, x[:, :3, :6], (2, 2), "SAME"), IMAGE),
    "channels first": (lambda x: lax.conv(x, x[:, :, :3, :2], (1, 1), "SAME"), IMAGE),
    "pooling": (lambda x: pool(x, -np.inf, lax.max) + pool(x, 0.0, lax.add), IMAGE),
    "batch norm": (lambda x: nn.standardize(x, (0, 1, 2)) * x[0, 0, 0], IMAGE),
    "group norm": (
        lambda x: nn.standardize(x.reshape(2, -1, 3, 2), (1, 3)) * x[0, 0, 0, :2],
        IMAGE,
    ),
    "embedding": (lambda x: x[jnp.argmax(x[..., :9], -1)], SEQUENCE),
    "lstm": (lstm, SEQUENCE),
    "stacked layers": (stacked_layers, SEQUENCE),
    "experts": (experts, SEQUENCE),
    "attention": (lambda x: ATTENTIONS["constant mask"](x, x[::-1], x[:, ::-1]), Q),
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_a_way_to_write_attention_agrees_with_xla(name):
    check(ATTENTIONS[name], Q, K, V, tolerance=5e-5)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradient_agree_with_xla(name):
    layer, x = LAYERS[name]
    check(
        lambda x: (layer(x), jax.grad(lambda x: jnp.square(layer(x)).sum())(x)), x, tolerance=2e-4
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["convolution", "stacked layers", "attention"])
def test_a_layer_in_a_narrow_float_agrees_with_xla(name, dtype):
    layer, x = LAYERS[name]
    check(layer, x.astype(dtype), tolerance=16 * float(jnp.finfo(dtype).eps))


UPDATES = {
    "slice": lambda cache, new, at: lax.dynamic_update_slice_in_dim(cache, new, at, 1),
    "scatter": lambda cache, new, at: cache.at[:, at].set(new[:, 0]),
    "select": lambda cache, new, at: jnp.where(jnp.arange(19)[:, None, None] == at, new, cache),
    "ring": lambda cache, new, at: cache.at[jnp.arange(2), (at + jnp.arange(2)) % 19].set(
        new[:, 0]
    ),
    "shift": lambda cache, new, at: jnp.concatenate([cache[:, 1:], new], 1),
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_way_to_keep_a_cache_in_a_loop_agrees_with_xla(name):
    def step(at, state):
        x, keys, values = state
        keys, values = UPDATES[name](keys, x, at), UPDATES[name](values, -x, at)
        x = attend(lambda s: jnp.where(jnp.arange(19) <= at, s, -jnp.inf), x, keys, values)
        return x + 1, keys, values

    check(lambda *state: lax.fori_loop(0, 19, step, state), Q[:, :1], K, V, tolerance=1e-4)


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize("rows", [1, 5, 29])
def test_a_deep_product_is_summed_in_blocks(rows, backend):
    """Equal terms all round the same way: one chain of these would be off by over 3e-5."""
    x, params = np.ones((rows, 4099), np.float32), {"w": np.full((4099, 40), 0.1, np.float32)}
    program = jax.jit(lambda params, x: x @ params["w"]).lower(params, x)
    product = tenon.compile(program, params, backend=backend, guard=True).main(x)
    np.testing.assert_allclose(product, 409.9, rtol=5e-6)


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize("depth", [768, 4096, 65536])
def test_the_error_of_a_row_times_a_matrix_grows_as_the_fourth_root_of_its_depth(depth, backend):
    x, params = noise(1, depth), {"w": noise(depth, 2**24 // depth)}
    program = jax.jit(lambda params, x: x @ params["w"]).lower(params, x)
    exact = x.astype(np.float64) @ params["w"]
    error = tenon.compile(program, params, backend=backend).main(x) - exact
    assert np.linalg.norm(error) / np.linalg.norm(exact) <= 2**-25 * depth**0.25
