"""Ops on each element, casts, and reductions."""

import numpy as np
from onnx import helper

from .case import FLOAT_EDGES, LARGE_FLOATS, ORDERED_EDGES, generates

EXTREMES = FLOAT_EDGES + LARGE_FLOATS


def operands(c, count, edges=EXTREMES):
    shape = c.shape()
    return [c.tensor(c.broadcast_to(shape), edges=edges) for _ in range(count)]


@generates("Abs BitwiseNot Ceil Floor Identity IsNaN Neg Not Reciprocal Round")
def exact_function(c):
    c.tolerance = 1e-6 if c.kind == "Reciprocal" else 0
    return c.apply(*operands(c, 1))


@generates(
    "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp HardSwish Log Mish Relu Sigmoid Sign Sin"
    " Sinh Softplus Softsign Sqrt Tan Tanh",
    microsoft="Gelu",
)
def function(c):
    c.has_edges &= c.kind != "Sign" or c.dtype != np.float16  # Only in f16 does it take NaN for 0.
    return c.apply(*operands(c, 1))


@generates(
    "Celu Elu Gelu HardSigmoid IsInf LeakyRelu Selu Shrink Swish ThresholdedRelu",
    microsoft="QuickGelu",
)
def function_with_attributes(c):
    if c.dtype.kind != "f":  # ONNX Runtime shrinks integers as floats.
        c.dtype, c.has_edges = c.pick(np.int8, np.uint8, np.int32), False
    return c.apply(
        *operands(c, 1),
        **{name: c.maybe(0.5, 1.0, 2.5, -0.5) for name in ("alpha", "beta", "gamma", "bias")},
        lambd=c.maybe(0.0, 1.5),
        approximate=c.maybe("none", "tanh"),
        detect_negative=c.flag(),
        detect_positive=c.flag(),
    )


@generates("Affine ParametricSoftplus Scale ScaledTanh")
def retired_function(c):
    numbers = {name: c.pick(0.5, 2.5, -0.5) for name in ("alpha", "beta", "scale")}
    return c.apply(*operands(c, 1), **numbers)


@generates(
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or"
    " Sub Xor"
)
def binary(c):
    c.tolerance = 0
    return c.apply(*operands(c, 2))


@generates("Max Mean Min Sum")
def variadic(c):
    if c.opset < 8:  # They did not yet broadcast.
        return c.apply(*map(c.tensor, [c.shape()] * c.between(1, 4)))
    return c.apply(*operands(c, c.between(1, 4), FLOAT_EDGES))


@generates("Div Mod")
def division(c):
    c.has_edges &= (
        c.kind == "Div" or c.dtype.kind == "f" or c.dtype.itemsize < 8
    )  # fmod is of doubles.
    shape = c.shape()
    below = c.broadcast_to(shape)
    divisors = c.values(below)
    if c.dtype.kind != "f":  # The least integer over -1 kills ONNX Runtime's process.
        divisors[divisors == -1] = 3
        divisors[divisors == 0] = c.spoiled(2, 0)
    fmod = c.spoiled(1, 0) if c.dtype.kind == "f" else c.flag()
    return c.apply(c.tensor(c.broadcast_to(shape)), c.given(divisors, below), fmod=fmod)


@generates("Pow")
def power(c):
    shape, dtype = c.shape(), c.type_of("Y") if c.opset >= 12 else c.dtype
    if c.dtype.kind != "f":  # An integer that overflows is undefined.
        return c.apply(
            c.integers(shape, 1, 9, c.dtype),
            c.given(np.array(c.pick(-1, 0, 2, 3, 0.5)).astype(dtype)),
        )
    exponent = c.tensor(c.broadcast_to(shape), dtype)
    return c.apply(c.tensor(shape), c.pick(exponent, np.array(c.pick(2, 3, 0.5)).astype(dtype)))


@generates("BitShift")
def shift(c):
    shape = c.shape()
    amounts = c.integers(c.broadcast_to(shape), 0, 8 * c.dtype.itemsize + 3, c.dtype)
    return c.apply(c.tensor(shape), amounts, direction=c.pick("LEFT", "RIGHT"))


