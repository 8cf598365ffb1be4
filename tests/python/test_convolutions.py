"""The convolution family, from both front ends."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from against_xla import assert_close
from onnx_graphs import Graph, noise, onnx_runtime


def kernel_families(source, **options):
    return re.findall(r"func @([a-z]+)_\d+", tenon.emit(source, "loops", **options))[:-1]


def conv(g, x, inputs, outputs, size, groups=1, **attributes):
    kernel = noise(outputs, inputs // groups, *size, seed=len(g.nodes))
    kernel /= np.sqrt(kernel[0].size)
    return g.op("Conv", x, kernel, noise(outputs), group=groups, **attributes)


def images(g, channels, *sizes):
    """An input with a symbolic batch, that has been through a convolution already."""
    return conv(
        g, g.input("x", noise(2, 3, *sizes), ["n", 3, *sizes]), 3, channels, [1] * len(sizes)
    )


LAYERS = [
    # channels in, out, groups, kernel, image, attributes
    (32, 48, 1, (3, 3), (17, 14), {"pads": [1, 1, 1, 1]}),
    (37, 80, 1, (3, 3), (23, 30), {"pads": [0, 2, 1, 0]}),
    (64, 32, 1, (3, 3), (7, 7), {"pads": [1, 1, 1, 1]}),
    (32, 32, 1, (3, 3), (18, 18), {}),
    (96, 24, 1, (3, 3), (15, 16), {"pads": [1, 1, 1, 1]}),
    (32, 70, 1, (3, 3), (12, 12), {}),
    (32, 33, 1, (3, 3), (15, 15), {"pads": [1, 1, 1, 1]}),
    (100, 32, 1, (3, 3), (13, 13), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    (32, 32, 1, (3, 3), (16, 16), {"dilations": [2, 2]}),
    (32, 3, 1, (5, 5), (9, 14), {"pads": [2, 2, 2, 2]}),
    (40, 4, 1, (3, 3), (11, 12), {"pads": [1, 2, 1, 2], "dilations": [1, 2], "strides": [2, 1]}),
    (48, 2, 1, (7,), (30,), {"pads": [3, 3]}),
    (263, 17, 1, (2, 3), (5, 6), {}),
    (24, 144, 1, (1, 1), (13, 7), {}),
    (24, 64, 1, (1, 1), (13, 7), {"strides": [2, 2]}),
    (24, 36, 3, (3, 2), (9, 9), {"pads": [1, 0, 1, 1]}),
    (8, 16, 8, (3, 3), (9, 9), {}),
    (20, 20, 20, (3, 3), (14, 14), {"pads": [1, 1, 1, 1]}),
    (32, 32, 32, (3, 3), (11, 13), {"pads": [0, 0, 1, 1], "strides": [2, 2]}),
    (9, 9, 9, (7, 7), (5, 19), {"pads": [3, 3, 3, 3]}),
    (16, 16, 16, (3, 3), (1, 1), {"pads": [1, 1, 1, 1]}),
    (16, 16, 16, (5,), (31,), {"pads": [4, 0], "dilations": [2]}),
    (12, 20, 1, (3,), (50,), {"strides": [2]}),
    (8, 8, 8, (2, 3, 3), (4, 5, 6), {"pads": [1, 1, 1, 0, 1, 1]}),
    (6, 16, 1, (3, 3, 3), (5, 5, 5), {}),
]


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize(("inputs", "outputs", "groups", "kernel", "image", "attributes"), LAYERS)
def test_a_layer_with_an_activation(inputs, outputs, groups, kernel, image, attributes, backend):
    g = Graph()
    y = conv(g, images(g, inputs, *image), inputs, outputs, kernel, groups, **attributes)
    g.check(g.op("Relu", y), feeds=[{"x": noise(1, 3, *image)}], backend=backend)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_pooling(op):
    for kernel, stride, pad, rounds_up in itertools.product([2, 3], [1, 2], [0, 1], [0, 1]):
        g = Graph()
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        y = g.op(op, images(g, 12, 10, 15), ceil_mode=rounds_up, **window)
        g.check(y)
        y = conv(g, y, 12, 16, (1, 1))
        g.check(y)
        assert "windows" in kernel_families(g.model(y))


def test_a_picture_may_have_any_size():
    g = Graph()
    x = g.input("x", noise(1, 3, 20, 20), ["n", 3, "height", "width"])
    x = conv(g, x, 3, 32, (3, 3), strides=[2, 2], pads=[1] * 4)
    y = g.op("Add", x, conv(g, x, 32, 32, (3, 3), pads=[1] * 4))
    y = conv(
        g, g.op("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2]), 32, 32, (3, 3), 32, pads=[1] * 4
    )
    y = g.op("Resize", y, None, np.array([1, 1, 2, 2], np.float32), mode="linear")
    y = g.op("ConvTranspose", y, noise(32, 5, 2, 2), strides=[2, 2])
    graph = g.check(y, feeds=[{"x": noise(2, 3, 7, 45)}, {"x": noise(1, 3, 4, 3)}])
    assert "winograd" in graph


def block(g, x, width):
    def norm(x):
        scale, variance = (np.abs(noise(width, seed=i)) + 0.5 for i in (1, 2))
        return g.op("BatchNormalization", x, scale, noise(width), noise(width, seed=3), variance)

    y = g.op("Relu", norm(conv(g, x, width, width, (3, 3), pads=[1] * 4)))
    y = g.op("HardSwish", norm(conv(g, y, width, width, (3, 3), width, pads=[1] * 4)))
    return g.op("Relu", g.op("Add", norm(conv(g, y, width, width, (1, 1))), x))


def test_norms_activations_and_residuals_cost_no_kernel_and_no_transpose():
    g = Graph()
    y = g.op("GlobalAveragePool", block(g, block(g, images(g, 32, 16, 16), 32), 32))
    graph = g.check(y)
    assert graph.count("= fusion ") == 8
    assert "sqrt" not in graph
    assert {"matmul", "winograd", "windows"} <= set(kernel_families(g.model(y)))


def stored_shapes(graph):
    return re.findall(r"%\d+: f32\[([^]]*)\](?=(?:, %\d+: f32\[[^]]*\])* = fusion )", graph)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("family", ["winograd", "matmul", "windows", "pool"])
def test_windows_over_a_mirrored_border_keep_their_kernel(mode, family):
    g = Graph()
    y = g.op("Pad", images(g, 32, 12, 13), np.int64([0, 0, 1, 1] * 2), mode=mode)
    if family == "pool":
        y = g.op("AveragePool", y, kernel_shape=[3, 3])
    else:
        y = conv(
            g, y, 32, 32, (3, 2 if family == "matmul" else 3), 32 if family == "windows" else 1
        )
    y = conv(g, y, 32, 16, (1, 1))
    g.check(y)
    assert family.replace("pool", "windows") in kernel_families(g.model(y))[1:]
    assert "left: copied" not in tenon.emit(g.model(y), "plan").split("\nmap_", 1)[1]


def group_norm(g, x, channels, groups):
    """As PyTorch exports it."""
    grouped = g.op("Reshape", x, np.int64([0, groups, -1]))
    y = g.op("InstanceNormalization", grouped, noise(groups), noise(groups, seed=1))
    return g.op("Mul", g.op("Reshape", y, g.op("Shape", x)), noise(channels, 1, 1))


@pytest.mark.parametrize("sizes", [(10, 12), ("height", "width")])
@pytest.mark.parametrize("groups", [1, 8, 24])
def test_a_group_norm_keeps_the_channels_last(groups, sizes):
    g = Graph()
    x = conv(g, g.input("x", noise(2, 3, 10, 12), ["n", 3, *sizes]), 3, 24, (1, 1))
    y = conv(g, g.op("Relu", group_norm(g, x, 24, groups)), 24, 16, (1, 1))
    *images, _ = [shape for shape in stored_shapes(g.check(y)) if not shape.startswith("s0, 1, 1")]
    assert all(shape.endswith((" 24", " 16", f" {groups}")) for shape in images)


@pytest.mark.parametrize("mode", ["CRD", "DCR"])
def test_a_pixel_shuffle_keeps_the_channels_last(mode):
    g = Graph()
    y = g.op("DepthToSpace", images(g, 64, 6, 7), blocksize=2, mode=mode)
    y = conv(g, g.op("PRelu", y, noise(16, 1, 1)), 16, 32, (3, 3), pads=[1] * 4)
    assert stored_shapes(g.check(y))[:2] == ["s0, 6, 7, 64", "s0, 14, 16, 16"]


def test_strict_mode_has_no_winograd():
    g = Graph()
    x = g.input("x", noise(1, 32, 16, 16))
    assert "winograd" not in g.check(conv(g, x, 32, 32, (3, 3), pads=[1] * 4), strict=True)


@pytest.mark.parametrize("backend", ["native", "portable"])
@pytest.mark.parametrize(("inputs", "outputs", "groups", "kernel", "image", "attributes"), LAYERS)
def test_a_result_depends_on_its_window_alone(
    inputs, outputs, groups, kernel, image, attributes, backend
):
    g = Graph()
    x = noise(2, inputs, *image)
    weights = np.abs(noise(outputs, inputs // groups, *kernel)) + 1
    model = g.model(g.op("Conv", g.input("x", x), weights, group=groups, **attributes))
    convolve, peer = tenon.compile(model, backend=backend).main, onnx_runtime(model)
    plain = convolve(x)
    for place in np.random.default_rng(0).integers(x.size, size=6):
        point = np.zeros_like(x)
        point.flat[place] = 1
        is_outside = peer.run(None, {"x": point})[0] == 0
        assert not convolve(point)[is_outside].any()
        for outlier in (1e8, np.inf, np.nan):
            changed = convolve(np.where(point == 1, np.float32(outlier), x))
            np.testing.assert_array_equal(changed[is_outside], plain[is_outside])


@pytest.mark.parametrize("backend", ["native", "portable"])
def test_winograds_large_tile_runs_only_when_asked_for(backend):
    g = Graph()
    y = conv(g, g.input("x", noise(2, 32, 17, 14)), 32, 48, (3, 3), pads=[1] * 4)
    g.check(y, backend=backend, large_winograd=True)
    assert "f32[6, 6, " not in tenon.emit(g.model(y), "graph")
    assert "f32[6, 6, " in tenon.emit(g.model(y), "graph", large_winograd=True)


def test_winograd_keeps_to_its_budget():
    g = Graph()
    y = g.input("x", noise(1, 512, 16, 16))
    for _ in range(10):
        y = conv(g, y, 512, 512, (3, 3), pads=[1] * 4)
    assert tenon.emit(g.model(y), "graph").count("= winograd ") == 9
    assert tenon.emit(g.model(y), "remarks").count("Winograd's larger weights") == 1


TRANSPOSED = [
    # kernel, stride, padding, dilation, products
    ((16,), 8, 4, 1, 1),
    ((11,), 5, 3, 1, 2),
    ((2,), 3, 0, 1, 1),
    ((3,), 3, 1, 2, 3),
    ((3, 3), 2, 1, 1, 4),
    ((5, 5), 3, 1, 1, 4),
    ((3, 4, 3), 2, 1, 1, 4),
]


@pytest.mark.parametrize(("kernel", "stride", "padding", "dilation", "products"), TRANSPOSED)
def test_a_transposed_convolution_skips_its_zeros_at_any_size(
    kernel, stride, padding, dilation, products
):
    g, rank = Graph(), len(kernel)
    x = g.input("x", noise(2, 8, *[7] * rank), ["n", 8, *"dhw"[:rank]])
    window = {"strides": [stride] * rank, "dilations": [dilation] * rank}
    y = g.op("ConvTranspose", x, noise(8, 16, *kernel), pads=[padding] * 2 * rank, **window)
    graph = g.check(y, feeds=[{"x": noise(1, 8, *[2, 9, 4][:rank])}])
    assert graph.count("= dot ") == products
    assert "multiplies the zeros" not in tenon.emit(g.model(y), "remarks")


def jax_network(layouts, params, x):
    channels = layouts[0].index("C")

    def layer(name, x, **options):
        kernel = jnp.transpose(params[name], ["HWIO".index(axis) for axis in layouts[1]])
        y = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, layouts, **options)
        mean, variance = (
            jnp.expand_dims(params[key], [a for a in range(4) if a != channels]) for key in "mv"
        )
        return jax.nn.relu((y - mean) * lax.rsqrt(variance + 1e-5) + mean)

    x = layer("stem", x)
    x = x + layer("depthwise", layer("full", x), feature_group_count=32)
    window = [2 if axis in "HW" else 1 for axis in layouts[0]]
    return layer("last", lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID"))


@pytest.mark.parametrize("kept", ["weights", "constants", "inputs"])
@pytest.mark.parametrize("layouts", [("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")])
def test_jax_reaches_the_same_kernels(layouts, kept):
    shapes = {"stem": (5, 5, 3, 32), "full": (3, 3, 32, 32), "depthwise": (3, 3, 1, 32), "m": (32,)}
    shapes["last"] = (1, 1, 32, 32)
    params = {name: noise(*shape) / 4 for name, shape in shapes.items()} | {"v": noise(32) ** 2 + 1}
    x = noise(*({"N": 2, "H": 14, "W": 18, "C": 3}[axis] for axis in layouts[0]))
    if kept == "constants":
        program = jax.jit(lambda x: jax_network(layouts, params, x)).lower(x)
    else:
        program = jax.jit(lambda params, x: jax_network(layouts, params, x)).lower(params, x)
    given = params if kept == "weights" else None
    inputs = [*jax.tree.leaves(params), x] if kept == "inputs" else [x]
    found = tenon.compile(program, given, guard=True).main(*inputs)
    assert_close(found, jax_network(layouts, params, x), 1e-4)
    families = kernel_families(program, params=given)
    assert families.count("windows") == 2
    assert "winograd" in families
