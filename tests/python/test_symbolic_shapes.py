"""One compilation of what `jax.export` prints serves every size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

import tenon
from against_xla import check_symbolic, noise

SIZES = [{"n": n, "m": m} for n, m in [(1, 1), (3, 17), (33, 7), (130, 65)]]


def image_layer(x, w):
    y = lax.conv(x, w, (2, 1), "SAME")
    return lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "SAME")


PROGRAMS = {
    "elementwise": (lambda x, y: jnp.tanh(x) * y / x.shape[0], "n, m", "m"),
    "matmul": (lambda x, y: (x @ y.T, x.T @ y), "n, m", "n, m"),
    "batched matmul": (lambda x: x @ x.mT, "n, 5, m"),
    "norms": (lambda x: (nn.softmax(x), nn.log_softmax(x, 0), x.var(1), x.argmax(0)), "n, m"),
    "attention": (
        lambda q, k: nn.dot_product_attention(q, k, -k, is_causal=True),
        "n, 2, 8",
        "m, 2, 8",
    ),
    "reshape": (lambda x: (x.reshape(-1, 2).sum(0), x.T.reshape(x.shape) + x), "2*n, 3*m"),
    "slices": (lambda x: (x[1:] - x[:-1], x[::2, ::-1], x[-1], x[: x.shape[0] // 2]), "n + 1, m"),
    "join": (
        lambda x, y: jnp.pad(jnp.concatenate([x, y]), ((2, y.shape[0]), (0, 1))),
        "n, 3",
        "m, 3",
    ),
    "tile": (lambda x: (jnp.tile(x, (2, 1)), x.repeat(3, 0), jnp.roll(x, 2, 0)), "n, m"),
    "iota": (lambda x: jnp.triu(x) + jnp.eye(*x.shape) + jnp.arange(x.shape[1]), "n, m"),
    "gather": (lambda x: (x[x.argmin(0)], jnp.take_along_axis(x, x.argsort(1), 1)), "n, m"),
    "scatter": (lambda x: x.at[x.argmax(0)].add(1).at[:, 0].set(2), "n, m"),
    "sort": (lambda x: (jnp.sort(x, 0), lax.top_k(x, 2)), "n, m + 1"),
    "cumulative": (lambda x: (x.cumsum(0), lax.cummax(x, 1, reverse=True)), "n, m"),
    "scan": (lambda x: lax.scan(lambda s, row: (s / 2 + row, s), x[0], x), "n, m"),
    "branch": (lambda x: lax.cond(x[0, 0] > 0, jnp.exp, jnp.flip, x), "n, m"),
    "convolution": (image_layer, "2, 3, 2*n + 4, m + 4", "5, 3, 3, 3"),
    "random": (lambda x: x + jax.random.normal(jax.random.key(0), x.shape), "n, m"),
    "gradient": (jax.grad(lambda w, x: nn.logsumexp(nn.relu(x @ w), 1).mean()), "m, 5", "n, m"),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", PROGRAMS)
def test_one_compilation_agrees_with_xla_at_each_size(name):
    function, *shapes = PROGRAMS[name]
    check_symbolic(function, shapes, SIZES, tolerance=1e-4)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (4, 3, r"is f32\[3\], expected f32\[floordiv\(x\.shape\[0\], 2\)\]"),
        (5, 2, "Division had remainder 1"),
        (0, 0, "Expected value >= 1 for dimension variable 'n'"),
    ],
)
def test_sizes_that_break_the_declared_shapes_are_refused(first, second, message):
    (n,) = jax.export.symbolic_shape("n")
    likes = [jax.ShapeDtypeStruct((size,), np.float32) for size in (2 * n, n)]
    module = tenon.compile(jax.export.export(jax.jit(lambda x, y: x[::2] + y))(*likes))
    with pytest.raises(tenon.Error, match=message):
        module.main(noise(first), noise(second))


@pytest.mark.parametrize("factor", [2, 3, 16])
def test_a_size_that_is_a_multiple_gives_a_plain_quotient(factor):
    like = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"{factor}*n"), np.float32)
    program = jax.export.export(jax.jit(lambda x: x.reshape(-1, factor).sum(1)))(like)
    assert f"f32[floordiv(x.shape[0], {factor})]" in repr(tenon.compile(program).main)


def test_dims_give_the_code_of_fixed_sizes():
    def exported(shape):
        x = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
        return jax.export.export(jax.jit(lambda x: nn.softmax(x[1:] @ x.T)))(x)

    general, x = exported("n, m"), noise(5, 7)
    fixed = tenon.compile(general, dims={"n": 5, "m": 7})
    assert "(x: f32[5, 7]) -> (f32[4, 5])" in repr(fixed.main)
    np.testing.assert_array_equal(fixed.main(x), tenon.compile(exported("5, 7")).main(x))
    partly = tenon.compile(general, dims={"m": 7})
    np.testing.assert_allclose(partly.main(x), fixed.main(x), atol=1e-6)
    with pytest.raises(tenon.Error, match="no call of main can have n=0"):
        tenon.emit(general, "graph", dims={"n": 0})
