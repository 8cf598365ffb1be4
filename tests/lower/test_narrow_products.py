"""Products of bytes, shorts and coded weights, on each way that this machine has to make them."""

import platform
import re

import jax
import numpy as np
import pytest
from jax import lax

import tenon
from narrow_products import byte_convolution, coded_product, convolve, extreme_bytes
from onnx_graphs import Graph, noise

IS_X86 = platform.machine() == "x86_64"
each_isa = pytest.mark.parametrize("isa", ["host", "portable", *["avx2", "sse2"] * IS_X86])
SIGNS = [(np.uint8, np.int8), (np.int8, np.int8), (np.uint8, np.uint8), (np.int8, np.uint8)]


def plan(model, target="x86-64-v3", **options):
    return tenon.emit(model, "plan", targets=target, **options)


def assert_proved(model):
    for target in ("x86-64-v3", "x86-64-v4+avx512vnni", "aarch64-linux+dotprod+i8mm"):
        assert not re.search(r"^\s*check ", tenon.emit(model, "loops", targets=target), re.M)


CONVOLUTIONS = [
    # channels in, out, kernel, stride, padding, image
    (3, 40, 7, 2, 3, (61, 70)),
    (6, 16, 3, 1, 0, (9, 9)),
    (24, 144, 1, 1, 0, (30, 31)),
    (150, 21, 3, 2, 1, (13, 12)),
    (64, 64, 3, 1, 1, (30, 27)),
    (240, 70, 3, 1, 0, (17, 16)),
]


@each_isa
@pytest.mark.parametrize(("number", "layer"), list(enumerate(CONVOLUTIONS)))
def test_a_convolution_of_bytes_is_exact(number, layer, isa):
    inputs, outputs, side, stride, pad, image = layer
    left, right = SIGNS[number % len(SIGNS)]
    x = extreme_bytes(left, 2, inputs, *image)
    kernel = extreme_bytes(right, outputs, inputs, side, side)
    model = byte_convolution(x, kernel, stride, pad)
    y = tenon.compile(model, guard=True, max_isa=isa).main(x)
    np.testing.assert_array_equal(y, convolve(x, kernel, stride, pad))
    if isa == "host":
        assert_proved(model)


@pytest.mark.parametrize(("left", "right"), SIGNS)
def test_winograd_in_integers_is_exact_at_the_ends_of_the_range_and_at_any_size(left, right):
    kernel = extreme_bytes(right, 80, 224, 3, 3)
    kernel[1] = np.iinfo(right).max
    model = byte_convolution(np.zeros((1, 224, 8, 8), left), kernel, 1, 1, ["n", 224, "h", "w"])
    assert "exact Winograd" in plan(model)
    assert_proved(model)
    module = tenon.compile(model, guard=True, max_isa="avx2" if IS_X86 else "host")
    for image in [(1, 1), (3, 9), (14, 13)]:
        x = extreme_bytes(left, 2, 224, *image)
        np.testing.assert_array_equal(module.main(x), convolve(x, kernel, 1, 1))


@each_isa
@pytest.mark.parametrize("share", [0, 0.002, 0.5])
@pytest.mark.parametrize(("inputs", "side"), [(1100, 1), (24, 1), (20, 3), (3, 3)])
def test_bytes_are_exact_however_many_pairs_of_weights_would_saturate(inputs, side, share, isa):
    random = np.random.default_rng(0)
    x = extreme_bytes(np.uint8, 2, inputs, 23, 41)
    kernel = random.choice(
        np.int8([-64, 64, -128, 127]),
        (70, inputs, side, side),
        p=[0.5 - share, 0.5 - share, share, share],
    )
    # A block goes by its first panel, so that the others may have to split most of their lines.
    kernel[48:] = extreme_bytes(np.int8, 22, inputs, side, side)
    g = Graph()
    image = g.op("Transpose", g.input("x", x.transpose(0, 2, 3, 1).copy()), perm=[0, 3, 1, 2])
    model = g.model(g.op("ConvInteger", image, kernel))
    y = tenon.compile(model, guard=True, max_isa=isa).main(**g.feeds)
    np.testing.assert_array_equal(y, convolve(x, kernel))
    if isa == "host":
        assert "where few pairs are large: ui8 by i8, pmaddubsw" in plan(model)
        assert_proved(model)


@each_isa
@pytest.mark.parametrize("right", [np.int16, np.uint8])
def test_a_product_of_shorts_wraps_as_32_bit_integers_do(right, isa):
    random = np.random.default_rng(0)
    x = random.choice(np.int16([-32768, 32767, 1, -77]), (21, 603))
    w = random.choice(np.int16([-32768, 32767, 3, 200]), (603, 35)).astype(right)
    product = jax.jit(lambda x, w: x.astype(np.int32) @ w.astype(np.int32))
    y = tenon.compile(product.lower(x, w), guard=True, max_isa=isa).main(x, w)
    np.testing.assert_array_equal(y, np.int32(x) @ np.int32(w))


