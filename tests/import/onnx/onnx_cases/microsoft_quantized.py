"""What ONNX Runtime's quantizers write: the QOperator form, and weights in packed blocks."""

import ml_dtypes
import numpy as np

from .attention import masking, padding_mask
from .case import generates
from .layers import convolution, flipped, window
from .quantization import byte_type, scales, small_bytes


def steps(c):
    """A scale and a zero point. Results may differ by one step, where they round a near tie."""
    c.tolerance = 1
    return c.given(np.float32(c.pick(0.02, 0.05, 0.11))), c.tensor([])


def quantized(c, shape):
    limits = np.iinfo(c.dtype)
    return c.integers(shape, limits.min, limits.max + 1, c.dtype), *steps(c)


def channels_last(shape, flag=True):
    return [shape[0], *shape[2:], shape[1]] if flag else shape


@generates(microsoft="QLinearAdd QLinearMul")
def qlinear_binary(c):
    shape = c.shape()
    a, b = c.random.sample([shape, c.broadcast_to(shape)], 2)
    return c.apply(*quantized(c, a), *quantized(c, b), *steps(c))


@generates(microsoft="QLinearLeakyRelu QLinearSigmoid")
def qlinear_activation(c):
    return c.apply(*quantized(c, c.shape()), *steps(c), alpha=c.maybe(0.3))


@generates(microsoft="QLinearSoftmax")
def qlinear_softmax(c):
    shape = c.shape(1, least=1)
    return c.apply(
        *quantized(c, shape),
        np.float32(1 / 128),  # ONNX Runtime's signed results wrap, beyond these.
        c.dtype.type(np.iinfo(c.dtype).min + c.between(0, 9)),
        axis=c.maybe(c.axis(len(shape))),
        opset=c.pick(12, 13),
    )


@generates(microsoft="QLinearWhere")
def qlinear_where(c):
    shape, c.dtype = c.shape(1, least=1), c.type_of("X")
    inputs = [c.tensor(c.broadcast_to(shape), bool)]
    for side in (shape, c.broadcast_to(shape)):
        x, *parameters = quantized(c, side)
        inputs += [x, *map(c.array, parameters)]  # ONNX Runtime may crash unless they are constant.
    return c.apply(*inputs, *map(c.array, steps(c)))


@generates(microsoft="QLinearConcat")
def qlinear_concat(c):
    shape, c.dtype = c.shape(1, least=1), np.dtype(byte_type(c))
    axis, pieces = c.axis(len(shape)), []
    for _ in range(c.between(1, 3)):
        shape[axis] = c.size(1)
        pieces += quantized(c, shape)
    return c.apply(*steps(c), *pieces, axis=axis)


@generates(microsoft="QLinearReduceMean")
def qlinear_reduce_mean(c):
    shape = c.shape(1, least=1)
    axes, keeps = c.axes(len(shape), least=1), c.between(0, 1)
    inputs = [*quantized(c, shape), *steps(c)]
    x, scale, zero, new_scale, new_zero = (c.array(each).astype(float) for each in inputs)
    mean = np.mean((x - zero) * scale, tuple(axes), keepdims=bool(keeps))
    limits = np.iinfo(c.dtype)
    c.peer = [np.clip(np.rint(mean / new_scale) + new_zero, limits.min, limits.max).astype(c.dtype)]
    return c.apply(*inputs, axes=axes, keepdims=keeps)


@generates(microsoft="NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool")
def qlinear_pool(c):
    kernel, is_max = c.several(c.between(1, 3), 1, 3), c.kind == "NhwcMaxPool"
    flag, counts_padding = is_max or c.between(0, 1), c.flag()
    image = [c.size(1, 2), c.size(1), *(c.size(5, 9) for _ in kernel)]
    inputs = [*quantized(c, channels_last(image, flag)), *steps(c)]
    return c.apply(
        *inputs[: 1 if is_max else 5],
        kernel_shape=kernel,
        channels_last=flag,
        count_include_pad=counts_padding,
        ceil_mode=None if counts_padding else c.flag(),  # ONNX Runtime counts what that adds.
        **window(c, kernel),
    )


@generates(microsoft="QLinearConv")
def qlinear_conv(c):
    image, kernel, attributes = convolution(c)
    flag, each = c.flag(), c.pick([], kernel[:1])
    return c.apply(
        small_bytes(c, channels_last(image, flag), c.dtype),
        scales(c, []),
        small_bytes(c, [], c.dtype),
        small_bytes(c, kernel, np.int8),
        scales(c, each),
        np.zeros(each, np.int8),
        np.float32(c.pick(16, 128)),
        c.tensor([]),
        c.maybe(c.plain(kernel[:1], np.int32)),
        channels_last=flag,
        **attributes,
    )


