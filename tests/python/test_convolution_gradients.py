"""Convolutions whose kernels are inputs, their gradients, and the long sums around them."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import tenon
from onnx_graphs import noise

LAYERS = [
    # batch, image, channels in, out, groups, kernel, stride, padding, dilation
    (5, (9, 13), 48, 80, 1, 3, 1, 1, 1),
    (3, (30, 28), 32, 37, 1, 3, 1, 0, 1),
    (7, (23, 21), 32, 24, 1, 3, 2, 1, 1),
    (2, (40, 37), 16, 16, 16, 3, 2, 1, 1),
    (4, (16, 16), 16, 24, 1, 4, 2, 1, 1),
    (2, (11, 12), 80, 32, 1, 3, 1, 2, 1),
    (3, (19, 23), 24, 24, 24, 7, 1, 3, 1),
    (11, (33, 31), 3, 20, 1, 5, 2, 2, 1),
    (13, (17, 19), 24, 40, 1, 1, 1, 0, 1),
    (2, (9, 10), 16, 32, 1, 1, 2, 0, 1),
    (2, (17, 16), 32, 16, 2, 3, 3, 2, 2),
]


def gradients(groups, stride, padding, dilation, formats=("NHWC", "HWIO", "NHWC")):
    def convolve(x, kernel):
        borders = [(padding, padding)] * 2
        return lax.conv_general_dilated(
            x, kernel, (stride, stride), borders, None, (dilation, dilation), formats, groups
        )

    def run(x, kernel):
        y, pull_back = jax.vjp(convolve, x, kernel)
        return y, *pull_back(jnp.sin(y))

    return jax.jit(run)


def check(function, *inputs, source=None, **options):
    module = tenon.compile(source or function.lower(*inputs).as_text(), **options)
    for found, expected in zip(module.main(*inputs), function(*inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


def operands(batch, image, inputs, outputs, groups, side):
    kernel = noise(side, side, inputs // groups, outputs, seed=1)
    return noise(batch, *image, inputs), kernel / np.float32(side * np.sqrt(inputs // groups))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_a_layer_and_its_gradients(layer, backend):
    check(gradients(layer[4], *layer[6:]), *operands(*layer[:6]), backend=backend)


@pytest.mark.sampled(6)
@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_channels_may_come_first_and_the_batch_be_symbolic(layer):
    x, kernel = operands(*layer[:6])
    x, kernel = x.transpose(0, 3, 1, 2).copy(), kernel.transpose(3, 2, 0, 1).copy()
    function = gradients(layer[4], *layer[6:], ("NCHW", "OIHW", "NCHW"))
    images = jax.ShapeDtypeStruct((*export.symbolic_shape("n"), *x.shape[1:]), x.dtype)
    check(function, x, kernel, source=export.export(function)(images, kernel).mlir_module())


KINDS = {
    # image, kernel, outputs, options
    "1-D": ((40,), (5,), 32, {"window_strides": (2,)}),
    "3-D": ((6, 7, 8), (3, 2, 3), 32, {}),
    "dilated": ((12, 13), (3, 3), 32, {"rhs_dilation": (2, 3)}),
    "grouped": ((9, 10), (3, 3), 64, {"feature_group_count": 2}),
    "transposed 1-D": ((30,), (8,), 16, {"lhs_dilation": (4,)}),
    "transposed": ((9, 10), (4, 3), 16, {"lhs_dilation": (2, 2)}),
    "transposed by its kernel's size": ((9, 10), (2, 2), 16, {"lhs_dilation": (2, 2)}),
    "transposed in groups": (
        (9, 8),
        (5, 3),
        32,
        {"lhs_dilation": (3, 2), "feature_group_count": 2},
    ),
    "transposed 3-D": ((5, 6, 4), (3, 3, 2), 16, {"lhs_dilation": (2, 2, 2)}),
}


@pytest.mark.parametrize("channels_last", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_and_its_gradients_are_dense_products(kind, channels_last):
    image, taps, outputs, options = KINDS[kind]
    space = "DHW"[: len(image)]
    layout = f"N{space}C" if channels_last else f"NC{space}"
    options = {"window_strides": [1] * len(image), "padding": [(2, 1)] * len(image)} | options

    @jax.jit
    def run(x, kernel):
        formats = layout, f"{space}IO", layout
        convolve = partial(lax.conv_general_dilated, dimension_numbers=formats, **options)
        y, pull_back = jax.vjp(convolve, x, kernel)
        return y, *pull_back(jnp.sin(y))

    x = noise(2, *image, 32) if channels_last else noise(2, 32, *image)
    kernel = noise(*taps, 32 // options.get("feature_group_count", 1), outputs, seed=1) / 16
    check(run, x, kernel)
    source = run.lower(x, kernel).as_text()
    graph = tenon.emit(source, "graph")
    assert graph.count("= dot ") >= 3
    assert not re.search(r"= pad .* step \[[^]]*[2-9]", graph)
    assert "this convolution" not in tenon.emit(source, "remarks")


def families(layer, **options):
    source = gradients(layer[4], *layer[6:]).lower(*operands(*layer[:6])).as_text()
    return set(re.findall(r"func @([a-z_]+)_\d+", tenon.emit(source, "loops", **options)))


def test_each_product_gets_its_own_family_of_kernels():
    both = {"winograd", "winograd_gradient"}
    assert families(LAYERS[0]) & both == {"winograd"}
    assert both <= families(LAYERS[0], large_winograd=True)
    assert not both & families(LAYERS[0], strict=True)
    assert "matmul" not in families(LAYERS[3])


@pytest.mark.sampled(4)
@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize("layer", LAYERS[:2], ids=str)
def test_the_taps_of_a_gradient_may_be_computed_together(layer, backend):
    function = gradients(layer[4], *layer[6:])
    check(function, *operands(*layer[:6]), backend=backend, large_winograd=True)


def test_a_tap_that_sees_only_zeros_has_a_gradient_of_exactly_zero():
    x, kernel = operands(*LAYERS[0][:6])
    x[:, 1:, :, 5] = 0
    module = tenon.compile(gradients(1, 1, 1, 1).lower(x, kernel).as_text())
    taps = module.main(x, kernel)[2][:, :, 5]
    assert taps[:2].all()
    assert not taps[2].any()


@pytest.mark.parametrize("rows", [4096, 4099])
def test_long_sums_are_split_whatever_the_threads(rows):
    function = jax.jit(lambda x, y: (x.sum(0), (x * y).sum(0), x.T @ y))
    inputs = noise(rows, 40), noise(rows, 40, seed=1)
    check(function, *inputs)
    source = function.lower(*inputs).as_text()
    assert re.search(r"%\d+: f32\[40\], %\d+: f32\[40\] = reduce", tenon.emit(source, "graph"))
    assert "parts:" in tenon.emit(source, "plan")
    one, two = (tenon.compile(source, threads=n).main(*inputs) for n in (1, 2))
    np.testing.assert_equal(one, two)
