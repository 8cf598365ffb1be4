"""Programs get the plans that they should, and those give XLA's results."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import assert_close, check, check_symbolic, noise

# Each has register tiles of another shape.
LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64-linux"]


def lowered(function, *arguments):
    return jax.jit(function).lower(*arguments)


def plans(function, *arguments, target="x86-64-v3"):
    return tenon.emit(lowered(function, *arguments), "plan", targets=[target])


def families(function, *arguments):
    return re.findall(r"^(\w+)_\d+ ", plans(function, *arguments), re.MULTILINE)


def check_proved(function, *arguments, **options):
    remarks = tenon.emit(lowered(function, *arguments), "remarks", targets=LEVELS)
    assert "could not be proved" not in remarks
    check(function, *arguments, **options)


def conv(x, w, stride=1, padding="SAME", dilation=1):
    return lax.conv_general_dilated(
        x, w, (stride, stride), padding, None, (dilation, dilation), ("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[3] // w.shape[2],
    )  # fmt: skip


def inverted_bottleneck(inputs, channels, size, first=1, **options):
    expand, each = noise(first, first, inputs, channels), noise(size, size, 1, channels)
    return lambda x: jnp.tanh(conv(jax.nn.relu(conv(x, expand) + 1), each, **options))


@pytest.mark.parametrize(
    ("image", "channels", "size", "options"),
    [
        ((1, 56, 56, 24), 144, 3, {}),
        ((2, 61, 37, 16), 72, 3, {"stride": 2}),
        ((3, 7, 7, 40), 20, 5, {}),
        ((1, 90, 11, 8), 33, 3, {"dilation": 2, "padding": "VALID"}),
        ((1, 50, 60, 3), 32, 3, {"first": 3}),
        ((1, 30, 9, 8), 16, 3, {"padding": ((40, 35), (0, 2))}),
    ],
)
def test_a_depthwise_layer_makes_its_input_a_band_at_a_time(image, channels, size, options):
    block = inverted_bottleneck(image[3], channels, size, **options)
    assert "chain" in families(block, noise(*image))
    check_proved(block, noise(*image), tolerance=1e-4)
    check(block, noise(*image), tolerance=1e-4, targets=["portable"])


def test_so_it_does_at_any_size():
    sizes = [{"n": 1, "h": 1, "w": 1}, {"n": 2, "h": 53, "w": 7}, {"n": 1, "h": 25, "w": 130}]
    check_symbolic(inverted_bottleneck(8, 40, 3), ["n, h, w, 8"], sizes, tolerance=1e-4)


def test_a_hidden_layer_that_is_also_a_result_is_stored():
    def block(x):
        hidden = conv(x, noise(1, 1, 8, 32))
        return conv(hidden, noise(3, 3, 1, 32)), hidden

    assert "chain" not in families(block, noise(1, 20, 20, 8))
    check(block, noise(1, 20, 20, 8))


def mlp(x, a, b):
    return jnp.tanh(x @ a + 1) @ b + x[:, :1]


@pytest.mark.parametrize(("hidden", "outputs"), [(256, 32), (300, 21)])
def test_the_hidden_layer_of_a_tall_mlp_is_never_whole(hidden, outputs):
    x, weights = noise(9001, 24), (noise(24, hidden) / 5, noise(hidden, outputs))
    for function, arguments in (mlp, (x, *weights)), (lambda x: mlp(x, *weights), (x,)):
        assert families(function, *arguments) == ["chain"]
        check_proved(function, *arguments, tolerance=1e-4)
    assert families(mlp, x[:100], *weights) == ["matmul", "matmul"]


@pytest.mark.parametrize("columns", [2, 8, 9, 17, 24, 33, 40, 70])
def test_a_shallow_product_with_any_number_of_columns(columns):
    w = noise(20, columns)
    check_proved(lambda x: x @ w + w[0], noise(301, 20))
    check_proved(jnp.matmul, noise(301, 20), w)


PRODUCERS = {
    "widened": lambda x, i, w: x.astype("bfloat16").astype("f4") @ w,
    "gathered": lambda x, i, w: jnp.take(x, i, 0, mode="clip") @ w,
    "concatenated": lambda x, i, w: jnp.concatenate([x[:, 32:], 2 * x[:, :32]], 1) @ w,
    "scaled": lambda x, i, w: (x * w[:, 0] + 1) @ w,
}


@pytest.mark.parametrize("name", PRODUCERS)
def test_a_product_makes_a_cheap_operand_as_it_reads_it(name):
    arguments = noise(200, 96), np.arange(150, dtype="i4") * 7 % 200, noise(96, 48)
    assert families(PRODUCERS[name], *arguments) == ["matmul"]
    check_proved(PRODUCERS[name], *arguments)


STENCILS = {
    "rolls": lambda u: sum(jnp.roll(u, s, a) for s in (-1, 2) for a in (0, 1)) - 4 * u,
    "pads": lambda u: sum(
        jnp.pad(u, ((i, 2 - i), (j, 2 - j))) * (i + 3 * j) for i in range(3) for j in range(3)
    ),
}


@pytest.mark.parametrize("name", STENCILS)
def test_a_stencil_has_a_plain_interior(name):
    u = noise(131, 203)
    assert families(STENCILS[name], u) == ["map"]
    assert "with a plain interior" in plans(STENCILS[name], u)
    check_proved(STENCILS[name], u)


@pytest.mark.parametrize("length", [2, 3, 5, 6, 12])
def test_short_rows_are_joined(length):
    def scale(x, by_column, by_row):
        return x * by_column + by_row[:, None]

    arguments = noise(10_001, length), noise(length), noise(10_001)
    assert f"d0 d1: {10_001 * length} in" in plans(scale, *arguments)
    check_proved(scale, *arguments)


def test_many_pieces_are_concatenated_in_one_pass():
    pieces = [noise(700, 3 + i % 5, seed=i) for i in range(40)]
    assert families(lambda xs: jnp.concatenate(xs, 1), pieces) == ["concatenate"]
    check_proved(lambda xs: jnp.concatenate(xs, 1), pieces)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_few_columns_are_interleaved(count, dtype):
    def stack(x):
        return jnp.stack([x[..., i] + x[..., 0] for i in range(1, count)] + [x[..., 0] * 0], -1)

    x = (noise(5, 1003, count) * 20).astype(dtype)
    assert "interleaved" in plans(stack, x)
    check_proved(stack, x)
    check(stack, x, targets=["portable"])


def decode(q, k, v, bias):
    weights = jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k) + bias)
    return jnp.einsum("hqk,hkd->hqd", weights, v)


@pytest.mark.parametrize("hidden", [-np.inf, -1e9])
@pytest.mark.parametrize("visible", [[0], [2999], [5, 2000], range(700, 1900), range(3000), []])
def test_the_keys_of_a_decode_step_are_split(visible, hidden):
    bias = np.full(3000, hidden, "f4")
    bias[list(visible)] = 0
    arguments = noise(3, 2, 24) / 4, noise(3, 3000, 24), noise(3, 3000, 20, seed=1), bias
    assert "few queries, many keys" in plans(decode, *arguments)
    check(decode, *arguments, tolerance=1e-4)
    one, five = (
        tenon.compile(lowered(decode, *arguments), threads=count).main(*arguments)
        for count in (1, 5)
    )
    assert_close(one, five, tolerance=0)


def test_keys_are_split_only_at_the_sizes_that_call_for_it():
    sizes = [{"q": q, "k": k} for q in (1, 15, 16, 40) for k in (3, 1023, 1024, 1537)]
    check_symbolic(decode, ["2, q, 8", "2, k, 8", "2, k, 8", "k"], sizes, tolerance=1e-4)


def attend_by_heads(x, keys):
    q = x.reshape(*x.shape[:2], 4, 8)
    weights = jax.nn.softmax(jnp.einsum("bqhd,bhkd->bhqk", q, keys))
    return jnp.einsum("bhqk,bhkd->bqhd", weights, keys)


def append_heads(x, past):
    rows = lax.optimization_barrier(jnp.tanh(x).reshape(-1, 768))
    new = rows.reshape(past.shape[0], -1, 12, 64).transpose(0, 2, 1, 3)
    return jnp.concatenate([past, new], 2)


def convolve_in_groups(x, kernel):
    axes = "NDHWC", "DHWIO", "NDHWC"
    x, kernel = (
        lax.optimization_barrier(a.astype(jnp.uint8)).astype(jnp.int32) for a in (x, kernel)
    )
    return lax.conv_general_dilated(x, kernel, [1] * 3, "SAME", None, [2] * 3, axes, 2)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (attend_by_heads, ["b, q, 32", "b, 4, k, 8"]),
        (append_heads, ["b, q, 768", "b, 12, k, 64"]),
        (lambda x: conv(x, noise(3, 3, 96, 96)), ["b, q, k, 96"]),
        (convolve_in_groups, ["b, 10, 10, 9, 6", "3, 3, 3, 3, 64"]),
    ],
)
def test_tasks_over_symbolic_axes_are_proved_in_bounds(function, shapes):
    scope = jax.export.SymbolicScope()
    likes = [
        jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), np.float32)
        for shape in shapes
    ]
    exported = jax.export.export(jax.jit(function))(*likes)
    assert "could not be proved" not in tenon.emit(exported, "remarks", targets=LEVELS)