@generates(microsoft="QGemm")
def quantized_gemm(c):
    (rows, depth, columns), flips = c.shape(3, 3, least=1), [c.flag(), c.flag()]
    dtype, each = np.int8 if c.dtype == np.int8 else byte_type(c), c.pick([], [columns])
    return c.apply(
        small_bytes(c, flipped([rows, depth], flips[0]), c.dtype),
        scales(c, []),
        small_bytes(c, [], c.dtype),
        small_bytes(c, flipped([depth, columns], flips[1]), dtype),
        scales(c, each),
        small_bytes(c, each, dtype),
        c.maybe(c.plain(c.broadcast_to([rows, columns]), np.int32)),
        *c.pick([], [np.float32(c.pick(1, 64)), c.tensor([])]),
        transA=flips[0],
        transB=flips[1],
        alpha=c.maybe(0.5),
    )


@generates(microsoft="QAttention")
def quantized_attention(c):
    batch, length, features = c.between(1, 3), c.size(1), c.between(1, 9)
    heads, width, past = c.between(1, 3), c.between(1, 9), c.maybe(c.size())
    total, columns, dtype = length + (past or 0), 3 * heads * width, byte_type(c)
    each = c.pick([], [columns])
    return c.apply(
        small_bytes(c, [batch, length, features], np.uint8),
        small_bytes(c, [features, columns], dtype),
        c.plain([columns], np.float32),
        np.float32(2**-10),
        c.given(np.float32(c.numbers.uniform(0.1, 0.3, each))),
        padding_mask(c, batch, length, total),
        small_bytes(c, [], np.uint8),
        small_bytes(c, each, dtype),
        None if past is None else c.plain([2, batch, heads, past, width], np.float32),
        outputs=1 if past is None else 2,
        **masking(c, batch, heads, length, total, may_bias=False),
    )


@generates(microsoft="QEmbedLayerNormalization")
def quantized_embed_layer_norm(c):
    tokens, width, c.dtype = c.shape(2, 2, least=1), c.between(3, 19), np.dtype(byte_type(c))
    has_kinds = c.chance()
    shapes = [[9, width], [tokens[1] + 2, width], [2, width], [width], [width]]
    triples = [quantized(c, shape) for shape in shapes]
    triples[2] = triples[2] if has_kinds else [None] * 3
    tables, each_scale, zeros = zip(*triples, strict=True)
    c.tolerance = 1e-3
    return c.apply(
        c.indices(tokens, 9, np.int32, least=0),
        c.indices(tokens, 2, np.int32, least=0) if has_kinds else None,
        *tables,
        c.maybe(c.integers(tokens, 0, 2, np.int32)),
        *each_scale,
        *zeros,
        epsilon=c.maybe(0.5),
        outputs=2,
    )


@generates(microsoft="DynamicQuantizeLSTM")
def quantized_lstm(c):
    c.tolerance = 2e-2  # A state may round to the next byte.
    direction = c.pick(None, "reverse", "bidirectional")
    ways, width, dtype = 1 + (direction == "bidirectional"), c.between(1, 9), byte_type(c)
    time, batch, features = c.size(1, 5), c.size(1), c.size(1)
    each = c.pick([ways], [ways, 4 * width])

    def weight_steps():
        zero = 0 if dtype == np.int8 else 32
        return np.float32(c.numbers.uniform(0.003, 0.01, each)), np.full(each, zero, dtype)

    return c.apply(
        c.plain([time, batch, features]),
        small_bytes(c, [ways, features, 4 * width], dtype),
        small_bytes(c, [ways, width, 4 * width], dtype),
        c.maybe(c.plain([ways, 8 * width])),
        c.maybe(c.indices([batch], time + 1, np.int32, least=1)),
        *(c.maybe(c.plain([ways, batch, width])) for _ in range(2)),
        c.maybe(c.plain([ways, 3 * width])),
        *weight_steps(),
        *weight_steps(),
        hidden_size=width,
        direction=direction,
        clip=c.maybe(0.7),
        input_forget=c.flag(),
        outputs=3,
    )


def random_bytes(c, shape):
    return c.integers(shape, 0, 256, np.uint8)


