"""What ONNX Runtime's optimizer and quantizers make of small networks."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import tenon
from onnx_graphs import MICROSOFT, Graph, check, ints, noise

LEVELS = onnxruntime.GraphOptimizationLevel
IMAGES = [{"x": noise(2, 3, 12, 16)}, {"x": noise(1, 3, 20, 8)}]


def convolve(g, x, outputs, inputs, size=1, **attributes):
    seed = len(g.nodes)
    kernel = noise(outputs, inputs, size, size, seed=seed) / np.float32(size * inputs**0.5)
    return g.op("Conv", x, kernel, noise(outputs, seed=seed), pads=[size // 2] * 4, **attributes)


def network():
    """Every kind of convolution and of join that the optimizer treats in its own way."""
    g = Graph(17)
    x = g.op("Relu", convolve(g, g.input("x", IMAGES[0]["x"], ["n", 3, "h", "w"]), 32, 3, 3))
    y = convolve(g, x, 32, 1, 3, group=32)
    y = g.op("Mul", y, g.op("Sigmoid", y))
    gate = g.op("Sigmoid", convolve(g, g.op("GlobalAveragePool", y), 32, 32))
    y = g.op("Add", convolve(g, g.op("Mul", y, gate), 32, 16, 3, group=2), x)
    halved = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = [g.op(pool, g.op("LeakyRelu", y), **halved) for pool in ("MaxPool", "AveragePool")]
    small = convolve(g, g.op("Concat", *pooled, axis=1), 32, 64)
    doubled = np.float32([1, 1, 2, 2])
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for how in (nearest, {"mode": "linear"}):
        y = g.op("Add", y, g.op("Resize", small, None, doubled, **how))
    y = g.op("Flatten", g.op("GlobalAveragePool", convolve(g, y, 20, 32)))
    model = g.model(g.op("Softmax", g.op("Relu", g.op("Gemm", y, noise(20, 5) / 9, noise(5)))))
    return onnx.shape_inference.infer_shapes(model)


def optimized(model, level, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 3
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


def quantized(model, feeds, folder, **settings):
    class Reader(quantization.CalibrationDataReader):
        rest = iter(feeds)

        def get_next(self):
            return next(self.rest, None)

    onnx.save(model, folder / "plain.onnx")
    quantization.quantize_static(
        folder / "plain.onnx",
        folder / "quantized.onnx",
        Reader(),
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # Without VNNI, ONNX Runtime's sums of full bytes saturate.
        **settings,
    )
    return onnx.load(folder / "quantized.onnx")


def kinds(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize(
    "level",
    [LEVELS.ORT_ENABLE_ALL, pytest.param(LEVELS.ORT_ENABLE_EXTENDED, marks=pytest.mark.full)],
)
def test_a_file_saved_by_the_optimizer(level, tmp_path):
    model = optimized(network(), level, tmp_path)
    assert "FusedGemm" in kinds(model)
    check(model, IMAGES)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_a_quantized_file_that_is_then_optimized(form, tmp_path):
    model = quantized(network(), IMAGES, tmp_path, quant_format=quantization.QuantFormat[form])
    model = optimized(model, LEVELS.ORT_ENABLE_ALL, tmp_path)
    assert {"QLinearConv", "QLinearMul", "QGemm"} <= kinds(model)
    check(model, IMAGES, tolerance=0.05)


def test_channel_blocks_of_another_machine_are_refused():
    g = Graph()
    x = g.input("x", noise(1, 4, 2, 2))
    y = g.op("ReorderOutput", x, channels=4, domain=f"{MICROSOFT}.nchwc")
    with pytest.raises(tenon.Error, match=r"has 4 channels.* optimized for another"):
        tenon.compile(g.model(y))


def test_the_ties_of_a_quantized_gelu_round_as_in_onnx_runtime():
    g, step = Graph(), np.float32(2 / 255)
    erf = g.input("erf", np.arange(256, dtype=np.uint8)), step, np.uint8(128)
    one = np.uint8(255), np.float32(1 / 255), np.uint8(0)
    g.check(g.op("QLinearAdd", *erf, *one, step, np.uint8(0), domain=MICROSOFT))


ROWS, WIDTH = 500, 64


def codes(dtype, *shape):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def look_up_dequantized(g, ids):
    return g.op("Gather", g.op("DequantizeLinear", codes("B", ROWS, WIDTH), np.float32(0.1)), ids)


def look_up_nibbles(g, ids):
    table, scales = codes(ml_dtypes.int4, ROWS, WIDTH), noise(ROWS, 2)
    return g.op("GatherBlockQuantized", table, ids, scales, block_size=32, domain=MICROSOFT)


def multiply_by_levels(g, _):
    count = ROWS * WIDTH
    operands = (
        g.input("x", noise(3, WIDTH), ["n", WIDTH]),
        codes("B", count // 2),
        noise(count // 32),
    )
    sizes = {"K": WIDTH, "N": ROWS, "block_size": 32}
    return g.op("MatMulBnb4", *operands, quant_type=1, domain=MICROSOFT, **sizes)


@pytest.mark.parametrize("use", [look_up_dequantized, look_up_nibbles, multiply_by_levels])
def test_a_packed_weight_is_never_decoded_whole(use, tmp_path):
    g = Graph()
    model = g.model(use(g, g.input("ids", ints(7, -1, 0), ["n"])))
    onnx.save(model, path := str(tmp_path / "model.onnx"))
    stored = re.findall(r"^  %\d+: \w+\[([\d, ]+)\] = fusion", check(path, [g.feeds]), re.MULTILINE)
    assert all(np.prod([int(n) for n in shape.split(",")]) < ROWS * WIDTH for shape in stored)


def test_attention_with_sinks_and_a_sliding_cache_is_one_kernel():
    g = Graph()
    tokens = g.input("qkv", noise(1, 5, 64), [1, "new", 64])
    caches = [g.input(name, noise(1, 1, 6, 16), [1, 1, "room", 16]) for name in "kv"]
    lengths = g.input("last", np.int32([11])), g.input("total", np.array(12, np.int32))
    y, _, _ = g.op(
        "GroupQueryAttention",
        *[tokens, None, None, *caches, *lengths, *[None] * 4, noise(2)],
        num_heads=2,
        kv_num_heads=1,
        local_window_size=4,
        sliding_window_cache=1,
        outputs=3,
        domain=MICROSOFT,
    )
    assert g.check(y).count(" = attention ") == 1
