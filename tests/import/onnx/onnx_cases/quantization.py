"""Ops on integers that stand for real numbers."""

import numpy as np

from .case import generates
from .layers import convolution, matrix_shapes


def small_bytes(c, shape, dtype):
    """Without VNNI, ONNX Runtime's sums of products of full bytes saturate."""
    return c.integers(shape, -60 if dtype == np.int8 else 0, 64, dtype)


def byte_type(c):
    return c.pick(np.uint8, np.int8)


def scales(c, shape, dtype=np.float32):
    """Powers of two, which make ties, and round alike in any order."""
    return c.given(np.asarray(2.0 ** c.numbers.integers(-3, 2, shape), dtype), shape)


def grid(c, shape):
    """The shape of the scales of a tensor, and the attributes that say so."""
    if not shape or c.opset < 13 or c.chance(0.3):
        return c.pick([], [1]), {}
    axis = c.axis(len(shape))
    if "block_size" not in c.schema.attributes or 0 in shape or shape[axis] < 5:
        return [shape[axis]], {"axis": axis}
    blocks, block = list(shape), c.between(2, 4)
    blocks[axis] = -(-shape[axis] // block)
    return blocks, {"axis": axis, "block_size": block}


@generates("QuantizeLinear", microsoft="QuantizeLinear")
def quantize(c):
    shape, dtype = c.shape(), c.type_of("y_zero_point")
    c.dtype = c.dtype if c.dtype.kind == "f" else np.dtype(np.float32)
    each, attributes = grid(c, shape)
    is_usual = c.dtype == np.float32 and "block_size" not in attributes  # Other kernels overflow.
    endless = [np.nan, np.inf, -np.inf] * is_usual
    x = c.tensor(shape, edges=[*endless, 0.5, 1.5, -2.5, 1e4, -1e4, -0.0])
    return c.apply(x, scales(c, each, c.dtype), c.maybe(c.tensor(each, dtype)), **attributes)


@generates("DequantizeLinear", microsoft="DequantizeLinear")
def dequantize(c):
    shape = c.shape()
    each, attributes = grid(c, shape)
    zero = None if c.dtype == np.int32 else c.maybe(c.tensor(each))
    return c.apply(c.tensor(shape), scales(c, each, c.type_of("x_scale")), zero, **attributes)


@generates("DynamicQuantizeLinear")
def quantize_dynamically(c):
    return c.apply(c.tensor(c.shape(), edges=[0.0, -0.0, 0.0]), outputs=3)


def byte_matrices(c):
    """Each with its scale and its zero point."""
    left, right = matrix_shapes(c)
    columns = c.pick([], [1], right[-1:] if len(right) == 2 else [])
    return [
        (small_bytes(c, shape, dtype), scales(c, each), small_bytes(c, each, dtype))
        for shape, each, dtype in [(left, c.pick([], [1]), c.dtype), (right, columns, byte_type(c))]
    ]


@generates("MatMulInteger")
def matmul_integer(c):
    (a, _, a_zero), (b, _, b_zero) = byte_matrices(c)
    return c.apply(a, b, c.maybe(a_zero), c.maybe(b_zero))


@generates("QLinearMatMul")
def qlinear_matmul(c):
    a, b = byte_matrices(c)
    return c.apply(*a, *b, c.given(np.float32(c.pick(1, 16, 64))), c.tensor([]))


@generates(microsoft="MatMulIntegerToFloat DynamicQuantizeMatMul")
def matmul_to_float(c):
    rows, depth, columns, dtype = c.shape(1, 2), c.size(1), c.size(1), byte_type(c)
    each, is_dynamic = c.pick([], [1], [columns]), c.dtype.kind == "f"
    return c.apply(
        c.plain([*rows, depth]) if is_dynamic else small_bytes(c, [*rows, depth], c.dtype),
        small_bytes(c, [depth, columns], dtype),
        a_scale=scales(c, [1]),
        b_scale=scales(c, each),
        a_zero_point=c.maybe(c.plain([1])),
        b_zero_point=c.maybe(small_bytes(c, each, dtype)),
        bias=c.maybe(c.plain([columns], np.float32)),
    )


@generates("ConvInteger QLinearConv")
def integer_convolution(c):
    image, kernel, attributes = convolution(c)
    dtype, each = byte_type(c), c.pick([], [1], kernel[:1])
    zero = np.full(each if c.kind == "QLinearConv" else [], c.between(0, 9), dtype)
    return c.apply(
        small_bytes(c, image, c.dtype),
        x_scale=scales(c, []),
        x_zero_point=small_bytes(c, [], c.dtype),
        w=small_bytes(c, kernel, dtype),
        w_scale=scales(c, each),
        w_zero_point=c.given(zero),
        y_scale=np.float32(c.pick(16, 128)),
        y_zero_point=c.tensor([]),
        B=c.maybe(c.plain(kernel[:1], np.int32)),
        **attributes,
    )
