"""What ONNX Runtime's optimizers write, and its own versions of standard ops.

Where its CPU provider has no kernel, the peer is the op's formula.
"""

import math

import numpy as np

from .case import generates
from .layers import convolution, flipped
from .microsoft_quantized import channels_last


def fitting_convolution(c):
    """With the shape of its result."""
    c.dtype = np.dtype(np.float32)
    image, kernel, attributes = convolution(c)
    image[2:] = [c.size(5, 9) for _ in image[2:]]
    zeros = [np.zeros(shape, np.float32) for shape in (image, kernel)]
    return image, kernel, attributes, list(c.evaluate("Conv", *zeros, **attributes).shape)


@generates(microsoft="FusedConv")
def fused_conv(c):
    image, kernel, attributes, result = fitting_convolution(c)
    parameters = {"LeakyRelu": [0.3], "Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}
    activation = c.pick(None, "Relu", "Tanh", "Sigmoid", *parameters)
    return c.apply(
        c.plain(image),
        c.plain(kernel),
        c.maybe(c.plain(kernel[:1])),
        c.maybe(c.plain(result)),
        activation=activation,
        activation_params=parameters.get(activation),
        **attributes,
    )


@generates(microsoft="NhwcConv NhwcFusedConv")
def nhwc_conv(c):
    image, kernel, attributes, result = fitting_convolution(c)
    x, w, bias, z = (c.values(shape, edges=None) for shape in (image, kernel, kernel[:1], result))
    y = np.moveaxis(c.evaluate("Conv", x, w, bias, **attributes), 1, -1)
    x, z = c.given(np.moveaxis(x, 1, -1), channels_last(image)), np.moveaxis(z, 1, -1)
    if c.kind == "NhwcConv":
        c.peer = [y]
        return c.apply(x, np.moveaxis(w, 1, -1), bias, **attributes)
    c.peer = [np.maximum(y + z, 0)]
    return c.apply(x, w, bias, z, activation="Relu", **attributes)


@generates(microsoft="FusedGemm")
def fused_gemm(c):
    (rows, depth, columns), flips = c.shape(3, 3, least=1), [c.flag(), c.flag()]
    c.dtype = np.dtype(np.float32)
    names = "Elu HardSigmoid LeakyRelu Relu ScaledTanh Selu Sigmoid Softplus Softsign Tanh"
    return c.apply(
        c.plain(flipped([rows, depth], flips[0])),
        c.plain(flipped([depth, columns], flips[1])),
        c.maybe(c.plain(c.broadcast_to([rows, columns]))),
        transA=flips[0],
        transB=flips[1],
        alpha=c.maybe(0.5),
        beta=c.maybe(2.0),
        activation=c.pick(*names.split()),
        activation_alpha=0.3,
        activation_beta=0.6,
        activation_gamma=1.2,
    )


@generates(microsoft="FusedMatMul")
def fused_matmul(c):
    batch, (rows, depth, columns) = c.shape(0, 2, least=1), c.shape(3, 3, least=1)
    inputs, attributes = [], {"alpha": c.maybe(0.5, -2.0)}
    for side, matrix in {"A": [rows, depth], "B": [depth, columns]}.items():
        flips, moves = c.flag(), c.flag() if batch else None
        first, last = flipped(matrix, flips)
        inputs.append(c.tensor([first, *batch, last] if moves else [*batch, first, last]))
        attributes |= {f"trans{side}": flips, f"transBatch{side}": moves}
    return c.apply(*inputs, **attributes)


def floats(c, *shapes):
    """Inputs of these shapes, and then their values."""
    inputs = [c.plain(shape, np.float32) for shape in shapes]
    return inputs, *map(c.array, inputs)


@generates(microsoft="GemmFastGelu")
def gemm_fast_gelu(c):
    depth, columns = c.size(1), c.size(1)
    inputs, x, w, bias = floats(c, [*c.shape(1, 2, least=1), depth], [depth, columns], [columns])
    c.peer = [c.evaluate("Gelu", x @ w + bias, approximate="tanh")]
    return c.apply(*inputs)


@generates(microsoft="BiasAdd")
def bias_add(c):
    shape = c.shape(3, 3)
    inputs, x, bias, skip = floats(c, shape, shape[-1:], shape)
    c.peer = [x + bias + skip]
    return c.apply(*inputs)


@generates(microsoft="BiasSplitGelu")
def bias_split_gelu(c):
    width = 2 * c.between(1, 19)
    inputs, x, bias = floats(c, [*c.shape(2, 2), width], [width])
    left, right = np.split(x + bias, 2, axis=-1)
    c.peer = [left * c.evaluate("Gelu", right)]
    return c.apply(*inputs)


@generates(microsoft="BiasSoftmax")
def bias_softmax(c):
    shape, is_inner = c.shape(1, least=1), c.between(0, 1)
    axis = c.between(0, len(shape) - 1)
    cut = c.between(0, axis)
    repeated = range(cut, axis) if is_inner else range(cut)
    inputs, x, bias = floats(c, shape, [1 if a in repeated else n for a, n in enumerate(shape)])
    powers = np.exp(x + bias)
    c.peer = [powers / powers.sum(tuple(range(axis, len(shape))), keepdims=True)]
    return c.apply(*inputs, axis=axis, is_inner_broadcast=is_inner)


@generates(microsoft="GroupNorm SkipGroupNorm")
def group_norm(c):
    groups, flag, activates = c.between(1, 3), c.between(0, 1), c.between(0, 1)
    image = [c.size(1), groups * c.between(1, 3), c.size(2), c.size(2)]
    skip, channels = c.pick(image, [*image[:2], 1, 1], image[:2]), image[1:2]
    inputs, x, scale, shift, added, bias = floats(
        c, channels_last(image, flag), channels, channels, channels_last(skip, flag), channels
    )
    x, added = (np.moveaxis(each, -1, 1) if flag else each for each in (x, added))
    skips = c.kind == "SkipGroupNorm"
    if skips:
        x = x + added.reshape([*skip, 1, 1][:4]) + bias[:, None, None]
    y = c.evaluate("GroupNormalization", x, scale, shift, num_groups=groups, epsilon=0.01)
    y = y / (1 + np.exp(-y)) if activates else y
    c.peer = [np.moveaxis(each, 1, -1) if flag else each for each in (y, x)[: 1 + skips]]
    return c.apply(
        *inputs[: 5 if skips else 3],
        groups=groups,
        channels_last=flag,
        activation=activates,
        epsilon=0.01,
        outputs=1 + skips,
    )


@generates(microsoft="GatedAdd")
def gated_add(c):
    shape = c.shape(1, least=1)
    return c.apply(c.plain(shape), c.plain(shape), c.plain([*shape[:-1], 1]))


@generates(microsoft="GatedRMSNorm")
def gated_rms_norm(c):
    width = c.between(1, 9)
    shape = [*c.shape(0, 2), width * c.between(1, 3)]
    return c.apply(
        c.plain(shape),
        c.plain([width]),
        c.plain(shape),
        activation=c.maybe("swish", "sigmoid"),
        epsilon=c.maybe(0.5),
    )


@generates(microsoft="ScaledSiLU")
def scaled_silu(c):
    scale = c.maybe(c.plain([], c.type_of("M")))
    return c.apply(c.plain(c.shape()), scale, alpha=c.maybe(0.25, -2.0))


@generates(microsoft="BranchwiseRMSNorm HyperConnectionPreMix HyperConnectionPostMix")
def residual_streams(c):
    tokens, count, width, is_flat = c.shape(0, 2), c.size(1, 4), c.size(1), c.chance()
    grouped, flat, kind = [count, width], [c.symbolic(count * width)], c.type_of("M")
    x = c.plain([*tokens, *(flat if is_flat else grouped)])
    branches = int(count) if is_flat else c.maybe(0)
    wrong = [count + 1, width]
    if c.kind == "BranchwiseRMSNorm":
        scale = c.maybe(c.plain(c.spoiled(c.pick([width], flat, grouped), wrong), kind))
        return c.apply(x, scale, num_branches=branches, epsilon=c.maybe(0.5))
    layouts = [[count], [count, 1], grouped]
    if c.kind == "HyperConnectionPreMix":
        gates = c.plain([*tokens, *c.spoiled(c.pick(*layouts, *[flat] * is_flat), wrong)], kind)
        return c.apply(x, gates, num_branches=branches, reduction_scale=c.maybe(0.25))
    return c.apply(
        x,
        c.plain([*tokens, width]),
        c.plain([*tokens, *c.spoiled(c.pick(*layouts), wrong)], kind),
        c.maybe(c.plain([*tokens, count, count], kind)),
        num_branches=branches,
    )


@generates(microsoft="LinearAttentionGate")
def linear_attention_gate(c):
    shape, has_rate = c.shape(3, 3, least=1), c.chance()
    return c.apply(
        c.plain(shape),
        *(c.plain(shape[-1:], np.float32) for _ in range(2)),
        c.plain(shape) if has_rate else None,
        outputs=1 + has_rate,
    )


@generates(microsoft="LinearAttention")
def linear_attention(c):
    c.tolerance, c.dtype = 1e-3, np.dtype(np.float32)
    tokens, depth, width = [c.size(1, 3), c.size(1, 5)], c.between(1, 5), c.between(1, 5)
    own, shared = c.pick((1, 1), (2, 2), (4, 2), (2, 4), (1, 2))
    rule = c.pick("linear", "gated", "delta", "gated_delta")
    decays = c.plain([*tokens, shared * c.pick(1, depth)], scale=0.3)
    return c.apply(
        c.plain([*tokens, own * depth]),
        c.plain([*tokens, c.pick(shared, min(own, shared)) * depth], scale=0.3),
        c.plain([*tokens, shared * width]),
        c.maybe(c.plain([tokens[0], shared, depth, width])),
        decays if "gated" in rule else None,
        c.plain([*tokens, c.pick(1, shared)]) if "delta" in rule else None,
        q_num_heads=own,
        kv_num_heads=shared,
        update_rule=rule,
        scale=c.maybe(0.3),
        outputs=2,
    )


@generates(microsoft="CausalConvWithState")
def causal_conv(c):
    batch, width, dilation, flag = c.size(1), c.between(1, 4), c.between(1, 3), c.flag()
    channels = c.several(c.between(1, 2) if flag else 1, 1, 4)

    def steps(count):
        return c.plain([batch, count, *channels] if flag else [batch, *channels, count])

    return c.apply(
        steps(c.size(1)),
        c.plain([math.prod(channels), 1, width]),
        c.maybe(c.plain([math.prod(channels)])),
        c.maybe(steps((width - 1) * dilation)),
        activation=c.maybe("none", "silu"),
        channels_last=flag,
        dilation=dilation,
        outputs=2,
    )


@generates(microsoft="CDist")
def pairwise_distances(c):
    c.tolerance, width = 2e-3, c.size(1)  # ONNX Runtime's is a difference of squares.
    return c.apply(
        *(c.plain([c.size(1), width]) for _ in range(2)), metric=c.pick("euclidean", "sqeuclidean")
    )


@generates(microsoft="ConvTransposeWithDynamicPads")
def conv_transpose(c):
    channels, pads = c.between(1, 4), np.array(c.several(4, 0, 1))
    return c.apply(
        c.plain([c.size(1), channels, c.size(2), c.size(2)]),
        c.plain([channels, 3, 3, 2]),
        pads,
        c.maybe(c.plain([3])),
        strides=c.maybe([2, 2]),
    )


@generates(microsoft="ExpandDims")
def expand_dims(c):
    shape = c.shape()
    return c.apply(c.tensor(shape), np.int32(c.axis(len(shape) + 1)))


@generates(microsoft="GatherND")
def gather_nd(c):
    return c.apply(c.tensor(c.shape(2, least=2)), c.indices([c.size(1), c.between(1, 2)], 2))


@generates(microsoft="GridSample")
def grid_sample(c):
    batch = c.size(1)
    return c.apply(
        c.plain([batch, *c.shape(3, 3, least=2)], np.float32),
        c.plain([batch, *c.shape(2, 2, least=1), 2], np.float32),
        mode=c.maybe("bilinear", "nearest", "bicubic"),
        padding_mode=c.maybe("zeros", "border"),
        align_corners=c.flag(),
    )


@generates(microsoft="MatMulInteger16")
def matmul_integer16(c):
    rows, depth, columns = c.shape(3, 3, least=1)
    shapes = [rows, depth], [depth, columns]
    return c.apply(*(c.integers(shape, -9999, 9999, np.int16) for shape in shapes))


@generates(microsoft="Pad")
def pad(c):
    shape = c.shape(1, least=3)
    amounts = np.array(c.several(2 * len(shape), 0, 2))
    return c.apply(
        c.plain(shape), amounts, c.maybe(c.plain([1])), mode=c.maybe("constant", "edge", "reflect")
    )


@generates(microsoft="Range")
def arange(c):
    start, limit, step = (c.dtype.type(n) for n in (c.between(-5, 5), c.between(0, 20), 3))
    return c.apply(start, limit, c.maybe(step))


@generates(microsoft="Trilu")
def triangle(c):
    return c.apply(c.tensor(c.shape(2)), c.maybe(np.int64(c.between(-2, 2))), upper=c.flag())


@generates(microsoft="UnfoldTensor")
def unfold(c):
    shape = c.shape(1, least=2)
    return c.apply(
        c.tensor(shape, c.pick(np.float32, np.int64)),
        dim=c.maybe(c.axis(len(shape))),
        size=c.between(1, 3),
        step=c.maybe(2, 3),
    )