CODINGS = [
    # depth, columns, bits, block, zero points
    (576, 96, 4, 32, None),
    (640, 37, 4, 128, "packed"),
    (96, 130, 4, 64, "real"),
    (320, 48, 8, 32, None),
    (128, 70, 8, 64, "packed"),
    (256, 80, 2, 32, "packed"),
]
# Of the largest element of each group of 32, by accuracy level.
STEPS = {0: 0, 1: 0, 2: 1 / 127 / 254, 3: 1 / 127 / 254, 4: 1 / 127}


@each_isa
@pytest.mark.parametrize("level", [0, 2, 4])
@pytest.mark.parametrize("coding", CODINGS, ids=str)
def test_a_coded_weight_sees_its_rows_within_half_a_step(coding, level, isa):
    depth, columns, bits, block, zeros = coding
    model, matrix = coded_product(depth, columns, bits, block, level, zeros)
    module = tenon.compile(model, guard=True, max_isa=isa)
    for rows in (1, 2, 3, 4, 31):
        x = noise(rows, depth)
        largest = np.abs(x).reshape(rows, -1, 32).max(-1).repeat(32, -1)
        bound = (largest * STEPS[level] / 2 + np.abs(x) * 2e-6) @ np.abs(matrix)
        assert np.all(np.abs(module.main(x) - x @ matrix) <= bound)
    if isa == "host":
        assert_proved(model)


@pytest.mark.parametrize("level", STEPS)
@pytest.mark.parametrize("coding", CODINGS, ids=str)
def test_a_coded_weight_meets_integers_just_where_its_level_allows(coding, level):
    depth, columns, bits, block, zeros = coding
    model, _ = coded_product(depth, columns, bits, block, level, zeros)
    assert ("groups decoded in registers" if level < 2 else "quantized groups") in plan(model)
    assert "quantized groups" not in plan(model, strict=True)


@pytest.mark.parametrize(
    ("target", "dtype", "factors"),
    [
        ("x86-64-v3", np.uint8, "i16 by i16, pmaddwd"),
        ("x86-64-v3+avxvnni", np.uint8, "ui8 by i8, vpdpbusd"),
        ("x86-64-v4+avx512vnni", np.int8, "ui8 by i8, vpdpbusd"),
        ("aarch64-linux", np.uint8, "ui8 by i8, widened in registers"),
        ("aarch64-linux+dotprod", np.uint8, "i8 by i8, sdot"),
        ("aarch64-linux+dotprod+i8mm", np.uint8, "i8 by i8, smmla"),
    ],
)
def test_bytes_take_the_best_instruction_whatever_their_sign(target, dtype, factors):
    params = {"w": np.ones((256, 64), np.int8)}
    product = jax.jit(lambda p, x: x.astype(np.int32) @ p["w"].astype(np.int32))
    program = product.lower(params, np.ones((40, 256), dtype))
    assert f"factors: {factors}" in tenon.emit(program, "plan", params, target)
    instruction = "sadalp|saddlp" if "widened" in factors else factors.split()[-1]
    assert re.search(instruction, tenon.emit(program, "asm", params, target))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("x86-64-v4+avx512bf16", "vdpbf16ps"), ("aarch64-linux+bf16", "bfmmla")],
)
def test_bf16_products_take_bf16_instructions(target, instruction):
    x = jax.ShapeDtypeStruct((41, 75), jax.numpy.bfloat16)
    program = jax.jit(lambda a, b: lax.dot(a, b.T, preferred_element_type=np.float32)).lower(x, x)
    assert instruction in tenon.emit(program, "asm", targets=target)


def test_flat_scales_and_zero_points_are_read_from_panels():
    model, matrix = coded_product(1024, 320, 4, 32, 4, "packed")
    for tensor in model.graph.initializer[1:]:
        tensor.dims[:] = [np.prod(tensor.dims)]
    graph = tenon.emit(model, "graph")
    assert "f32[320, 32]{row_panels" in graph
    assert "ui8[320, 16]{row_panels" in graph
    x = np.sign(noise(5, 1024))
    np.testing.assert_allclose(tenon.compile(model, guard=True).main(x), x @ matrix, atol=1e-3)


def test_a_narrow_weight_is_widened_in_registers_for_few_rows():
    params = {"w": noise(512, 256).astype(np.float16)}
    x = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("rows"), 512), np.float32)
    program = jax.export.export(jax.jit(lambda p, x: x @ p["w"]))(params, x)
    assert "right: in place" in plan(program, params=params).split("for up to 3 rows")[1]
    module = tenon.compile(program, params, guard=True)
    for rows in (1, 2, 3, 4, 7):
        x = noise(rows, 512)
        np.testing.assert_allclose(module.main(x), np.float64(x) @ params["w"], atol=1e-4)
