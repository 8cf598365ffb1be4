"""Arm's bf16 instructions, for programs in bf16 and for those that allow rounding to it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from machines import NEWEST_ARM
from onnx_graphs import noise

TARGET = "aarch64-linux+bf16"
# How a product comes by bf16 operands: the type of those in the program, and the options.
WAYS = {"program": (jnp.bfloat16, {}), "option": (np.float32, {"precision": "bf16"})}
each_way = pytest.mark.parametrize(("dtype", "options"), WAYS.values(), ids=WAYS)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dot(a, b):
    return jnp.matmul(a, b, preferred_element_type=np.float32)


def convolve(image, kernel):
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(
        image, kernel, (2, 2), "SAME", dimension_numbers=layouts, preferred_element_type=np.float32
    )


def build(product, shape, w, dtype, is_weight=True, **options):
    """Saves `product(x, w)`, for an x of f32. Returns its plan."""
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
    params = {"w": w.astype(dtype)} if is_weight else None
    function = jax.jit(lambda p, x: product(x.astype(dtype), p["w"].astype(dtype)))
    program = jax.export.export(function)(params or {"w": w}, x)
    tenon.compile(program, params, targets=TARGET, **options).save("m.tenon")
    if params:
        tenon.pack("m.tenon", params, "packed.tenon", embed=True)
    return tenon.emit(program, "plan", params, TARGET, **options)


def run(x, w=None):
    """With a w that is no weight."""
    return NEWEST_ARM.call(*(("packed.tenon", [x]) if w is None else ("m.tenon", [w, x])))[0]


def in_bf16(x):
    return np.float32(x.astype(jnp.bfloat16))


def is_product_of(y, product, x, w, depth):
    """A product of two bf16 is exact in f32. Each addition rounds to odd, and so by under 2^-23 of
    a sum that is no more than that of the magnitudes. JAX's own sums add half as much."""
    bound = 1.5 * depth * 2.0**-23 * product(np.abs(x), np.abs(w))
    return bool(np.all(np.abs(y - product(x, w)) <= bound))


@each_way
@pytest.mark.parametrize(("depth", "columns"), [(75, 37), (6, 16), (64, 50), (1101, 21)])
def test_any_number_of_rows_by_a_weight(dtype, options, depth, columns):
    w = noise(depth, columns)
    assert "bfmmla" in build(dot, f"rows, {depth}", w, dtype, **options)
    for rows in (1, 2, 3, 4, 5, 6, 7, 9, 27, 50):
        x = noise(rows, depth)
        y = run(x)
        may_be_exact = dtype == np.float32 and rows <= 3
        assert is_product_of(y, dot, in_bf16(x), in_bf16(w), depth) or (
            may_be_exact and is_product_of(y, dot, x, w, depth)
        )


PRODUCTS = {
    # the product, the shapes of its operands, and its depth
    "plain": (dot, (41, 75), (75, 37), 75),
    "right transposed": (lambda x, w: dot(x, w.T), (50, 75), (37, 75), 75),
    "batched": (dot, (3, 13, 33), (3, 33, 20), 33),
    "convolution": (convolve, (2, 13, 12, 10), (3, 3, 10, 21), 90),
    "convolution of odd channels": (convolve, (1, 17, 16, 3), (5, 5, 3, 40), 75),
}


@each_way
@pytest.mark.parametrize("is_weight", [True, False])
@pytest.mark.parametrize(("product", "left", "right", "depth"), PRODUCTS.values(), ids=PRODUCTS)
def test_operands_are_rounded_to_nearest(dtype, options, is_weight, product, left, right, depth):
    x, w = noise(*left), noise(*right)
    assert "bfmmla" in build(product, str(left), w, dtype, is_weight, **options)
    assert is_product_of(run(x, None if is_weight else w), product, in_bf16(x), in_bf16(w), depth)


@each_way
def test_a_transposed_left_operand_is_multiplied_in_one_precision_or_the_other(dtype, options):
    def product(x, w):
        return dot(x.T, w)

    x, w = in_bf16(noise(75, 41)), in_bf16(noise(75, 37))
    build(product, "75, 41", w, dtype, **options)
    assert is_product_of(run(x), product, x, w, 75)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_chain_of_products_is_exact_on_small_integers(dtype):
    def mlp(x, w):
        return dot(jnp.maximum(dot(x, w), 0), jnp.float32(w).T)

    x, w = np.sign(noise(4101, 17)), np.sign(noise(17, 520))
    plan = build(mlp, "4101, 17", w, dtype, precision="bf16")
    assert "chain" in plan
    assert plan.count("bfmmla") == 2
    np.testing.assert_array_equal(run(x), np.maximum(x @ w, 0) @ w.T)


def test_by_default_f32_operands_are_not_rounded():
    x, w = noise(41, 75), noise(75, 37)
    assert "factors" not in build(dot, "41, 75", w, np.float32)
    y = run(x)
    assert is_product_of(y, dot, x, w, 75)
    assert not is_product_of(y, dot, in_bf16(x), in_bf16(w), 75)


def test_strict_keeps_subnormals():
    x, w = np.full((41, 64), 2.0**-130, np.float32), np.full((64, 32), 2.0**100, np.float32)
    build(dot, "41, 64", w, jnp.bfloat16, strict=True)
    np.testing.assert_array_equal(run(x), np.float32(64 * 2.0**-30))
