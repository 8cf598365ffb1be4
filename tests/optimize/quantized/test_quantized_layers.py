"""Quantized layers stay within a step of their definitions, and hand only bytes to each other."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from onnx_graphs import MICROSOFT, Graph, ints

BYTES = [np.uint8, np.int8]
TARGETS = [{}, {"targets": ["x86-64"]}, {"targets": ["portable"]}, {"strict": True}]


def random_bytes(element, *shape):
    bits = np.random.default_rng(shape).integers(0, 256, shape, np.uint8)
    return bits.view(element)


class Quantized:
    """A tensor of a graph, with its scale and zero point. `zero` counts from the lowest byte."""

    def __init__(self, g, element, scale, zero, name=None):
        self.g, self.element, self.name = g, element, name
        self.scale = np.asarray(scale, np.float32)
        self.zero = (np.asarray(zero) + np.iinfo(element).min).astype(element)

    def of_input(self, name, *shape):
        self.bytes = random_bytes(self.element, *shape)
        self.name = self.g.input(name, self.bytes)
        return self

    def of_floats(self, name, *shape):
        """As an input, but quantized within the graph, where its sign is the compiler's choice."""
        self.bytes = random_bytes(self.element, *shape)
        return self.of(self.g.input(name, self.real().astype(np.float32)))

    def of_weights(self, *shape):
        self.name = self.bytes = random_bytes(self.element, *shape)
        return self

    def of(self, real):
        self.name = self.g.op("QuantizeLinear", real, self.scale, self.zero)
        return self

    def operands(self):
        return self.name, self.scale, self.zero

    def dequantized(self):
        return self.g.op("DequantizeLinear", *self.operands(), axis=0)

    def real(self):
        by_channel = (-1,) + (1,) * (self.bytes.ndim - 1)
        zero, scale = self.zero.reshape(by_channel), self.scale.reshape(by_channel)
        return (self.bytes.astype(float) - zero) * scale

    def check(self, exact, **options):
        model = self.g.model(self.name)
        found = tenon.compile(model, guard=True, **options).main(**self.g.feeds)
        limits = np.iinfo(self.element)
        steps = np.clip(exact / self.scale + self.zero, limits.min, limits.max)
        assert found.dtype == self.element
        assert len(np.unique(found)) > 8
        # Only what is all but a tie may round the other way.
        assert np.abs(found - steps).max() < 0.501
        return main_graph(model)


def main_graph(model):
    graph = tenon.emit(model, "graph")
    return graph[graph.index("func @main") :]


def stored_types(graph):
    """Of the results of kernels."""
    results = re.findall(r"^  (%.*) = fusion", graph, re.MULTILINE)
    return [element for each in results for element in re.findall(r": (\w+)\[", each)]


