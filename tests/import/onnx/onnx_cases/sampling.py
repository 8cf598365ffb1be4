"""Ops that read a tensor between its elements."""

import numpy as np

from .case import generates

TRANSFORMS = "half_pixel pytorch_half_pixel align_corners asymmetric tf_crop_and_resize".split()
SCALES = [0.3, 0.5, 0.6, 0.75, 1, 1.2, 1.5, 1.7, 2, 3]


def image(c, mode):
    """And its shape."""
    c.dtype = np.dtype(c.pick("f4", "f4", "f2", "u1", "i1", "i4") if mode != "cubic" else "f4")
    c.has_edges &= mode == "nearest"  # Taps of weight 0 would decide where a NaN shows.
    shape = [c.size(1, 2), c.size(1, 3), c.size(2), c.size(2)]
    x = c.tensor(shape) if c.dtype.kind == "f" else c.integers(shape, 0, 128, c.dtype)
    return x, shape


@generates("Upsample")
def upsample(c):
    mode = c.pick("nearest", "linear")
    scales = np.float32([1, 1, c.pick(1, 1.2, 2), c.pick(1.5, 1.7, 2, 3)])
    return c.apply(
        image(c, mode)[0],
        mode=mode,
        scales=c.given(scales) if c.takes_input("scales") else scales.tolist(),
    )


def rounds_to_another_pixel(before, after):
    """Whether f32 may miss a coordinate that is whole or halfway, as ONNX Runtime then does."""
    scale, halves = np.float32(after / before), np.arange(2 * after)
    ties = halves[halves * before % after == 0]
    return np.any(np.float32(ties / 2) / scale != ties * before / after / 2)


@generates("Resize")
def resize(c):
    if c.opset < 11:
        return upsample(c)
    mode = c.pick("nearest", "nearest", "linear", "linear", "cubic")
    x, shape = image(c, mode)
    axes = c.maybe([2, 3], [3, 2], [3]) if c.opset >= 18 else None
    named, others = axes or range(4), {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}
    transform = c.pick(*TRANSFORMS, *others.get(c.opset, []))
    crops = transform == "tf_crop_and_resize"
    bounds = [(c.pick(-0.25, 0, 0.25), c.pick(0.5, 1, 1.25)) if a > 1 else (0, 1) for a in named]
    scales = [c.pick(*SCALES) if a > 1 else 1 for a in named]
    sizes = c.maybe([c.size(1, 30) if a > 1 else shape[a] for a in named])
    policy = c.maybe("not_larger", "not_smaller") if sizes and axes else None
    antialias = c.flag() if mode != "nearest" and c.opset >= 18 else None

    # Where ONNX Runtime departs from the specification. Tests of their own cover the first two.
    lengths = [(shape[a], sizes[i] if sizes else shape[a] * scales[i]) for i, a in enumerate(named)]
    if mode == "nearest" and sizes and any(rounds_to_another_pixel(*pair) for pair in lengths):
        c.peer = None
    if transform == "align_corners" and (policy or any(after % 1 for _, after in lengths)):
        c.peer = None  # It takes the length to be whole.
    if any(before == int(after) and (crops or after % 1) for before, after in lengths[-2:]):
        c.peer = None  # It copies an axis that keeps its size.
    if c.dtype.kind != "f" and antialias:
        c.tolerance = 1  # Its weights are rounded to 22 bits.

    nothing = np.zeros(0, np.float32) if c.opset < 13 or c.chance(0.2) else None
    return c.apply(
        x,
        roi=c.given(np.float32(bounds).T.ravel()) if crops else nothing,
        scales=nothing if sizes else c.given(np.float32(scales)),
        sizes=sizes and c.sizes(sizes),
        mode=mode,
        axes=axes,
        antialias=antialias,
        coordinate_transformation_mode=transform,
        cubic_coeff_a=c.maybe(-0.5),
        exclude_outside=c.flag() if mode == "cubic" or antialias else None,
        extrapolation_value=c.maybe(7.0),
        keep_aspect_ratio_policy=policy,
        nearest_mode=c.maybe("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    )


@generates("GridSample")
def grid_sample(c):
    c.dtype = np.dtype(c.pick("f2", "f4", "f4", "f8"))
    rank = c.pick(2, 2, 3) if c.opset >= 20 else 2
    modes = ["nearest", "linear", "cubic"] if c.opset >= 20 else ["nearest", "bilinear", "bicubic"]
    batch = c.size(most=2)
    points = [batch, *c.shape(rank, rank), rank]
    grid = c.values(points, edges=[np.nan, np.inf, -np.inf, 1e3, -1, 0, 1, 0.5, 2, -3], scale=1)
    return c.apply(
        c.tensor([batch, c.size(most=3), *c.shape(rank, rank, least=1)]),
        c.given(grid, points),
        mode=c.pick(None, *modes[: 5 - rank]),
        padding_mode=c.pick(None, "zeros", "border", "reflection"),
        align_corners=c.flag(),
    )