@generates(microsoft="MatMulNBits")
def matmul_n_bits(c):
    c.tolerance = 1e-3
    bits, block = c.pick(2, 4, 4, 8), c.pick(16, 32, 64)
    depth, columns = c.between(1, 100), c.between(1, 20)
    blocks = -(-depth // block)
    packed = random_bytes(c, [columns, -(-blocks * bits // 8)])
    # With g_idx, ONNX Runtime overlooks packed zero points.
    groups = c.maybe(c.indices([depth], blocks, np.int32, 0)) if bits == 4 else None
    zeros = [packed] * (groups is None) + [c.plain([columns, blocks])] * (bits < 8)
    return c.apply(
        c.plain([*c.shape(1, 2), depth]),
        random_bytes(c, [columns, blocks, block * bits // 8]),
        c.plain(c.pick([columns, blocks], [columns * blocks]), scale=0.1),
        zero_points=c.pick(None, *zeros),
        g_idx=groups,
        bias=c.maybe(c.plain([columns])),
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
    )


@generates(microsoft="MatMulBnb4")
def matmul_bnb4(c):
    depth, columns, block = c.between(1, 70), c.between(1, 20), c.pick(16, 32, 64)
    flag, count, c.dtype = c.flag(), depth * columns, np.dtype(np.float32)
    x = c.plain([*c.shape(1, 2, least=1), columns if flag == 0 else depth])
    weight = random_bytes(c, [-(-count // 2)]), c.plain([-(-count // block)])
    attributes = {"K": depth, "N": columns, "block_size": block, "quant_type": c.between(0, 1)}
    if flag == 0:  # ONNX Runtime transposes it all the same.
        identity = np.eye(depth, dtype=np.float32)
        c.peer = [
            c.array(x) @ c.evaluate(c.kind, identity, *weight, domain=c.domain, **attributes).T
        ]
    return c.apply(x, *weight, transB=flag, **attributes)


@generates(microsoft="GatherBlockQuantized")
def gather_block_quantized(c):
    dtype = c.pick(np.uint8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn)
    is_packed, is_real = dtype == np.uint8, dtype == ml_dtypes.float8_e4m3fn
    shape = c.several(c.between(2, 3), 1, 5)
    along, blocked = (0, -1) if is_packed else (c.axis(len(shape)), c.axis(len(shape)))
    bits, block = c.pick(2, 4, 8) if is_packed else 4, c.pick(16, 32, *[0] * is_real)
    per_element = 8 // bits if is_packed else 1
    shape[blocked] = c.between(1, 40)
    blocks = [c.pick(size, 1) if is_real else size for size in shape]
    blocks[blocked] = -(-shape[blocked] * per_element // block) if block else 1
    stored = [*blocks[:-1], -(-blocks[-1] // per_element)]

    def table(sizes):
        return c.numbers.integers(0, 16 if is_real else 256, sizes).astype(dtype)

    return c.apply(
        table(shape),
        c.indices(c.shape(0, 2), shape[along], c.pick(np.int32, np.int64)),
        c.plain(blocks, c.type_of("scales")),
        None if is_real else c.maybe(table(stored)),
        bits=bits,
        block_size=block,
        gather_axis=along,
        quantize_axis=blocked,
    )


@generates(microsoft="MoE QMoE")
def experts(c):
    c.tolerance, c.dtype = 2e-3, np.dtype(np.float32)
    count, hidden, inner = c.between(1, 5), c.pick(32, 64), c.pick(32, 64)
    tokens = c.pick([c.size(1, 99)], [c.size(1), c.size(1)])
    activation, bits = c.pick("relu", "gelu", "silu", "identity", "swiglu"), c.pick(2, 4, 8)
    block = c.maybe(16, 32) if bits == 4 else None  # ONNX Runtime would round the rows to bytes.
    is_gated, has_zeros = activation == "swiglu", c.chance()
    layers, zeros = [], []
    for outputs, depth in [(inner * (1 + is_gated), hidden), (hidden, inner)]:
        each = [count, outputs, *([depth // block] if block else [])]
        if c.kind == "MoE":
            layers.append(c.plain([count, outputs, depth], scale=0.2))
        else:
            layers.append(random_bytes(c, [count, outputs, depth * bits // 8]))
            layers.append(c.plain(each, scale=0.4 / 2**bits))
        layers.append(c.maybe(c.plain([count, outputs])))
        zeros.append(random_bytes(c, [*each[:-1], -(-each[-1] * bits // 8)]) if has_zeros else None)
    scores = [tokens[0] if len(tokens) == 1 else tokens[0] * tokens[1], count]
    return c.apply(
        c.plain([*tokens, hidden]),
        c.pick(c.plain(scores), np.float32(c.numbers.integers(0, 3, scores))),
        *layers,
        fc1_zero_points=zeros[0],
        fc2_zero_points=zeros[1],
        router_weights=c.maybe(np.float32(c.numbers.uniform(0.1, 1, scores))),
        k=c.between(1, count),
        activation_type=activation,
        swiglu_fusion=int(is_gated),
        swiglu_limit=c.maybe(0.7),
        activation_alpha=c.maybe(1.7),
        activation_beta=c.maybe(1.0),
        normalize_routing_weights=c.flag(),
        expert_weight_bits=bits,
        block_size=block,
    )