def windows(x, size, stride=1, fill=0):
    border = [(0, 0), (0, 0)] + [(size // 2, size // 2)] * 2
    padded = np.pad(x, border, constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def convolution(x, kernel, bias, stride):
    patches = windows(x, kernel.shape[-1], stride)
    if kernel.shape[1] == 1:
        return np.einsum("nchwij,cij->nchw", patches, kernel[:, 0]) + bias[:, None, None]
    return np.einsum("nchwij,ocij->nohw", patches, kernel) + bias[:, None, None]


def convolve(form, x, kernel, y, stride=1):
    """Gives `y` its value, and returns the real bias."""
    g, (outputs, inputs, size, _) = x.g, kernel.bytes.shape
    bias = np.arange(outputs, dtype=np.int32) * 37 - 500
    how = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": outputs if inputs == 1 else 1}
    scale = x.scale * kernel.scale
    if form == "qdq":
        real_bias = g.op("DequantizeLinear", bias, scale, axis=0)
        y.of(g.op("Conv", x.dequantized(), kernel.dequantized(), real_bias, **how))
    else:
        operands = *x.operands(), *kernel.operands(), y.scale, y.zero, bias
        y.name = g.op("QLinearConv", *operands, **how)
    return bias * scale.astype(float)


WEIGHTS = {
    "signed by channel": lambda g, n: Quantized(
        g, np.int8, np.linspace(0.002, 0.004, n), [128] * n
    ),
    "unsigned": lambda g, n: Quantized(g, np.uint8, 0.003, 128),
    "skewed": lambda g, n: Quantized(g, np.uint8, 0.003, 117),
    "skewed by channel": lambda g, n: Quantized(g, np.uint8, [0.003] * n, np.arange(n) % 30 + 110),
}
KERNELS = {
    "pointwise": ((40, 24, 1, 1), 1),
    "dense": ((40, 24, 3, 3), 2),
    "depthwise": ((24, 1, 3, 3), 1),
    "wide depthwise": ((200, 1, 5, 5), 2),
}


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KERNELS)
def test_a_convolution_is_within_a_step(form, element, weights, kind):
    g, (shape, stride) = Graph(), KERNELS[kind]
    channels = shape[0] if shape[1] == 1 else shape[1]
    x = Quantized(g, element, 0.02, 101).of_floats("x", 2, channels, 9, 11)
    kernel = WEIGHTS[weights](g, shape[0]).of_weights(*shape)
    y = Quantized(g, element, 0.05, 77)
    bias = convolve(form, x, kernel, y, stride)
    graph = y.check(convolution(x.real(), kernel.real(), bias, stride))
    assert graph.count("divide") == 1  # of the input
    assert ("dot" in graph) == (shape[1] > 1)


@pytest.mark.parametrize("options", TARGETS[:3])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (5, 2)])
def test_a_depthwise_layer_takes_images_of_any_width(size, stride, options):
    def compile_layers(**options):
        g = Graph()
        x = Quantized(g, np.uint8, 0.02, 101)
        x.name = g.input("x", random_bytes(np.uint8, 1, 1, 1, 24), ["n", "h", "w", 24])
        x.name = g.op("Transpose", x.name, perm=[0, 3, 1, 2])
        for shape, step in [((72, 24, 1, 1), 1), ((72, 1, size, size), stride)]:
            y, kernel = Quantized(g, np.uint8, 1 / 16, 78), Quantized(g, np.int8, 1 / 256, 128)
            x.scale = np.float32(1 / 32)  # with powers of two, folding changes nothing
            convolve("qoperator", x, kernel.of_weights(*shape), y, step)
            x = y
        model = g.model(g.op("Transpose", x.name, perm=[0, 2, 3, 1]))
        return tenon.compile(model, guard=True, **options).main

    fast, strict = compile_layers(**options), compile_layers(strict=True)
    for width in [1, 6, 7, 8, 13, 15, 30]:
        image = random_bytes(np.uint8, 2, 5, width, 24)
        np.testing.assert_array_equal(fast(image), strict(image))


@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("weights", ["signed by channel", "skewed"])
def test_bytes_are_multiplied_through_a_pad_and_a_transpose(element, weights):
    g = Graph()
    x = Quantized(g, element, 0.02, 101).of_floats("x", 9, 30)
    w = WEIGHTS[weights](g, 40).of_weights(40, 32)
    rows, columns = (
        g.op("Pad", x.dequantized(), ints(0, 1, 0, 1)),
        g.op("Transpose", w.dequantized()),
    )
    y = Quantized(g, element, 0.05, 77).of(g.op("MatMul", rows, columns))
    assert re.search(r"i32\[.*\] = dot", y.check(np.pad(x.real(), [(0, 0), (1, 1)]) @ w.real().T))


