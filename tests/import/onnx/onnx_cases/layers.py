"""Products, convolutions, pooling, norms and the recurrent ops."""

import numpy as np

from .case import ORDERED_EDGES, generates

# ONNX Runtime's maxima start from the least finite number.
POOLED_EDGES = [edge for edge in ORDERED_EDGES if edge != -np.inf]


def matrix_shapes(c):
    """None is empty, since ONNX Runtime then broadcasts them wrongly or leaves the result unset."""
    batch, (rows, depth, columns) = c.shape(0, 2, least=1), c.shape(3, 3, least=1)
    left = c.pick([depth], *[[*c.broadcast_to(batch), rows, depth]] * 4)
    return left, c.pick([depth], *[[*c.broadcast_to(batch), depth, columns]] * 4)


def flipped(shape, flag):
    return [*shape[:-2], *shape[-2:][::-1]] if flag else shape


@generates("MatMul", microsoft="TransposeMatMul")
def matmul(c):
    shapes = matrix_shapes(c)
    flips = [c.flag() if c.domain and min(map(len, shapes)) > 1 else None for _ in shapes]
    a, b = (c.tensor(flipped(*both)) for both in zip(shapes, flips, strict=True))
    return c.apply(a, b, transA=flips[0], transB=flips[1], alpha=c.maybe(0.5, -2.0))


@generates("Gemm")
def gemm(c):
    rows, depth, columns, flips = c.size(), c.size(), c.size(), [c.flag(), c.flag()]
    if c.dtype.kind != "f" or depth == 0:  # It has no kernel for one, and drops beta in the other.
        c.peer, c.has_edges = "reference", False
    factors = [0.0, 0.5, 2.0, *[-1.5] * (c.dtype.kind != "u")]
    return c.apply(
        c.tensor(flipped([rows, depth], flips[0])),
        c.tensor(flipped([depth, columns], flips[1])),
        c.tensor(c.broadcast_to([rows, columns])) if c.opset < 11 or c.chance() else None,
        transA=flips[0],
        transB=flips[1],
        alpha=c.maybe(*factors[1:]),
        beta=c.maybe(*factors),
    )


@generates("Det")
def determinant(c):
    c.tolerance, size = 1e-3, c.size(1, 12)
    shape = [*c.shape(0, 2), size, size]
    # Small whole numbers make pivots that tie, and matrices that are singular.
    whole = c.numbers.integers(-1, 2, shape).astype(c.dtype)
    return c.apply(c.given(whole, shape) if c.chance() else c.plain(shape))


@generates(microsoft="Inverse")
def inverse(c):
    """The matrices are far from singular, and have their pivots in any order."""
    size = c.size(1, 12)
    shape = [*c.shape(0, 2), size, size]
    matrices = c.values(shape, edges=None, scale=0.5) + np.eye(size) * (size + 2)
    return c.apply(c.given(c.numbers.permutation(matrices, axis=-2).astype(c.dtype), shape))


@generates("Einsum")
def einsum(c):
    sizes = {label: [c.size(1, 5)] for label in "abcd"} | {"...": c.shape(0, 2, least=1)}
    terms = [
        c.random.choices("abcd", k=c.between(0, 3)) + ["..."] * c.chance(0.3)
        for _ in range(c.between(1, 3))
    ]
    used = sorted({label for term in terms for label in term})
    kept = [label for label in c.random.sample(used, len(used)) if label == "..." or c.chance()]
    equation = ",".join(map("".join, terms)) + c.pick("", *[" -> " + "".join(kept)] * 2)
    shapes = [[size for label in term for size in sizes[label]] for term in terms]
    return c.apply(*map(c.plain, shapes), equation=equation)


def window(c, kernel):
    """The attributes that lay a window over an image."""
    rank, padding = len(kernel), c.pick(None, None, "", "VALID", "SAME_UPPER", "SAME_LOWER")
    # With SAME, ONNX Runtime overlooks dilations, and crops if a stride is longer than the window.
    is_same = "SAME" in (padding or "")
    return {
        "auto_pad": padding,
        "pads": c.maybe([c.between(0, n - 1) for n in kernel * 2]) if padding is None else None,
        "strides": c.maybe([c.between(1, size if is_same else 3) for size in kernel]),
        "dilations": None if is_same else c.maybe(c.several(rank, 1, 2)),
    }


