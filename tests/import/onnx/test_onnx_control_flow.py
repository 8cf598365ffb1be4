"""Branches, loops, functions, the recurrent ops, and sizes that depend on data."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper

import tenon
from onnx_graphs import Graph, check, ints, noise

BACKENDS = ["native", "portable", "reference"]


def branch(prefix, build):
    g = Graph(prefix=prefix)
    return g.graph(build(g))


@pytest.mark.parametrize("backend", BACKENDS)
def test_sizes_from_data_flow_on_through_a_model(backend):
    g = Graph()
    x = g.input("x", noise(9, 20), ["rows", 20])
    chosen = g.op(
        "NonZero", g.op("Greater", g.op("ReduceSum", x, ints(1), keepdims=0), np.float32(0))
    )
    y = g.op("MatMul", g.op("Gather", x, g.op("Squeeze", chosen, ints(0))), noise(20, 33))
    flat = g.op("Reshape", y, ints(-1))
    positive = g.op("Compress", flat, g.op("Greater", flat, np.float32(1)))
    best, where = g.op("TopK", positive, g.op("Min", g.op("Shape", positive), ints(5)), outputs=2)
    feeds = [{"x": noise(40, 20)}, {"x": np.full((3, 20), -1, np.float32)}, {"x": noise(0, 20)}]
    g.check(chosen, y, best, where, feeds=feeds, backend=backend)


@pytest.mark.parametrize("join", ["Add", "MatMul", "Concat"])
@pytest.mark.parametrize("input_first", [False, True])
def test_an_input_may_have_to_match_a_size_from_data(join, input_first):
    g = Graph()
    x = g.input("x", np.array([[1, -2, 3, 4]], np.float32), [1, "n"])
    positive = g.op("Compress", x, g.op("Greater", g.op("Squeeze", x, ints(0)), np.float32(0)))
    operands = [g.op("Unsqueeze", positive, ints(0)), g.input("y", noise(1, 3), [1, "m"])]
    first, second = operands[::-1] if input_first else operands
    if join == "MatMul":
        second = g.op("Transpose", second)
    joined = g.op(join, first, second, **({"axis": 0} if join == "Concat" else {}))
    g.check(joined)
    with pytest.raises(tenon.Error, match=join):
        tenon.compile(g.model(joined)).main(x=g.feeds["x"], y=noise(1, 5))


def test_non_max_suppression_keeps_what_onnx_runtime_keeps():
    corners = np.random.default_rng(0).uniform(0, 30, (2, 200, 2)).astype(np.float32)
    boxes = np.concatenate([corners, corners + 8], axis=-1)
    g = Graph()
    inputs = g.input("boxes", boxes, [2, "n", 4]), g.input("scores", noise(2, 3, 200), [2, 3, "n"])
    kept = g.op(
        "NonMaxSuppression", *inputs, g.input("most", ints(50)), np.float32(0.4), np.float32(0.1)
    )
    few = {"boxes": boxes[:, :3].copy(), "scores": noise(2, 3, 3), "most": ints(2**63 - 1)}
    g.check(kept, feeds=[few, g.feeds | {"most": ints(0)}])


def test_shapes_may_be_inputs():
    g = Graph()
    x = g.op("Reshape", g.input("x", noise(4, 6), ["a", 6]), g.input("shape", ints(0, -1, 2)))
    y = g.op("Slice", x, g.input("start", ints(-3)), g.input("end", ints(99)), ints(0))
    others = [
        {"x": noise(2, 6), "shape": ints(-1, 1, 3), "start": ints(1), "end": ints(-1)},
        g.feeds | {"start": ints(3), "end": ints(1)},
    ]
    g.check(y, feeds=others)
    with pytest.raises(tenon.Error, match=r"Reshape.* gives 24 elements a shape that holds 25"):
        tenon.compile(g.model(y)).main(**g.feeds | {"shape": ints(5, 5, 1)})


def test_branches_may_differ_in_size():
    g = Graph()
    x = g.input("x", noise(5, 3), ["n", 3])
    y = g.op(
        "If",
        g.input("which", np.array(True)),
        then_branch=branch("yes", lambda b: b.op("Concat", x, x, axis=0)),
        else_branch=branch("no", lambda b: b.op("MatMul", x, noise(3, 20))),
    )
    g.check(g.op("Relu", y), feeds=[{"x": noise(2, 3), "which": np.array(False)}])


def loop_body(state, build):
    body = Graph(prefix="body")
    body.input("i", np.array(0, np.int64))
    body.input("going", np.array(True))
    body.inputs.append(helper.make_tensor_value_info("state", TensorProto.FLOAT, state))
    return body.graph(*build(body))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_loop_may_stop_early_and_gather_its_steps(backend):
    def halve(b):
        half = b.op("Mul", "state", np.float32(0.5))
        return (
            b.op("Greater", b.op("ReduceMax", half, keepdims=0), np.float32(1)),
            half,
            b.op("Neg", half),
        )

    g = Graph()
    start = g.input("x", np.array([100, 3], np.float32), ["n"])
    results = g.op(
        "Loop",
        g.input("most", np.array(50)),
        np.array(True),
        start,
        body=loop_body(["n"], halve),
        outputs=2,
    )
    feeds = [g.feeds | {"most": np.array(2)}, g.feeds | {"x": noise(7) * 1e6}]
    g.check(*results, feeds=feeds, backend=backend)


def test_a_state_may_grow_for_a_fixed_number_of_steps():
    def grow(b):
        return b.op("Identity", "going"), b.op("Concat", "state", b.op("Sin", "state"), axis=0)

    g = Graph()
    body = loop_body([None], grow)
    g.check(g.op("Loop", np.array(3), np.array(True), g.input("x", noise(2), ["n"]), body=body))


def test_functions_take_attributes_and_call_one_another():
    leak = helper.make_node("LeakyRelu", ["a"], ["b"])
    leak.attribute.append(
        helper.make_attribute_ref("alpha", AttributeProto.FLOAT, ref_attr_name="slope")
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    default = [helper.make_attribute("slope", 0.25)]
    inner = helper.make_function(
        "local", "Leak", ["a"], ["b"], [leak], opsets, attribute_protos=default
    )
    calls = [
        helper.make_node("Leak", ["a"], ["c"], domain="local"),
        helper.make_node("Leak", ["c"], ["b"], domain="local", slope=3.0),
    ]
    g = Graph()
    model = g.model(g.op("Twice", g.input("x", noise(4, 5)), domain="local"))
    model.opset_import.append(opsets[1])
    model.functions.extend(
        [inner, helper.make_function("local", "Twice", ["a"], ["b"], calls, opsets)]
    )
    check(model, [g.feeds])

    model.functions[0].node[0].CopyFrom(helper.make_node("Twice", ["a"], ["b"], domain="local"))
    with pytest.raises(tenon.Error, match="nested more than 64 deep"):
        tenon.compile(model)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("GRU", 3, {"clip": 0.7}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.9}),
    ],
)
def test_recurrent_layers_of_any_length(op, gates, attributes, direction):
    ways, width = 1 + (direction == "bidirectional"), 18
    g = Graph()
    x = g.input("x", noise(6, 3, 5), ["time", "batch", 5])
    weights = [noise(ways, gates * width, size) / 3 for size in (5, width)]
    lengths = g.input("lengths", np.array([6, 2, 4], np.int32), ["batch"])
    rest = [None, None, noise(ways, 3 * width)] if op == "LSTM" else []
    results = g.op(
        op,
        x,
        *weights,
        noise(ways, 2 * gates * width),
        lengths,
        *rest,
        outputs=3 if op == "LSTM" else 2,
        hidden_size=width,
        direction=direction,
        **attributes,
    )
    g.check(*results, feeds=[{"x": noise(1, 1, 5), "lengths": np.array([1], np.int32)}])


@pytest.mark.parametrize("opset", [11, 12, 13, 17, 18, 23])
def test_each_opset_has_its_own_meaning(opset):
    g = Graph(opset)
    x = g.op("Softmax", g.input("x", noise(2, 4, 1, 6), ["n", 4, 1, 6]), axis=1)

    def with_axes(op, x, axes, since):
        return g.op(op, x, ints(*axes)) if opset >= since else g.op(op, x, axes=axes)

    x = with_axes("Unsqueeze", with_axes("Squeeze", x, [2], 13), [0, -1], 13)
    halves = g.op("Split", x, axis=2, outputs=2, **({"num_outputs": 2} if opset >= 18 else {}))
    g.check(with_axes("ReduceSum", halves[0], [2], 13), with_axes("ReduceMax", halves[1], [-2], 18))
