"""Ops on regions of images, and on the patches of a sliding window."""

import math

import numpy as np

from .case import generates


def boxes(c, count):
    """Some are turned over, tiny or outside the image. Eighths keep samples off its far edges."""
    corners = c.numbers.integers(-24, 120, (count, 2)) / 8 + 0.01
    return np.hstack([corners, corners + c.numbers.integers(-8, 160, (count, 2)) / 8.1])


@generates("RoiAlign")
def roi_align(c):
    batch, count = c.size(1, 3), c.size()
    c.tolerance = 1e-3
    return c.apply(
        c.plain([batch, c.size(1), c.size(1), c.size(1)]),
        c.given(boxes(c, count).astype(c.dtype), [count, 4]),
        c.indices([count], batch, least=0),
        coordinate_transformation_mode=c.maybe("half_pixel", "output_half_pixel"),
        mode=c.maybe("avg", "max", "AVG"),
        output_height=c.maybe(2, 3),
        output_width=c.maybe(2, 7),
        sampling_ratio=c.pick(None, 0, 1, 2, 3),
        spatial_scale=c.maybe(0.25, 0.5),
    )


@generates("MaxRoiPool")
def max_roi_pool(c):
    batch, count = c.size(1, 3), c.size()
    images = c.numbers.integers(0, batch + c.spoiled(0, 9), (count, 1))
    return c.apply(
        c.plain([batch, c.size(1), c.size(1), c.size(1)]),
        c.given(np.hstack([images, boxes(c, count)]).astype(c.dtype), [count, 5]),
        pooled_shape=c.several(2, 1, 4),
        spatial_scale=c.maybe(0.25, 0.5),
    )


@generates(microsoft="CropAndResize")
def crop_and_resize(c):
    """Some regions are turned over, reach outside the image, or end just at its edge."""
    batch, count, c.dtype = c.size(1, 3), c.size(), np.dtype(np.float32)
    corners = c.numbers.uniform(-0.2, 1.2, (count, 4))
    if c.chance():
        corners = corners.clip([0, 0, 0.1, 0.1], [0.8, 0.8, 1, 1])
    return c.apply(
        c.plain([batch, c.size(1), c.size(1), c.size(1)]),
        c.given(np.float32(corners), [count, 4]),
        c.indices([count], batch, np.int32, least=0),
        c.sizes([c.between(1, 7), c.spoiled(c.between(1, 7), 0)], np.int32),
        mode=c.maybe("bilinear", "nearest"),
        extrapolation_value=c.maybe(-3.5),
    )


def laid_out(c, kernel):
    """The sides of an image, the places of a window in it, and the window's attributes."""
    rank = len(kernel)
    strides, dilations = c.several(rank, 1, 3), c.several(rank, 1, c.pick(1, 2))
    pads = c.several(2 * rank, 0, c.pick(0, 2))
    spans = [(size - 1) * apart + 1 for size, apart in zip(kernel, dilations, strict=True)]
    sides = [c.size(span, span + 6) for span in spans]
    places = [
        c.symbolic((sides[a] + pads[a] + pads[rank + a] - spans[a]) // strides[a] + 1)
        for a in range(rank)
    ]
    return sides, places, {"strides": strides, "dilations": dilations, "pads": pads}


@generates("Col2Im")
def columns_to_image(c):
    c.dtype = np.float32  # It has no other kernel.
    block = c.several(c.between(1, 3), 1, 4)
    sides, places, attributes = laid_out(c, block)
    if len(block) != 2 and max(attributes["dilations"]) > 1:
        c.peer = "reference"  # ONNX Runtime dilates rightly only in two dimensions.
    rows, columns = c.between(1, 3) * math.prod(block), math.prod(places)
    x = c.plain([c.size(1, 2), rows, c.symbolic(columns)])
    return c.apply(x, c.sizes(sides), c.sizes(block), **attributes)


@generates("DeformConv")
def deformed_conv(c):
    kernel, group, bands, batch = c.several(2, 1, 3), c.between(1, 3), c.between(1, 2), c.size(0, 2)
    sides, places, attributes = laid_out(c, kernel)
    inputs, outputs, taps = bands * c.pick(1, 3, 9), group * c.pick(1, 5), bands * math.prod(kernel)
    return c.apply(
        c.plain([batch, inputs * group, *sides]),
        c.plain([outputs, inputs, *kernel]),
        c.plain([batch, 2 * taps, *places], scale=2),
        B=c.maybe(c.plain([outputs])),
        mask=c.maybe(c.plain([batch, taps, *places])),
        group=group,
        offset_group=bands,
        kernel_shape=c.maybe(kernel),
        **attributes,
    )


@generates("MaxUnpool")
def max_unpool(c):
    c.tolerance = 0
    kernel = c.several(c.between(1, 3), 1, 3)
    sides, _, attributes = laid_out(c, kernel)
    attributes = {"kernel_shape": kernel, "strides": attributes["strides"]}
    attributes["pads"] = c.maybe([c.between(0, size - 1) for size in kernel * 2])
    shape = [c.size(1, 2), c.size(1, 3), *sides]
    pooled, indices = c.op("MaxPool", c.plain(shape), outputs=2, **attributes)
    return c.apply(pooled, indices, output_shape=c.maybe(c.sizes(shape)), **attributes)


@generates("AffineGrid")
def affine_grid(c):
    c.dtype = np.dtype(c.pick("f4", "f8"))
    aligns = c.flag()  # ONNX then divides by zero along an axis of one point.
    batch, sides = c.size(1, 3), c.shape(2, 3, least=2 if aligns else 1)
    return c.apply(
        c.plain([batch, len(sides), len(sides) + 1]),
        c.sizes([batch, 3, *sides]),
        align_corners=aligns,
    )


@generates("Crop")
def crop(c):
    shape = c.shape(4, 4, least=2)
    return c.apply(c.tensor(shape), border=c.several(4, 0, 2), scale=c.maybe(c.several(2, 1, 2)))


@generates("ImageScaler")
def image_scaler(c):
    shape = c.shape(4, 4, least=1)
    bias = [c.pick(-1.5, 0.25) for _ in range(shape[1] + c.spoiled(0, 1))]
    return c.apply(c.tensor(shape), bias=bias, scale=c.pick(0.5, -2.0))
