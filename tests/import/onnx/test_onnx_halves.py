"""An fp16 model computes in f32 between its ops, and stores f16."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from onnx_graphs import Graph, ints, noise

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16


def halves(*shape, seed=0):
    return (noise(*shape, seed=seed) / 8).astype(np.float16)


def with_an_outlier():
    x = halves(4, 64)
    x[1, 7] = 800
    return x


def test_a_decomposed_norm_survives_an_outlier(backend):
    g = Graph(14)
    x = g.input("x", with_an_outlier(), ["n", 64])
    centered = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
    variance = g.op("ReduceMean", g.op("Pow", centered, np.float16(2)), axes=[-1])
    unit = g.op("Div", centered, g.op("Sqrt", g.op("Add", variance, np.float16(1e-5))))
    g.check(g.op("Add", unit, halves(64)), tolerance=1e-3, backend=backend)


STEPS = {
    "Identity": lambda g, x: g.op("Identity", x),
    "Reshape": lambda g, x: g.op("Reshape", x, ints(-1)),
    "Transpose": lambda g, x: g.op("Transpose", x),
    "Gather": lambda g, x: g.op("Gather", x, ints(1, 0)),
    "Concat": lambda g, x: g.op("Concat", x, np.abs(halves(1, 64)), axis=0),
    "Slice": lambda g, x: g.op("Slice", x, ints(1), ints(3)),
    "Clip": lambda g, x: g.op("Clip", x, np.float16(0)),
    "Where": lambda g, x: g.op("Where", g.op("Less", x, np.float16(1)), np.float16(1), x),
    "MatMul": lambda g, x: g.op("MatMul", x, np.abs(halves(64, 20)) * 8),
    "Einsum": lambda g, x: g.op("Einsum", x, equation="ab->a"),
    "ReduceMax": lambda g, x: g.op("ReduceMax", x),
    "Resize": lambda g, x: g.op("Resize", x, None, np.float32([1, 2]), mode="linear"),
    "Cast": lambda g, x: g.op("Cast", g.op("Abs", g.op("Cast", x, to=FLOAT)), to=HALF),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_value_beyond_f16_passes_through_an_op(step):
    g = Graph()
    x = g.input("x", with_an_outlier())
    g.check(g.op("Sqrt", STEPS[step](g, g.op("Mul", x, x))), tolerance=1e-3)


def test_a_cast_rounds_unless_an_op_computes_on_it():
    g = Graph()
    x = g.input("x", np.float32([1.0001, 70000]))
    back = g.op("Cast", g.op("Cast", x, to=HALF), to=FLOAT)
    root = g.op("Cast", g.op("Sqrt", g.op("Cast", x, to=HALF)), to=FLOAT)
    g.check(back, root, tolerance=1e-6)


def test_the_state_of_a_loop_is_rounded_in_each_step():
    body = Graph(prefix="body")
    body.input("i", np.array(0))
    body.input("going", np.array(True))
    grown = body.op("Add", body.input("state", halves(1)), np.float16(0.25))
    graph = body.graph(body.op("Identity", "going"), grown)
    graph.output[1].CopyFrom(helper.make_tensor_value_info(grown, HALF, [1]))
    g = Graph()
    g.check(g.op("Loop", np.array(40), np.True_, g.input("x", np.float16([1024])), body=graph))


def large_tensors(graph, element, made_by):
    """The shapes of those that have thousands of elements."""
    shapes = re.findall(rf"{element}\[([\d, ]+)\](?:{{.*}})? = {made_by}", graph)
    return [shape for shape in shapes if np.prod(np.fromstring(shape, int, sep=",")) > 4000]


def test_weights_stay_f16_and_are_never_widened_whole():
    g = Graph()
    x = g.op("Gather", halves(500, 128), g.input("ids", ints(3, 1, 4), ["n"]))
    x = g.op("Gemm", g.op("MatMul", x, halves(128, 256)), halves(128, 256), halves(128), transB=1)
    x = g.op("MatMul", x, g.op("Mul", g.op("Transpose", halves(96, 128)), np.float16(0.3)))
    graph = g.check(g.op("MatMul", halves(64, 96), g.op("Transpose", x)), tolerance=2e-3)
    assert len(large_tensors(graph, "f16", "weight")) == 5
    assert graph.count("_panels 0 1} = weight") == 4
    assert not large_tensors(graph, "f32", "(?:weight|fusion)")


def test_a_bias_is_widened_by_the_kernel_that_adds_it():
    g = Graph()
    x = g.op("Cast", g.input("x", noise(9, 64)), to=HALF)
    y = g.op("Add", g.op("MatMul", x, halves(64, 600)), halves(600))
    assert g.check(y, tolerance=2e-3).count("= fusion ") == 1


def test_a_kernel_stays_f16_before_a_batch_norm():
    g = Graph()
    x = g.op("Conv", g.input("x", halves(1, 32, 8, 8)), halves(32, 32, 3, 3), halves(32))
    statistics = (np.abs(halves(32, seed=i)) + 1 for i in range(4))
    graph = g.check(g.op("BatchNormalization", x, *statistics), tolerance=2e-3)
    assert large_tensors(graph, "f16", "weight")
    assert not large_tensors(graph, "f32", "(?:weight|fusion)")


@pytest.mark.parametrize("queries", [1, 20])
def test_attention_reads_a_growing_cache_in_f16(queries, backend):
    g = Graph()
    x = g.input("x", halves(2, queries, 32) * 8)
    q, k, v = (g.op("MatMul", x, halves(32, 32, seed=i)) for i in range(3))
    k = g.op("Concat", g.input("keys", halves(2, 99, 32)), k, axis=1)
    v = g.op("Concat", g.input("values", halves(2, 99, 32, seed=1)), v, axis=1)
    weights = g.op("Softmax", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1])))
    weights = g.op("Where", g.op("IsNaN", weights), np.float16(0), weights)
    graph = g.check(g.op("MatMul", weights, v), k, v, tolerance=2e-3, backend=backend)
    assert " guarded " in graph
    assert not large_tensors(graph, "f32", "fusion")


@pytest.mark.parametrize("op", ["Add", "MatMul"])
def test_f16_does_not_mix_with_f32(op):
    g = Graph()
    model = g.model(g.op(op, g.input("x", noise(2, 2)), halves(2, 2)))
    with pytest.raises(tenon.Error, match=rf"{op}.* f32 and f16"):
        tenon.compile(model)