def test_a_stablehlo_convolution_multiplies_bytes():
    kernel, scales = random_bytes(np.int8, 3, 3, 8, 16), np.linspace(0.002, 0.004, 16, dtype="f4")
    x = "tensor<1x9x11x8x!quant.uniform<i8:f32, 0.02:-27>>"
    w = f"tensor<3x3x8x16x!quant.uniform<i8:f32:3, {{{', '.join(map(str, scales))}}}>>"
    y = "tensor<1x9x11x16x!quant.uniform<i8:f32, 0.05:11>>"
    program = f"""func.func @main(%x: {x}) -> {y} {{
      %w = "stablehlo.constant"() {{value = dense<{kernel.tolist()}> : tensor<3x3x8x16xi8>}}
        : () -> {w}
      %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
        window = {{pad = [[1, 1], [1, 1]]}}
        {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : ({x}, {w}) -> {y}
      return %y : {y}
    }}"""
    image = random_bytes(np.int8, 1, 9, 11, 8)
    real = ((image + 27.0) * 0.02).transpose(0, 3, 1, 2), (kernel * scales).transpose(3, 2, 0, 1)
    steps = convolution(*real, np.zeros(16), 1).transpose(0, 2, 3, 1) / 0.05 + 11
    assert np.abs(tenon.compile(program).main(image) - steps.clip(-128, 127)).max() < 0.501
    graph = main_graph(program)
    assert re.search(r"i32\[.*\] = dot", graph)
    assert "divide" not in graph


ACTIVATIONS = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.maximum(x, 0.01 * x),
}


@pytest.mark.parametrize("options", TARGETS)
@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_a_table(name, element, options):
    g = Graph()
    x = Quantized(g, element, 0.03, 120).of_input("x", 3, 1031)
    y = Quantized(g, element, 0.01, 100).of(g.op(name, x.dequantized()))
    graph = y.check(ACTIVATIONS[name](x.real()), **options)
    assert "gather" in graph
    assert "f32" not in graph


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("x86-64-v2", "pshufb"),
        ("x86-64-v3", "vpshufb"),
        ("x86-64-v4", "vpshufb"),
        ("x86-64-v4+avx512vbmi", "vperm"),
        ("aarch64-linux", "tbx"),
    ],
)
def test_a_table_is_looked_up_in_registers(target, instruction):
    g = Graph()
    x = Quantized(g, np.uint8, 0.03, 120).of_input("x", 4096)
    y = Quantized(g, np.uint8, 0.01, 100).of(g.op("Tanh", x.dequantized()))
    assembly = tenon.emit(g.model(y.name), "asm", targets=[target])
    assert instruction in assembly
    assert "pinsrb" not in assembly


