"""What published models contain: quantized weights, and the ops of ONNX Runtime's optimizer."""

import re

import numpy as np
import pytest

import tenon
from onnx_graphs import MICROSOFT, Graph, ints, noise

RANDOM = np.random.default_rng(0)


def random_bytes(dtype, *shape):
    # Without VNNI, ONNX Runtime's sums of products of full bytes saturate.
    return RANDOM.integers(-60 if dtype == np.int8 else 0, 64, shape).astype(dtype)


def multiplies_bytes(model):
    return "word_dot" in tenon.emit(model, "loops", targets="x86-64-v3")


@pytest.mark.parametrize("right", [np.uint8, np.int8])
@pytest.mark.parametrize("zeros", [(), (70,)])
def test_matmul_integer(right, zeros):
    g = Graph()
    a = g.input("a", random_bytes(np.uint8, 2, 9, 100), [2, "n", 100])
    y = g.op(
        "MatMulInteger", a, random_bytes(right, 100, 70), np.uint8(31), random_bytes(right, *zeros)
    )
    graph = g.check(y)
    assert multiplies_bytes(g.model(y))
    assert graph.count("= reduce ") == 1  # the weight's sums are made when it is loaded


@pytest.mark.parametrize("groups", [1, 2, 24])
def test_conv_integer(groups):
    g = Graph()
    x = g.input("x", random_bytes(np.uint8, 2, 24, 9, 9))
    kernel = random_bytes(np.uint8, 24, 24 // groups, 3, 3)
    y = g.op("ConvInteger", x, kernel, np.uint8(7), np.uint8(30), pads=[1, 0, 2, 1], group=groups)
    g.check(y)
    assert multiplies_bytes(g.model(y)) or groups == 24


@pytest.mark.parametrize(
    ("op", "shape", "kernel", "axis", "attributes"),
    [
        ("MatMul", (3, 11, 80), (80, 64), 1, {}),
        ("Gemm", (11, 80), (64, 80), 0, {"transB": 1}),
        ("Conv", (2, 16, 8, 8), (64, 16, 3, 3), 0, {"pads": [1] * 4}),
    ],
)
def test_dequantized_operands_are_multiplied_as_bytes(op, shape, kernel, axis, attributes):
    g = Graph()
    grid = np.float32(0.03), np.uint8(120)
    x = g.op("DequantizeLinear", g.op("QuantizeLinear", g.input("x", noise(*shape)), *grid), *grid)
    scales = np.abs(noise(64)) / 50
    w = g.op(
        "DequantizeLinear", random_bytes(np.int8, *kernel), scales, np.zeros(64, np.int8), axis=axis
    )
    y = g.op(op, x, w, **attributes)
    g.check(y)
    assert multiplies_bytes(g.model(y))


def test_dynamic_quantization():
    g = Graph()
    x, w = g.input("x", noise(5, 64), ["n", 64]), random_bytes(np.int8, 64, 80)
    scales, zeros, bias = np.abs(noise(80)), random_bytes(np.int8, 80), noise(80, seed=1)
    a, scale, zero = g.op("DynamicQuantizeLinear", x, outputs=3)
    g.check(
        g.op("DynamicQuantizeMatMul", x, w, scales, zeros, bias, domain=MICROSOFT),
        g.op("MatMulIntegerToFloat", a, w, scale, scales, zero, zeros, bias, domain=MICROSOFT),
    )


@pytest.mark.parametrize(
    ("bits", "depth", "zeros"),
    [(4, 128, None), (4, 100, "packed"), (4, 96, "floats"), (8, 128, "packed")],
)
def test_matmul_n_bits(bits, depth, zeros):
    columns, block = 72, 32
    blocks = -(-depth // block)
    packed = RANDOM.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    offsets = {
        None: None,
        "packed": RANDOM.integers(0, 256, (columns, -(-blocks * bits // 8)), np.uint8),
        "floats": noise(columns, blocks) + 8,
    }[zeros]
    g = Graph()
    x = g.input("x", noise(2, 9, depth), ["batch", "n", depth])
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    y = g.op(
        "MatMulNBits",
        x,
        packed,
        noise(columns, blocks),
        offsets,
        None,
        noise(columns),
        domain=MICROSOFT,
        **sizes,
    )
    graph = g.check(y, feeds=[{"x": noise(1, 1, depth)}])
    assert graph.count("= fusion ") == 1  # so no decoded weight is ever stored


@pytest.mark.parametrize("bits", [2, 4])
def test_packed_weights_and_their_scales_lie_in_panels_and_can_still_be_looked_up(bits):
    columns, depth, block = 601, 256, 32
    g = Graph()
    packed = g.op("Identity", RANDOM.integers(0, 256, (columns, 8, 4 * bits), np.uint8))
    scales = g.op("Identity", noise(columns, 8))
    table = g.op("Reshape", packed, np.array([columns, -1]))
    common = {"domain": MICROSOFT, "bits": bits, "block_size": block}
    row = g.op("GatherBlockQuantized", table, g.input("id", np.array([600])), scales, **common)
    graph = g.check(g.op("MatMulNBits", row, packed, scales, K=depth, N=columns, **common))
    assert re.search(r"ui8\[601, 8, \d+\]\{\w*panels", graph)
    assert re.search(r"f32\[601, 8\]\{\w*panels", graph)


MASKS = {
    "none": None,
    "lengths": np.array([20, 7], np.int32),
    "ends and starts": np.array([20, 9, 3, 0], np.int32),
    "keys": (noise(2, 20) > -0.5).astype(np.int32),
    "pairs": (noise(2, 20, 20) > -0.5).astype(np.int32),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    g = Graph()
    given = None if MASKS[mask] is None else g.input("mask", MASKS[mask])
    x = g.input("x", noise(2, 20, 24))
    y = g.op("Attention", x, noise(24, 96) / 5, noise(96), given, num_heads=4, domain=MICROSOFT)
    assert "= attention " in g.check(y)


def test_attention_with_a_past():
    g = Graph()
    x, past = (
        g.input("x", noise(2, 3, 24), [2, "n", 24]),
        g.input("past", noise(2, 2, 4, 5, 8), [2, 2, 4, "p", 8]),
    )
    results = g.op(
        "Attention",
        x,
        noise(24, 96) / 5,
        noise(96),
        None,
        past,
        outputs=2,
        num_heads=4,
        unidirectional=1,
        domain=MICROSOFT,
    )
    g.check(*results, feeds=[{"x": noise(2, 17, 24), "past": noise(2, 2, 4, 0, 8)}])


def test_multi_head_attention():
    g = Graph()
    q, k, v = (g.input(name, noise(2, 3, 32, seed=i)) for i, name in enumerate("qkv"))
    mask = g.input("mask", (noise(2, 8) > -0.5).astype(np.int32))
    past = [g.input(f"past{i}", noise(2, 4, 5, 8, seed=i)) for i in range(2)]
    inputs = q, k, v, noise(96), mask, noise(1, 4, 3, 8), *past
    assert "= attention " in g.check(
        *g.op("MultiHeadAttention", *inputs, outputs=3, num_heads=4, domain=MICROSOFT)
    )


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 4, "softcap": 2.0},
    ],
)
def test_group_query_attention_reads_a_prompt_and_then_decodes(is_packed, attributes):
    widths = {"qkv": 128} if is_packed else {"q": 64, "k": 32, "v": 32}

    def feed(new, old):
        lengths = {
            "last": np.array([new + old - 1], np.int32),
            "total": np.array(new + old, np.int32),
        }
        tokens = {name: noise(1, new, width, seed=ord(name[0])) for name, width in widths.items()}
        return tokens | lengths | {f"past{i}": noise(1, 2, old, 16, seed=i) for i in range(2)}

    g = Graph()
    shapes = {name: [1, "new", width] for name, width in widths.items()}
    shapes |= {f"past{i}": [1, 2, "old", 16] for i in range(2)}
    for name, array in feed(19, 0).items():
        g.input(name, array, shapes.get(name))
    angles = [f(noise(40, 8)) for f in (np.cos, np.sin)] if "do_rotary" in attributes else []
    inputs = [*[*widths, None, None][:3], "past0", "past1", "last", "total", *angles]
    results = g.op(
        "GroupQueryAttention",
        *inputs,
        outputs=3,
        num_heads=4,
        kv_num_heads=2,
        domain=MICROSOFT,
        **attributes,
    )
    assert "= attention " in g.check(*results, feeds=[feed(1, 19), feed(3, 5)])


@pytest.mark.parametrize("positions", [ints(3), ints([0, 1, 2, 3, 4], [9, 8, 7, 6, 5])])
@pytest.mark.parametrize(
    "attributes", [{}, {"interleaved": 1}, {"num_heads": 2, "rotary_embedding_dim": 8}]
)
def test_rotary_embedding(positions, attributes):
    g = Graph()
    inputs = (
        g.input("x", noise(2, 5, 32)),
        g.input("at", positions),
        np.cos(noise(12, 4)),
        np.sin(noise(12, 4)),
    )
    g.check(g.op("RotaryEmbedding", *inputs, domain=MICROSOFT, **attributes))


def test_norms_and_activations():
    g = Graph()
    x, skip = (g.input(name, noise(2, 5, 40, seed=i), [2, "n", 40]) for i, name in enumerate("xs"))
    scale, shift, bias = (noise(40, seed=i) for i in range(3))
    ids = g.input("ids", RANDOM.integers(0, 9, (2, 5), np.int32))
    kinds = g.input("kinds", np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], np.int32))
    tables = noise(9, 40), noise(7, 40), noise(2, 40)
    results = [
        *g.op("SkipLayerNormalization", x, skip, scale, shift, bias, outputs=4, domain=MICROSOFT)[
            ::3
        ],
        *g.op("SkipSimplifiedLayerNormalization", x, skip, scale, outputs=4, domain=MICROSOFT)[::3],
        *g.op(
            "EmbedLayerNormalization",
            ids,
            kinds,
            *tables,
            scale,
            shift,
            kinds,
            outputs=2,
            domain=MICROSOFT,
        ),
        g.op("SimplifiedLayerNormalization", x, scale),
        g.op("FusedMatMul", x, skip, transB=1, alpha=0.5, domain=MICROSOFT),
        *(g.op(op, x, bias, domain=MICROSOFT) for op in ("BiasGelu", "FastGelu")),
        *(g.op(op, x, domain=MICROSOFT) for op in ("Gelu", "QuickGelu")),
    ]
    g.check(*results)


def test_a_guard_against_nan_is_fused_and_still_guards():
    g = Graph()
    q, k, v = (g.input(name, noise(2, 20, 8, seed=i)) for i, name in enumerate("qkv"))
    visible = noise(20, 20) > 0
    visible[[3, 19]] = False
    mask = g.op("Where", g.input("visible", visible), np.float32(0), np.float32(-np.inf))
    p = g.op("Softmax", g.op("Add", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1])), mask))
    graph = g.check(g.op("MatMul", g.op("Where", g.op("IsNaN", p), np.float32(0), p), v))
    assert " guarded " in graph
