"""Corners of ops that random cases seldom reach, or in which ONNX Runtime is no judge."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import tenon
from onnx_graphs import MICROSOFT, Graph, ints, noise, onnx_runtime

HALF = Fraction(1, 2)
COORDINATES = {
    "half_pixel": lambda i, a, b: (i + HALF) * a / b - HALF,
    "half_pixel_symmetric": lambda i, a, b: (i + HALF) * a / b - HALF,
    "pytorch_half_pixel": lambda i, a, b: (i + HALF) * a / b - HALF if b > 1 else 0,
    "align_corners": lambda i, a, b: Fraction(i * (a - 1), max(b - 1, 1)),
    "asymmetric": lambda i, a, b: Fraction(i * a, b),
}
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - HALF),
    "round_prefer_ceil": lambda at: math.floor(at + HALF),
}


@pytest.mark.parametrize(("transform", "rounding"), [*itertools.product(COORDINATES, ROUNDINGS)])
def test_a_nearest_resize_picks_what_exact_arithmetic_picks(transform, rounding):
    def compile_for(x, size):
        g = Graph()
        how = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        inputs = g.input("x", x, None if size else ["n"]), None, None
        y = g.op("Resize", *inputs, ints(size) if size else g.input("size", ints(1)), **how)
        return tenon.compile(g.model(y)).main

    def picks(before, after):
        places = (COORDINATES[transform](i, before, after) for i in range(after))
        return np.clip([ROUNDINGS[rounding](at) for at in places], 0, before - 1).tolist()

    general = compile_for(np.arange(1), None)
    for before, after in itertools.product(range(1, 40), repeat=2):
        assert general(np.arange(before), ints(after)).tolist() == picks(before, after)
    for before, after in [(13, 7), (14, 19), (36, 21)]:
        x = np.arange(before)
        assert compile_for(x, after)(x).tolist() == picks(before, after)


@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 3, 1]])
def test_a_resized_picture_has_the_bytes_of_onnx_runtime(order, antialias):
    picture = np.random.default_rng(0).integers(0, 256, (1, 3, 31, 23), np.uint8)
    picture[..., :9] = 200
    g = Graph()
    x = g.input("x", picture.transpose(order).copy())
    sizes = ints(1, 3, 13, 37)[order]
    model = g.model(g.op("Resize", x, None, None, sizes, mode="linear", antialias=antialias))
    (expected,) = onnx_runtime(model).run(None, g.feeds)
    errors = np.abs(tenon.compile(model).main(**g.feeds).astype(int) - expected)
    assert errors.max() <= antialias  # whose ties may fall either way
    assert errors.mean() < 0.01


def test_antialiasing_serves_pictures_of_any_size():
    g = Graph()
    x = g.input("x", noise(1, 2, 30, 9), [1, 2, "h", "w"])
    y = g.op("Resize", x, None, None, ints(1, 2, 4, 5), mode="cubic", antialias=1)
    g.check(y, feeds=[{"x": noise(1, 2, 3, 700)}], tolerance=1e-4)


@pytest.mark.parametrize("is_constant", [False, True])
def test_range_counts_exactly_at_the_ends_of_i64(is_constant):
    least, most = -(2**63), 2**63 - 1
    for numbers in [(least, most, most), (most - 3, most, 1), (most, least, least), (1, least, 1)]:
        g = Graph()
        inputs = [np.array(n) for n in numbers]
        if not is_constant:
            inputs = [g.input(f"x{i}", x) for i, x in enumerate(inputs)]
        main = tenon.compile(g.model(g.op("Range", *inputs))).main
        assert main(**g.feeds).tolist() == list(range(*numbers))


def test_a_computed_zero_in_a_shape_is_never_taken_for_a_size():
    g = Graph()
    x = g.input("x", noise(3, 4, 2), [3, "m", "n"])
    y = g.op("Reshape", x, g.op("Concat", ints(-1), g.op("Shape", x, start=2), axis=0))
    g.check(y, feeds=[{"x": noise(3, 4, 0)}])


def test_a_given_zero_in_a_shape_needs_a_size_to_copy():
    g = Graph()
    y = g.op("Reshape", g.input("x", noise(0)), g.input("shape", ints(2, 0)))
    with pytest.raises(tenon.Error, match="copies a size that its input does not have"):
        tenon.compile(g.model(y)).main(**g.feeds)


def test_one_length_or_position_does_not_stand_for_many():
    g = Graph()
    x, angles = g.input("x", noise(2, 3, 8)), noise(9, 4)
    reverse = g.op("ReverseSequence", x, g.input("lengths", ints(1)))
    with pytest.raises(
        tenon.Error, match=r"ReverseSequence.* i64\[1\] where it needs the shape \[3\]"
    ):
        tenon.compile(g.model(reverse))
    g.nodes.clear()
    rotate = g.op("RotaryEmbedding", x, ints([4], [5]), angles, angles, domain=MICROSOFT)
    with pytest.raises(tenon.Error, match="has 1 positions for 3 tokens"):
        tenon.compile(g.model(rotate))


@pytest.mark.parametrize("strict", [False, True])
def test_group_query_attention_ignores_its_unused_cache(strict, backend):
    cache = noise(2, 1, 12, 16)
    cache[0, :, 4:], cache[1, :, 2:] = np.nan, np.inf
    g = Graph()
    tokens = [
        g.input(name, noise(2, 1, width)) for name, width in [("q", 32), ("k", 16), ("v", 16)]
    ]
    caches = g.input("keys", cache), g.input("values", cache)
    lengths = g.input("last", np.int32([4, 2])), g.input("total", np.array(5, np.int32))
    heads = {"num_heads": 2, "kv_num_heads": 1, "domain": MICROSOFT}
    results = g.op("GroupQueryAttention", *tokens, *caches, *lengths, outputs=3, **heads)
    g.check(*results, strict=strict, backend=backend)


@pytest.mark.parametrize(
    "names", [("result_x", "result.1"), ("result0", "result1"), ("count", "index"), ("1", "0")]
)
def test_results_answer_to_any_names(names):
    g = Graph()
    x = g.input("x", ints(2))
    model = g.model(g.op("Neg", x), g.op("Abs", x))
    for node, output, name in zip(model.graph.node, model.graph.output, names, strict=True):
        node.output[0] = output.name = name
    for results in (
        tenon.compile(model).main(ints(2)),
        tenon.onnx_backend.run_model(model, ints(2)),
    ):
        assert [results[name].item() for name in names] == [-2, 2]
        assert [getattr(results, name).item() for name in names] == [-2, 2]


def test_quantizing_rounds_a_tie_before_it_adds_the_zero_point():
    g = Graph()
    y = g.op("QuantizeLinear", g.input("x", np.float32([0.5, 1.5])), np.float32(1), np.uint8(1))
    assert tenon.compile(g.model(y)).main(**g.feeds).tolist() == [1, 3]
    g.check(y)


def assert_is_spectrum(found, signal, length, onesided):
    z = signal.astype(float) @ [1, 1j][: signal.shape[-1]]
    expected = np.fft.fft(z, length)[..., : length // 2 + 1 if onesided else length]
    np.testing.assert_allclose(found @ [1, 1j], expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (2, 0)])
def test_one_transform_serves_short_and_long_signals(parts, onesided):
    g = Graph()
    y = g.op("DFT", g.input("x", noise(2, 1, parts), [2, "n", parts]), onesided=onesided)
    main = tenon.compile(g.model(y), guard=True).main
    # It changes method at a power of two. A matrix for the last length would take 160 GB.
    for length in (1, 2, 37, 128, 129, 256, 257, 512, 513, 100_003):
        x = noise(2, length, parts)
        assert_is_spectrum(main(x), x, length, onesided)


@pytest.mark.parametrize(("size", "length"), [(3000, 1031), (100_000, 1 << 17)])
def test_a_long_transform_cuts_or_pads_its_signal(size, length):
    g, x = Graph(), noise(1, size, 1)
    y = g.op("DFT", g.input("x", x, [1, "n", 1]), np.array(length))
    assert_is_spectrum(tenon.compile(g.model(y), guard=True).main(x), x, length, onesided=False)


def test_the_levels_of_a_detector_share_one_form_of_their_head():
    g = Graph()
    head = g.name_of(noise(32, 32, 3, 3) / 20)
    levels = [g.input(f"level{size}", noise(1, 32, size, size)) for size in (32, 2)]
    graph = g.check(*(g.op("Conv", x, head, pads=[1] * 4) for x in levels), tolerance=1e-4)
    assert graph.count("= winograd") == 2
    assert "[32, 32, 3, 3]" not in graph


@pytest.mark.parametrize("most", [3, 70, 1000])
def test_non_max_suppression_of_many_boxes_in_classes_of_any_size(most):
    corners = np.random.default_rng(1).uniform(0, 300, (2, 700, 2)).astype(np.float32)
    scores = noise(2, 3, 700).round(1) + np.float32([[-9], [0], [9]])
    g = Graph()
    boxes = g.input("boxes", np.concatenate([corners + 20, corners], axis=-1), [2, "n", 4])
    inputs = boxes, g.input("scores", scores, [2, 3, "n"]), g.input("most", ints(most))
    g.check(g.op("NonMaxSuppression", *inputs, np.float32(0.3), np.float32(1)))


@pytest.mark.parametrize("length", [20, 64, 202])
def test_the_ends_of_a_real_signals_spectrum_are_real(length):
    g = Graph()
    spectrum = g.op("DFT", g.input("x", noise(5, length, 1)), onesided=1)
    found = tenon.compile(g.model(spectrum)).main(**g.feeds)
    assert not found[:, -1, 1].any()
    assert abs(found[:, 0, 1]).max() < 1e-12
