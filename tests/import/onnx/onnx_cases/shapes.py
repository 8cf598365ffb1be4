"""Ops that make tensors from sizes, or move elements to places that sizes give."""

import itertools

import numpy as np
from onnx import helper, numpy_helper

from .case import generates


@generates("Constant")
def constant(c):
    values = {
        "value": numpy_helper.from_array(c.values(c.shape(), c.type_of("output"))),
        "value_float": 1.5,
        "value_floats": [0.1, -np.inf],
        "value_int": -(2**63),
        "value_ints": c.several(3, -5, 5),
    }
    name = c.pick(*(name for name in values if name in c.schema.attributes))
    return c.apply(**{name: values[name]})


@generates("ConstantOfShape")
def constant_of_shape(c):
    value = numpy_helper.from_array(c.values([1], c.type_of("output")))
    return c.apply(c.sizes(c.spoiled(c.shape(), [2, -1])), value=c.maybe(value))


@generates("Shape Size")
def measure(c):
    return c.apply(c.tensor(c.shape()), start=c.maybe(*range(-5, 6)), end=c.maybe(*range(-5, 6)))


@generates("EyeLike")
def eye(c):
    dtype = helper.np_dtype_to_tensor_dtype(c.type_of("output"))
    return c.apply(c.tensor(c.shape(2, 2)), k=c.maybe(*range(-4, 5)), dtype=c.maybe(dtype))