def convolution(c):
    """The shapes of an image and a kernel, and the attributes."""
    kernel, group = c.several(c.between(1, 3), 1, 3), c.pick(1, 1, 2, 3)
    inputs, outputs = c.pick(1, 2, 5), c.pick(1, 2, 9) * group
    image = [c.size(most=2), inputs * group, *(c.size(c.pick(1, 5, 5), 9) for _ in kernel)]
    attributes = window(c, kernel) | {"group": group, "kernel_shape": c.maybe(kernel)}
    return image, [outputs, inputs, *kernel], attributes


@generates("Conv")
def conv(c):
    image, kernel, attributes = convolution(c)
    return c.apply(c.tensor(image), c.plain(kernel), c.maybe(c.plain(kernel[:1])), **attributes)


@generates("ConvTranspose")
def conv_transpose(c):
    image, (outputs, _, *kernel), attributes = convolution(c)
    strides = attributes["strides"] or [1] * len(kernel)
    wanted = [n * stride + c.between(-1, 1) for n, stride in zip(image[2:], strides, strict=True)]
    return c.apply(
        c.tensor(image),
        c.plain([image[1], outputs // attributes["group"], *kernel]),
        c.maybe(c.plain([outputs])),
        output_padding=c.maybe([c.between(0, stride - 1) for stride in strides]),
        output_shape=c.pick(None, None, wanted),
        **attributes,
    )


@generates("CausalConvWithState")
def causal_conv(c):
    batch, channels, width = c.size(1), c.between(1, 9), c.between(1, 4)
    return c.apply(
        c.plain([batch, channels, c.size(1)]),
        c.plain([channels, 1, width]),
        c.maybe(c.plain([channels])),
        c.maybe(c.plain([batch, channels, width - 1])),
        activation=c.maybe("none", "silu"),
        outputs=2,
    )


@generates("AveragePool LpPool MaxPool")
def pool(c):
    kernel = c.several(c.between(1, 3), 1, 3)
    return c.apply(
        c.tensor(
            [c.size(most=2), c.size(1), *(c.size(c.pick(1, 5), 9) for _ in kernel)],
            edges=POOLED_EDGES,
        ),
        kernel_shape=kernel,
        ceil_mode=c.flag(),
        count_include_pad=c.flag(),
        p=c.maybe(1, 2, 3),
        storage_order=c.flag(),
        outputs=c.between(1, len(c.schema.outputs)),
        **window(c, kernel),
    )


@generates("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(c):
    c.opset = c.pick(11, 21) if c.kind == "GlobalLpPool" else c.opset  # It has no later kernel.
    return c.apply(
        c.tensor([c.size(), *c.shape(2, 4, least=1)], edges=POOLED_EDGES), p=c.maybe(1, 2, 3)
    )


def epsilon(c):
    return c.maybe(1e-3, 0.5)


@generates("BatchNormalization")
def batch_norm(c):
    shape = c.shape(2, least=1)
    trains = c.opset >= 14 and c.chance(0.3)
    spatial = c.flag() if c.opset < 9 else None
    each = shape[1:] if spatial == 0 else shape[1:2]
    variance = c.given(np.abs(c.values(each, edges=None)), each)
    return c.apply(
        c.tensor(shape),
        *(c.plain(each) for _ in range(3)),
        variance,
        epsilon=0.01 if trains else epsilon(c),
        momentum=c.maybe(0.5),
        spatial=spatial,
        training_mode=int(trains),
        outputs=3 if trains else 1,
    )


@generates("GroupNormalization InstanceNormalization")
def channel_norm(c):
    groups = c.between(1, 3)
    channels = [groups * c.between(1, 3)]
    x = c.tensor([c.size(1), *channels, *c.shape(1, 2, least=2)])
    return c.apply(x, c.plain(channels), c.plain(channels), num_groups=groups, epsilon=0.01)


@generates("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_norm(c):
    shape = c.shape(1)
    axis = c.axis(len(shape))
    scale = c.pick(shape[axis:], c.broadcast_to(shape))
    outputs = c.between(1, len(c.schema.outputs))
    return c.apply(
        c.tensor(shape) if outputs == 1 else c.plain(shape),
        c.plain(scale),
        B=c.maybe(c.plain(scale)),
        axis=axis,
        epsilon=epsilon(c),
        outputs=outputs,
    )


@generates(microsoft="SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_layer_norm(c):
    shape = [*c.shape(1, 2), c.size(3)]
    results = c.apply(
        c.plain(shape),
        c.plain(c.pick(shape, shape[-2:], [1, *shape[1:]] if len(shape) == 3 else shape)),
        c.plain(shape[-1:]),
        beta=c.maybe(c.plain(shape[-1:])),
        bias=c.maybe(c.plain(shape[-1:])),
        epsilon=epsilon(c),
        outputs=4,
    )
    return results[:: c.pick(1, 3)]


@generates(microsoft="EmbedLayerNormalization")
def embed_layer_norm(c):
    tokens, width, dtype = c.shape(2, 2, least=1), c.between(3, 19), c.type_of("gamma")
    words, places, has_kinds = c.between(1, 9), tokens[1] + c.spoiled(2, -1), c.chance()
    return c.apply(
        c.indices(tokens, words, np.int32, least=0),
        c.indices(tokens, 2, np.int32, least=0) if has_kinds else None,
        c.plain([words, width], dtype),
        c.plain([places, width], dtype),
        c.plain([2, width], dtype) if has_kinds else None,
        c.plain([width], dtype),
        c.plain([width], dtype),
        mask=c.maybe(c.integers(tokens, 0, c.pick(2, 2, 3), np.int32)),
        position_ids=c.maybe(c.indices([c.pick(1, tokens[0]), tokens[1]], places, np.int32, 0)),
        epsilon=epsilon(c),
        outputs=c.between(2, 3),
    )


@generates("LpNormalization")
def lp_norm(c):
    shape = c.shape(1)
    return c.apply(c.tensor(shape), axis=c.maybe(c.axis(len(shape))), p=c.maybe(1, 2))


@generates("MeanVarianceNormalization")
def mean_variance_norm(c):
    c.dtype = np.float32  # Its definition has a constant of this type.
    c.tolerance = 1e-2  # The specification's variance is a difference of squares.
    return c.apply(
        c.plain(c.shape(4, 4, least=4)),
        axes=c.maybe(c.axes(4, least=1)),
        across_channels=c.between(0, 1),
        normalize_variance=c.between(0, 1),
    )


@generates("LRN")
def local_response_norm(c):
    return c.apply(
        c.plain(c.shape(4, 4, least=1)),
        size=c.pick(1, 3, 5),
        **{name: c.maybe(0.5, 2.0) for name in ("alpha", "beta", "bias")},
    )


ACTIVATIONS = "Affine Elu HardSigmoid LeakyRelu Relu ScaledTanh Sigmoid Softsign Tanh"


@generates("GRU LSTM RNN")
def recurrent(c):
    c.tolerance = 1e-3
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[c.kind]
    direction = c.pick(None, "forward", "reverse", "bidirectional")
    ways, width = 1 + (direction == "bidirectional"), c.between(1, 9)
    time, batch, features = c.size(1, 5), c.size(1), c.size(1)
    spelled = str if c.kind == "RNN" else c.pick(str, str.lower)
    activations = c.maybe(c.random.choices(ACTIVATIONS.split(), k=ways * functions))
    return c.apply(
        c.plain([time, batch, features]),
        c.plain([ways, gates * width, features], scale=0.3),
        c.plain([ways, gates * width, width], scale=0.3),
        B=c.maybe(c.plain([ways, 2 * gates * width])),
        sequence_lens=c.maybe(c.indices([batch], time + 1, np.int32, least=0)),
        initial_h=c.maybe(c.plain([ways, batch, width])),
        initial_c=c.maybe(c.plain([ways, batch, width])),
        P=c.maybe(c.plain([ways, 3 * width])),
        hidden_size=width,
        direction=direction,
        activations=activations and [spelled(name) for name in activations],
        activation_alpha=activations and [c.pick(0.3, 0.7) for _ in activations],
        activation_beta=activations and [c.pick(0.2, 0.6) for _ in activations],
        clip=c.maybe(0.7),
        input_forget=c.flag(),
        linear_before_reset=c.flag(),
        outputs=len(c.schema.outputs),
    )
