"""Unusual ways to write a node, which ONNX Runtime takes, and corners of the rarer ops."""

import numpy as np
import pytest

import tenon
from onnx_graphs import Graph, check, ints, noise, parse

IMAGE = noise(2, 3, 4, 5)
SPELLINGS = {
    "an axis named twice": ("ReduceSum", [IMAGE, ints(1, 1, -3)], {}),
    "pads beside VALID": (
        "MaxPool",
        [IMAGE],
        {"kernel_shape": [2, 2], "auto_pad": "VALID", "pads": [1] * 4},
    ),
    "a window that overhangs": (
        "AveragePool",
        [IMAGE],
        {"kernel_shape": [7, 5], "strides": [7, 7]},
    ),
    "a window with no place": ("MaxPool", [IMAGE], {"kernel_shape": [5, 2]}),
    "an empty reduction": ("ScatterElements", [noise(3), ints(1), noise(1)], {"reduction": ""}),
    "an empty rounding": (
        "Resize",
        [IMAGE, None, np.float32([1, 1, 0.6, 1.7])],
        {"nearest_mode": ""},
    ),
    "a mask of two axes": ("Compress", [IMAGE, np.array([[False, True]])], {}),
    "a batch without channels": ("BatchNormalization", [noise(3), *[np.float32([2])] * 4], {}),
    "a slope that is the larger": ("PRelu", [noise(3), noise(2, 3)], {}),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_means_what_it_does_in_onnx_runtime(name):
    op, (first, *others), attributes = SPELLINGS[name]
    g = Graph()
    g.check(g.op(op, g.input("x", first), *others, **attributes))


def test_open_sizes_may_turn_out_to_be_a_scalars_or_a_complex_numbers():
    model = parse("g (float[a] x, float[1,8,p] z) => (r, y) { r = Range(x, x, x)  y = DFT(z) }")
    check(model, [{"x": noise(1), "z": noise(1, 8, 1)}], tolerance=1e-4)


@pytest.mark.parametrize(
    "scales",
    [
        "Div(to, from)",
        "Concat<axis = 0>(ones, ratios)",
    ],
)
def test_computed_scales_leave_the_batch_and_the_channels_as_they_are(scales):
    model = parse(
        f"""g (float[n,2,h,w] x, float[n,2,a,b] like) => (y)
          <float[2] ones = {{1, 1}}, int64[2] last = {{2, 3}}> {{
          small = Shape(x)  large = Shape(like)
          from = Cast<to = 1>(small)  to = Cast<to = 1>(large)
          all = Div(to, from)  ratios = Gather(all, last)
          scales = {scales}
          y = Resize<mode = "linear">(x, , scales) }}"""
    )
    sizes = [(4, 6, 8, 12), (41, 47, 55, 3), (11, 7, 13, 29)]
    feeds = [{"x": noise(3, 2, h, w), "like": noise(3, 2, a, b)} for h, w, a, b in sizes]
    assert "case" not in check(model, feeds)


def test_scales_that_are_data_are_checked():
    module = tenon.compile(parse("g (float[2,3] x, float[2] s) => (y) { y = Resize(x, , s) }"))
    for scale in (0, -1, np.nan, np.inf):
        with pytest.raises(tenon.Error, match="has a scale that is not between"):
            module.main(noise(2, 3), np.float32([1, scale]))


@pytest.mark.parametrize(
    ("code", "low", "high"), [(21, 0, 15), (22, -8, 7), (25, 0, 3), (26, -2, 1)]
)
def test_a_cast_to_a_narrow_integer_rounds_halves_away(code, low, high):
    model = parse(f"g (float[n] x) => (y) {{ a = Cast<to = {code}>(x)  y = Cast<to = 6>(a) }}", 25)
    check(model, [{"x": np.arange(low - 0.25, high + 0.5, 0.25, dtype=np.float32)}])


def test_unique_orders_rows_that_differ_late():
    g = Graph()
    rows = np.eye(70, dtype=np.int64)[np.random.default_rng(0).integers(0, 70, 99)]
    g.check(*g.op("Unique", g.input("x", rows, ["n", "m"]), axis=0, outputs=4))


def test_a_region_of_absurd_size_ends_the_call():
    module = tenon.compile(
        parse("g (float[1,1,4,4] x, float[1,4] r, int64[1] i) => (y) { y = RoiAlign(x, r, i) }")
    )
    for far in (1e9, np.inf):
        with pytest.raises(tenon.Error, match="has a region so large"):
            module.main(noise(1, 1, 4, 4), np.float32([[0, 0, far, far]]), ints(0))


def test_an_f16_weight_whose_view_looks_like_an_image_compiles():
    g = Graph()
    weight = g.op("Cast", noise(2, 9, 8, 7).astype(np.float16), to=1)
    g.check(
        g.op("Add", g.op("Transpose", weight, perm=[0, 3, 1, 2]), g.input("x", noise(2, 7, 9, 8)))
    )