@generates("Range")
def range_(c):
    if c.dtype.kind == "f":
        numbers = [c.between(-30, 30) / c.pick(1, 10), c.between(-30, 30) / c.pick(1, 10)]
        numbers[1] = c.spoiled(numbers[1], np.nan, np.inf)
        numbers.append(c.spoiled(c.pick(0.1, 0.3, 1, 2.5) * c.pick(1, -1), 0, np.inf))
        return c.apply(*(c.given(np.array(n, c.dtype)) for n in numbers))
    limits = np.iinfo(c.dtype)
    if c.has_edges:
        numbers = [c.pick(limits.min, limits.max, 0, -3) for _ in range(2)]
        numbers.append(c.pick(limits.min, limits.max, limits.max // 3, limits.min // 4))
        if c.dtype == np.int64:  # ONNX Runtime counts in doubles.
            numbers = [n // 2**12 * 2**12 for n in numbers]
    else:
        numbers = [*c.several(2, -20, 20), c.spoiled(c.pick(1, 1, 2, 7, -1, -3), 0)]
    return c.apply(*(c.sizes(n, c.dtype) for n in numbers))


@generates("Reshape")
def reshape(c):
    c.tolerance = 0
    shape = c.shape()
    wanted = c.pick(c.factors(shape), c.random.sample(shape, len(shape)))
    wanted = [0 if shape[i : i + 1] == [n] and c.chance() else n for i, n in enumerate(wanted)]
    if wanted and c.chance():
        wanted[c.axis(len(wanted))] = -1
    wanted = c.spoiled(wanted, [*wanted, -1], [*wanted, 2], [*wanted, 0], [-2, *wanted])
    x, allowzero = c.tensor(shape), None if {0, -1} <= set(wanted) else c.maybe(0, 1)
    c.has_symbols &= 0 in shape or 0 not in wanted  # Else a named size may be inferred not to be 0.
    return c.apply(x, shape=c.sizes(wanted) if c.opset >= 5 else wanted, allowzero=allowzero)


@generates("Flatten")
def flatten(c):
    shape = c.shape()
    return c.apply(
        c.tensor(shape), axis=c.maybe(*range(-len(shape) * (c.opset >= 11), len(shape) + 1))
    )


@generates("Squeeze")
def squeeze(c):
    shape = [c.pick(1, size) for size in c.shape()]
    ones = [a for a in c.axes(len(shape)) if shape[a] == 1 or c.spoiled(False, True)]
    return c.apply(c.tensor(shape), axes=c.pick(None, ones, ones, c.spoiled(ones, ones * 2)))


@generates("Unsqueeze")
def unsqueeze(c):
    rank = c.between(1, 5)
    axes = c.axes(rank, least=1)
    return c.apply(c.tensor(c.shape(*[rank - len(axes)] * 2)), axes=c.spoiled(axes, axes * 2))


@generates("Transpose")
def transpose(c):
    shape = c.shape()
    return c.apply(c.tensor(shape), perm=c.maybe(c.random.sample(range(len(shape)), len(shape))))


@generates("Expand")
def expand(c):
    shape = c.shape()
    own, wanted = c.broadcast_to(shape), c.spoiled(c.broadcast_to(shape), [0], [2], [6])
    c.has_symbols = False  # A named size of 1 does not broadcast.
    return c.apply(c.tensor([1 if size == 1 else size for size in own]), c.sizes(wanted))


@generates("Tile")
def tile(c):
    shape = c.shape(0, 3)
    return c.apply(c.tensor(shape), c.sizes(c.several(len(shape), c.spoiled(0, -1), 3)))


@generates("DepthToSpace SpaceToDepth")
def blocks(c):
    side = c.between(1, 3)
    times = [1, side * side, 1, 1] if c.kind == "DepthToSpace" else [1, 1, side, side]
    shape = [c.symbolic(c.size(most=5) * n + c.spoiled(0, 0, 1)) for n in times]
    return c.apply(c.tensor(shape), blocksize=side, mode=c.maybe("DCR", "CRD"))


@generates("Concat")
def concat(c):
    c.tolerance = 0
    shape = c.shape(1)
    axis, pieces = c.axis(len(shape)), []
    for _ in range(c.between(1, 4)):
        shape[axis] = c.size()
        pieces.append(c.tensor(shape))
    return c.apply(*pieces, axis=axis)


@generates("Split")
def split(c):
    shape, count = c.shape(1), c.between(1, 4)
    axis = c.axis(len(shape))
    if c.chance():
        return c.apply(c.tensor(shape), axis=axis, num_outputs=count, outputs=count)
    cuts = sorted(c.several(count - 1, 0, shape[axis]))
    parts = [b - a for a, b in itertools.pairwise([0, *cuts, shape[axis] + c.spoiled(0, 1)])]
    parts = c.sizes(parts) if c.takes_input("split") else parts
    return c.apply(c.tensor(shape), axis=axis, split=parts, outputs=count)


@generates("DynamicSlice Slice")
def slice_(c):
    shape, dtype = c.shape(1), c.type_of("starts") if c.takes_input("starts") else np.int64
    axes = c.axes(len(shape), least=1)
    far = [np.iinfo(dtype).min, np.iinfo(dtype).max] * c.has_edges
    starts, ends = ([c.pick(*c.several(4, -8, 8), *far) for _ in axes] for _ in range(2))
    steps = [c.spoiled(c.pick(1, 1, 2, 3, -1, -2, *far), 0) for _ in axes]
    # Going backward, ONNX Runtime takes the largest end for the least.
    ends = [min(end, 99) if step < 0 else end for end, step in zip(ends, steps, strict=True)]
    if not c.takes_input("starts"):
        return c.apply(c.tensor(shape), starts=starts, ends=ends, axes=c.maybe(axes))
    return c.apply(
        c.tensor(shape),
        c.sizes(starts, dtype),
        c.sizes(ends, dtype),
        axes=c.pick(None, *[np.array(axes, dtype)] * 3),
        steps=c.maybe(np.array(steps, dtype)),
    )


@generates("Pad")
def pad(c):
    mode = c.pick(None, "constant", "edge", "reflect", *["wrap"] * (c.opset >= 19))
    shape = c.shape(1, least=0 if mode in (None, "constant") else 1)
    axes = c.maybe(c.axes(len(shape), least=1)) if c.takes_input("axes") else None
    pads = c.several(2 * len(axes or shape), c.pick(0, 0, -2), c.pick(1, 2, 5))
    return c.apply(
        c.tensor(shape),
        pads=c.sizes(pads) if c.takes_input("pads") else pads,
        value=c.maybe(1.5),
        constant_value=c.maybe(c.tensor([])),
        axes=axes,
        mode=mode,
    )


@generates("CenterCropPad")
def center_crop_pad(c):
    shape = c.shape(1, least=1)
    axes = c.maybe(c.axes(len(shape), least=1))
    return c.apply(c.tensor(shape), c.sizes(c.several(len(axes or shape), 1, 8)), axes=axes)


@generates("Trilu")
def trilu(c):
    k = c.pick(c.between(-5, 5), *[-(2**62), 2**62] * c.has_edges)
    return c.apply(c.tensor(c.shape(2)), k=c.maybe(c.sizes(k)), upper=c.flag())


@generates("BlackmanWindow HammingWindow HannWindow")
def window(c):
    return c.apply(c.sizes(c.size(1), c.dtype), periodic=c.flag(), output_datatype=c.maybe(1, 11))


@generates("DFT")
def dft(c):
    c.tolerance = 1e-3
    shape, parts = c.shape(2, 3, least=1), c.between(1, 2)
    axis, inverse = c.maybe(*range(len(shape)), -2), c.flag()
    length = c.maybe(c.sizes(c.size()))
    onesided = c.flag() if parts == (2 if inverse else 1) else c.spoiled(0, 1)
    if inverse and onesided and parts == 2 and length is not None:
        c.peer = (
            "reference"  # ONNX Runtime does not mirror the last bin of a spectrum that it pads.
        )
    return c.apply(
        c.plain([*shape, parts]),
        dft_length=length,
        axis=np.array(axis) if axis is not None and c.takes_input("axis") else axis,
        inverse=inverse,
        onesided=onesided,
    )


@generates("MelWeightMatrix")
def mel_weight_matrix(c):
    edges = [c.pick(0, 20, 125), c.spoiled(c.pick(3800, 7600, 8000), 9000)]
    return c.apply(
        *(c.sizes(n, c.dtype) for n in (c.pick(1, 8, 80), c.pick(16, 400, 511), 16000)),
        *(c.given(np.float32(edge)) for edge in edges),
        output_datatype=c.maybe(1, 11),
    )


@generates("STFT")
def stft(c):
    c.tolerance = 1e-3
    length, parts = c.size(1), c.between(1, 2)
    window = c.maybe(c.plain([length]))
    return c.apply(
        c.plain([c.size(1), c.symbolic(length + c.between(0, 12)), parts]),
        c.sizes(c.between(1, 5)),
        window=window,
        frame_length=c.sizes(c.spoiled(length, length + 1))
        if window is None or c.chance()
        else None,
        onesided=c.flag() if parts == 1 else 0,
    )
