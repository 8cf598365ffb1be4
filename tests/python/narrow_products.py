"""Models whose products have narrow operands, each with what NumPy makes of it."""

import numpy as np

from onnx_graphs import MICROSOFT, Graph, noise


def extreme_bytes(dtype, *shape):
    """Mostly at the ends of their range. The first row and column are all at its far end."""
    limits = np.iinfo(dtype)
    values = [limits.min, limits.max, *range(limits.min, limits.max, 51)]
    x = np.random.default_rng(shape).choice(np.array(values, dtype), shape)
    x[0], x[:, 0] = limits.min or limits.max, limits.min or limits.max
    return x


def convolve(x, kernel, stride=1, pad=0):
    x = np.pad(np.float64(x), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[2:], (2, 3))
    sums = np.tensordot(
        windows[:, :, ::stride, ::stride], np.float64(kernel), [(1, 4, 5), (1, 2, 3)]
    )
    return np.int32(sums.transpose(0, 3, 1, 2))


def byte_convolution(x, kernel, stride=1, pad=0, shape=None):
    g = Graph()
    image = g.input("x", x, shape)
    return g.model(g.op("ConvInteger", image, kernel, strides=[stride] * 2, pads=[pad] * 4))


def pack_fields(codes, bits):
    """Along the last axis, from each byte's lowest bits up."""
    codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % (8 // bits))])
    fields = codes.reshape(len(codes), -1, 8 // bits) << np.arange(0, 8, bits)
    return fields.sum(-1).astype(np.uint8)


def coded_product(depth, columns, bits, block, level, zeros=None, rows="rows"):
    """A MatMulNBits, and the matrix that it stands for. `zeros` is "packed", "real" or None."""
    random = np.random.default_rng([depth, columns, bits])
    blocks = -(-depth // block)
    codes = random.integers(0, 2**bits, (columns, blocks * block))
    codes[0], codes[1] = 2**bits - 1, 0
    scales = noise(columns, blocks) / 2**bits
    points = (
        random.integers(0, 2**bits, scales.shape) if zeros else np.full(scales.shape, 2**bits // 2)
    )
    points = np.float32(points + 0.25) if zeros == "real" else points
    g = Graph()
    y = g.op(
        "MatMulNBits",
        g.input("x", noise(1, depth), [rows, depth]),
        pack_fields(codes, bits).reshape(columns, blocks, -1),
        scales,
        pack_fields(points, bits) if zeros == "packed" else points if zeros else None,
        domain=MICROSOFT,
        **{"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level},
    )
    matrix = (codes - np.repeat(points, block, 1)) * np.repeat(np.float64(scales), block, 1)
    return g.model(y), matrix[:, :depth].T