@generates("Clip")
def clip(c):
    c.has_edges &= c.dtype != np.float16 or c.opset > 11  # There it takes the limits of f32.
    low, high = (c.tensor([]) if c.opset >= 11 else bound for bound in (c.pick(-1.0, 0.5), 2.0))
    return c.apply(c.tensor(c.shape()), min=c.maybe(low), max=c.maybe(high))


@generates("PRelu")
def prelu(c):
    shape = c.shape()
    return c.apply(c.tensor(shape), c.tensor(c.broadcast_to(shape)))


@generates("SwiGLU")
def gated(c):
    shape = c.shape()
    return c.apply(c.plain(shape), c.plain(shape), alpha=c.maybe(0.5, 1.7))


@generates(microsoft="BiasGelu FastGelu")
def biased_gelu(c):
    shape = c.shape(1)
    bias = c.plain(shape[-1:])
    return c.apply(c.tensor(shape), bias if c.kind == "BiasGelu" else c.maybe(bias))


@generates("Where")
def where(c):
    shape, dtype = c.shape(), c.type_of("X")
    return c.apply(*(c.tensor(c.broadcast_to(shape), t) for t in (bool, dtype, dtype)))


@generates("Dropout")
def dropout(c):
    c.tolerance = 0
    return c.apply(
        c.tensor(c.shape()),
        ratio=c.maybe(np.float32(0.3) if c.opset >= 12 else 0.3),
        training_mode=c.maybe(np.False_),
        outputs=c.between(1, 2) if c.opset >= 12 else 1,
    )


@generates("Cast CastLike")
def cast(c):
    c.tolerance = 0
    shape, dtype = c.shape(), c.type_of("T2")
    x = c.values(shape, edges=EXTREMES)
    if x.dtype.kind == "f" and dtype.kind in "iu":  # Beyond this, processors differ.
        x = np.where((x > (-1 if dtype == np.uint64 else -65000)) & (x < 65000), x, x.dtype.type(1))
    to = helper.np_dtype_to_tensor_dtype(dtype)
    return c.apply(c.given(x, shape), to=to, target_type=np.zeros(1, dtype))


@generates("BitCast")
def bit_cast(c):
    dtype = np.dtype(f"{c.pick(*'iu')}{c.spoiled(c.dtype.itemsize, 1, 4)}")
    return c.apply(c.tensor(c.shape()), to=helper.np_dtype_to_tensor_dtype(dtype))


def from_start_if_empty(axes, shape):
    """ONNX Runtime does not reduce an empty tensor along a negative axis."""
    return [axis % len(shape) for axis in axes] if 0 in shape else axes


@generates(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
    " ReduceSum ReduceSumSquare"
)
def reduction(c):
    shape = c.shape()
    if "Log" in c.kind:  # ONNX Runtime truncates each step of an integer's.
        c.dtype = np.dtype(c.pick("f2", "f4", "f8"))
    c.has_edges &= c.dtype.kind == "f" or c.dtype.itemsize < 8  # It sums integers in doubles.
    x = c.tensor(
        shape, edges=ORDERED_EDGES if c.kind in ("ReduceMax", "ReduceMin") else FLOAT_EDGES
    )
    return c.apply(
        x,
        axes=c.pick(None, *[from_start_if_empty(c.axes(len(shape)), shape)] * 3),
        keepdims=c.flag(),
        noop_with_empty_axes=c.flag(),
    )


@generates("ArgMax ArgMin Hardmax LogSoftmax Softmax")
def along_an_axis(c):
    shape = c.shape(1)
    c.has_edges &= c.kind != "LogSoftmax" or c.dtype != np.float64  # Its NaNs differ from f32's.
    return c.apply(
        c.tensor(shape, edges=FLOAT_EDGES if "Soft" in c.kind else ORDERED_EDGES),
        axis=c.pick(
            None if len(shape) > 1 else 0, *from_start_if_empty([c.axis(len(shape))], shape) * 3
        ),
        keepdims=c.flag(),
        select_last_index=c.flag(),
    )


@generates("CumProd CumSum")
def running_total(c):
    shape = c.shape(1)
    axis = np.array(c.axis(len(shape)), c.type_of("axis"))
    return c.apply(c.tensor(shape), axis, exclusive=c.flag(), reverse=c.flag())
