"""Branches, loops, sequences and optionals."""

import numpy as np
from onnx import helper

from onnx_graphs import Graph

from .case import generates


def subgraph(prefix, inputs, build):
    """`inputs` has the type and the declared shape of each, by name."""
    g = Graph(prefix=prefix)
    for name, (dtype, shape) in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        g.inputs.append(helper.make_tensor_value_info(name, element, shape))
    return g.graph(*build(g))


def arithmetic_type(c):
    return c.pick(np.float16, np.float32, np.float32, np.float64, np.int32, np.int64)


@generates("If")
def branch(c):
    x = c.op("Identity", c.tensor(c.shape(1), arithmetic_type(c)))
    bodies = [
        lambda b: [b.op("Neg", x)],
        lambda b: [b.op("Mul", x, x)],
        lambda b: [b.op("Concat", x, x, axis=0)],
        lambda b: [b.op("Transpose", x)],
    ]
    return c.apply(
        c.tensor(c.pick([], [1]), bool),
        then_branch=subgraph("yes", {}, c.pick(*bodies)),
        else_branch=subgraph("no", {}, c.pick(*bodies)),
    )


@generates("Loop")
def loop(c):
    dtype, counter, flag = arithmetic_type(c), c.pick([], [1]), c.pick([], [1])
    shape, last = c.shape(), c.maybe(c.between(0, 4))
    outer = c.op("Identity", c.plain(c.broadcast_to(shape), dtype))
    limit = c.pick(None, *[c.between(-1, 5)] * 3) if last is not None else c.between(-1, 5)

    def body(b):
        stop = np.full(flag, last or 0)
        going = b.op("Less", b.op("Reshape", "i", np.int64(flag)), stop)
        state = b.op("Add", "state", outer)
        shown = [b.op("Neg", state), b.op("Identity", "i"), b.op("Identity", "going")]
        return [b.op("Identity", "going") if last is None else going, state, *shown]

    inputs = {
        "i": (np.int64, counter),
        "going": (bool, flag),
        "state": (dtype, [None] * len(shape)),
    }
    starts = c.chance(0.9)
    results = c.apply(
        None if limit is None else c.sizes(np.full(counter, limit)),
        c.pick(None, *[c.given(np.full(flag, starts))] * 3),
        c.plain(shape, dtype),
        body=subgraph("body", inputs, body),
        outputs=4,
    )
    # After no steps, ONNX Runtime has only a guess of the shape of what they would have shown.
    return results if starts and (limit is None or limit > 0) else results[::2]


@generates("Scan")
def scan(c):
    dtype, shape = arithmetic_type(c), c.shape(0, 2, least=1)  # It divides by empty sizes.
    axis = c.between(0, len(shape))
    declared = dict.fromkeys(["state", "item"], (dtype, [None] * len(shape)))
    return c.apply(
        c.plain(shape, dtype),
        c.plain([*shape[:axis], c.size(1), *shape[axis:]], dtype),
        body=subgraph(
            "body", declared, lambda b: [b.op("Add", "state", "item"), b.op("Mul", "state", "item")]
        ),
        num_scan_inputs=1,
        scan_input_axes=[axis - c.pick(0, len(shape) + 1)],
        scan_input_directions=c.maybe([0], [1]),
        scan_output_axes=c.maybe([c.axis(len(shape) + 1)]),
        scan_output_directions=c.maybe([0], [1]),
        outputs=2,
    )


@generates(
    "ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert"
    " SequenceLength"
)
def sequence(c):
    """A sequence is neither an input nor a result, so each case has most of these ops."""
    dtype, shape, count = arithmetic_type(c), c.shape(1, 3), c.between(1, 3)

    def position(length):
        return np.array(c.spoiled(c.axis(length), length, -length - 1), c.pick("i4", "i8"))

    if c.kind == "SequenceEmpty":
        items, count = c.apply(dtype=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))), 1
        items = c.op("SequenceInsert", items, c.tensor(shape, dtype))
    else:
        items = c.op("SequenceConstruct", *(c.tensor(shape, dtype) for _ in range(count)))
    items = c.op("SequenceInsert", items, c.tensor(shape, dtype), c.maybe(position(count)))
    items = c.op("SequenceErase", items, c.maybe(position(count + 1)))
    stacks = c.between(0, 1)
    return [
        c.op("SequenceLength", items),
        c.op("SequenceAt", items, position(count)),
        c.op("ConcatFromSequence", items, axis=c.axis(len(shape) + stacks), new_axis=stacks),
    ]


@generates("SplitToSequence")
def split_to_sequence(c):
    shape = c.shape(1, least=1)
    axis = c.axis(len(shape))
    size = shape[axis] = int(shape[axis])
    split = c.maybe(np.array(c.between(1, 3)), np.array([size // 2, size - size // 2]))
    items = c.apply(c.tensor(shape), split, axis=axis, keepdims=c.flag() if split is None else None)
    return [c.op("SequenceLength", items), c.op("SequenceAt", items, np.array(-1))]


@generates("SequenceMap")
def sequence_map(c):
    c.opset, shape = max(c.opset, 17), c.shape(1, least=1)
    body = Graph(prefix="map")
    element = helper.np_dtype_to_tensor_dtype(np.dtype(c.dtype))
    body.inputs = [helper.make_tensor_value_info(name, element, None) for name in ("a", "b")]
    graph = body.graph(body.op("Concat", "a", "b", axis=0))
    graph.output[0].type.CopyFrom(body.inputs[0].type)
    pieces = c.op("SplitToSequence", c.tensor(shape), np.array(c.between(1, 3)))
    return c.op("ConcatFromSequence", c.apply(pieces, pieces, body=graph), axis=0)


@generates("Optional")
def make_optional(c):
    c.opset = max(c.opset, 18)
    return c.op("OptionalGetElement", c.apply(c.tensor(c.shape())))


@generates("OptionalGetElement OptionalHasElement")
def optional(c):
    c.opset = max(c.opset, 18)  # from which on a plain tensor will do
    return c.apply(c.tensor(c.shape()))