@pytest.mark.parametrize("options", TARGETS)
@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("name", ["Add", "Mul", "QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize("other", [(2, 20, 5, 7), (2, 20, 1, 1)])
def test_arithmetic_on_bytes_is_within_a_step(name, other, element, options):
    g = Graph()
    a = Quantized(g, element, 0.031, 120).of_input("a", 2, 20, 5, 7)
    b = Quantized(g, element, 0.017, 33).of_input("b", *other)
    y = Quantized(g, element, 0.043, 91)
    if name.startswith("QLinear"):
        y.name = g.op(name, *a.operands(), *b.operands(), y.scale, y.zero, domain=MICROSOFT)
    else:
        y.of(g.op(name, a.dequantized(), b.dequantized()))
    exact = a.real() + b.real() if name.endswith("Add") else a.real() * b.real()
    assert "divide" not in y.check(exact, **options)


@pytest.mark.parametrize("element", BYTES)
def test_ties_of_one_tensor_go_as_their_definition_says(element):
    g = Graph()
    x = Quantized(g, element, 2 / 255, 128).of_floats("x", 999)
    g.check(Quantized(g, element, 2 / 255, 0).of(g.op("Add", x.dequantized(), np.float32(1))).name)


@pytest.mark.parametrize("element", BYTES)
def test_a_clip_clamps_the_bytes(element):
    g = Graph()
    a = Quantized(g, element, 0.031, 120).of_input("a", 999)
    b = Quantized(g, element, 0.017, 33).of_input("b", 1, 999)
    total = g.op("Add", a.dequantized(), b.dequantized())
    y = Quantized(g, element, 0.043, 91).of(g.op("Clip", total, np.float32(0), np.float32(6)))
    assert "divide" not in y.check(np.clip(a.real() + b.real(), 0, 6))


def test_a_mask_of_huge_steps_leaves_the_scores_that_it_shows():
    g = Graph()
    scores = Quantized(g, np.uint8, 0.031, 120).of_input("scores", 4, 999)
    mask = Quantized(g, np.uint8, 1e36, 255).of_input("mask", 4, 999)
    mask.bytes[:2] = 255
    y = Quantized(g, np.uint8, 0.043, 91).of(g.op("Add", scores.dequantized(), mask.dequantized()))
    y.check(scores.real() + mask.real())


MOVES = {
    "max pool": (
        lambda g, x: g.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        lambda x: windows(x, 3, 2, -np.inf).max((4, 5)),
    ),
    "pad": (
        lambda g, x: g.op("Pad", x, ints(0, 0, 1, 2, 0, 0, 1, 2)),
        lambda x: np.pad(x, [(0, 0), (0, 0), (1, 1), (2, 2)]),
    ),
    "transpose": (lambda g, x: g.op("Transpose", x), np.transpose),
    "concatenate": (lambda g, x: g.op("Concat", x, x, axis=1), lambda x: np.hstack([x, x])),
}


@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("scale", [0.031, 0.05])
@pytest.mark.parametrize("name", MOVES)
def test_bytes_are_moved_as_bytes(name, scale, element):
    g, (build, define) = Graph(), MOVES[name]
    x = Quantized(g, element, 0.031, 120).of_input("x", 2, 20, 9, 7)
    y = Quantized(g, element, scale, 120).of(build(g, x.dequantized()))
    graph = y.check(define(x.real()))
    assert "f32" not in graph
    assert ("gather" in graph) == (scale != 0.031)


@pytest.mark.parametrize("element", BYTES)
def test_average_pools_are_within_a_step(element):
    g = Graph()
    x = Quantized(g, element, 0.031, 120).of_input("x", 2, 9, 7, 20)
    image = g.op("Transpose", x.dequantized(), perm=[0, 3, 1, 2])
    pool = g.op("AveragePool", image, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    y = Quantized(g, element, 0.02, 99).of(g.op("Transpose", pool, perm=[0, 2, 3, 1]))
    graph = y.check(windows(x.real().transpose(0, 3, 1, 2), 3).mean((4, 5)).transpose(0, 2, 3, 1))
    assert "f32" not in stored_types(graph)


@pytest.mark.parametrize("options", TARGETS)
@pytest.mark.parametrize("element", BYTES)
@pytest.mark.parametrize("source", [np.float32, np.int32])
def test_a_lone_quantizer_is_exact_at_ties(source, element, options):
    g = Graph()
    x = np.arange(-1000, 1001).astype(source)
    if source == np.float32:
        x[:5] = np.nan, np.inf, -np.inf, 3e9 * 6, -3e9 * 6
    y = Quantized(g, element, 6, 101).of(g.op("Cast", g.input("x", x), to=1))
    steps = np.nan_to_num(np.rint(x / 6) + y.zero, nan=-np.inf)
    found = tenon.compile(g.model(y.name), **options).main(x)
    assert found.tolist() == np.clip(steps, np.iinfo(element).min, np.iinfo(element).max).tolist()


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
@pytest.mark.parametrize("element", BYTES)
def test_only_unsigned_bytes_are_stored_between_layers(form, element):
    g = Graph()

    def bytes_of(real=None, scale=0.05):
        y = Quantized(g, element, scale, 90)
        return y.of(real) if real else y

    def layer(x, *shape):
        y = bytes_of()
        convolve(form, x, WEIGHTS["signed by channel"](g, shape[0]).of_weights(*shape), y)
        return y

    x = layer(bytes_of().of_floats("x", 1, 3, 24, 24), 32, 3, 3, 3)
    x = bytes_of(g.op("MaxPool", x.dequantized(), kernel_shape=[2, 2], strides=[2, 2]))
    wide = bytes_of(g.op("HardSwish", layer(x, 96, 32, 1, 1).dequantized()), 0.02)
    narrow = layer(layer(wide, 96, 1, 3, 3), 32, 96, 1, 1)
    total = bytes_of(g.op("Add", narrow.dequantized(), x.dequantized()), 0.07)
    both = bytes_of(
        g.op("Concat", total.dequantized(), layer(x, 16, 32, 3, 3).dequantized(), axis=1)
    )
    mean = bytes_of(g.op("GlobalAveragePool", layer(both, 64, 48, 1, 1).dequantized()))
    model = g.model(mean.dequantized())

    assert set(stored_types(main_graph(model))[:-1]) == {"ui8"}
    found, strict = (tenon.compile(model, strict=s).main(**g.feeds) for s in (False, True))
    assert np.abs(found - strict).max() < 1.01 * mean.scale


@pytest.mark.parametrize("weights", BYTES)
def test_a_norm_finds_the_range_of_what_it_makes(weights):
    g = Graph()
    x = g.input("x", np.random.default_rng(0).standard_normal((2, 40, 128), np.float32))
    norm = g.op("LayerNormalization", x, np.linspace(1, 2, 128, dtype=np.float32))
    a, scale, zero = g.op("DynamicQuantizeLinear", norm, outputs=3)
    sums = g.op("MatMulInteger", a, random_bytes(weights, 128, 48) // 2, zero, weights(7))
    graph = g.check(g.op("Mul", g.op("Cast", sums, to=1), scale), tolerance=2e-3)
    norm_kernel = next(kernel for kernel in graph.split("fusion") if "sqrt" in kernel)
    assert "minimum" in norm_kernel
    assert "maximum" in norm_kernel
    assert "ui8[128, 48]" not in graph


@pytest.mark.parametrize("options", TARGETS[:3])
@pytest.mark.parametrize(("depth", "columns"), [(32, 48), (600, 1), (600, 17), (128, 400)])
def test_a_product_finds_the_range_of_what_it_makes(depth, columns, options):
    g = Graph()
    x = g.input("x", random_bytes(np.uint8, 1, depth), ["rows", depth])
    w, scales = random_bytes(np.int8, depth, columns), np.full(columns, 2.0**-12, np.float32)
    real = g.op("Mul", g.op("Cast", g.op("MatMulInteger", x, w), to=1), scales)
    model = g.model(*g.op("DynamicQuantizeLinear", g.op("Neg", real), outputs=3)[1:], real)
    module = tenon.compile(model, guard=True, **options)
    for rows in (1, 3, 4, 301):
        x = random_bytes(np.uint8, rows, depth)
        scale, zero, y = module.main(x)
        np.testing.assert_array_equal(y, np.float32(np.int32(x) @ w) * scales)
        low, high = min(-y.max(), 0), max(-y.min(), 0)
        assert scale == pytest.approx((high - low) / 255)
        assert abs(zero + low / scale) <= 0.501


@pytest.mark.parametrize("columns", [17, 64, 400])
def test_dynamic_quantization_takes_no_pass_between_a_product_and_a_narrow_one(columns):
    g = Graph()
    y = g.input("x", np.random.default_rng(0).standard_normal((45, 96), np.float32), ["rows", 96])
    for shape in [(96, columns), (columns, 32)]:
        a, scale, zero = g.op("DynamicQuantizeLinear", y, outputs=3)
        sums = g.op("MatMulInteger", a, random_bytes(np.int8, *shape) // 2, zero)
        y = g.op("Relu", g.op("Mul", g.op("Cast", sums, to=1), scale))
    graph = g.check(y, tolerance=2e-3)
    assert "range: found by block" in tenon.emit(g.model(y), "plan")
    assert stored_types(graph).count("ui8") == (columns > 48)


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
def test_a_sum_of_two_convolutions_stores_only_bytes(form):
    g = Graph()
    x = Quantized(g, np.uint8, 0.02, 101).of_input("x", 2, 24, 9, 11)
    terms = [Quantized(g, np.uint8, scale, 77) for scale in (0.05, 0.07)]
    for term, size in zip(terms, (3, 1), strict=True):
        convolve(form, x, WEIGHTS["signed by channel"](g, 40).of_weights(40, 24, size, size), term)
    y = Quantized(g, np.uint8, 0.1, 90).of(g.op("Add", *(term.dequantized() for term in terms)))
    channels_last = g.op("Transpose", y.name, perm=[0, 2, 3, 1])
    assert set(stored_types(main_graph(g.model(channels_last)))) == {"ui8"}
