"""Every element type, through the families of ops, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from one_op import FLOATS, INTEGERS, TYPES, apply, apply_one

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def samples(dtype):
    """All values of a type of up to 4 bits, and 48 from all over the range of any other."""
    if dtype == np.dtype(bool):
        return np.array([False, True] * 2)
    size = dtype.itemsize
    bits = (ml_dtypes.iinfo if dtype in INTEGERS.values() else ml_dtypes.finfo)(dtype).bits
    if bits <= 4:
        return np.arange(2**bits, dtype=np.uint8).view(dtype)
    noise = np.random.default_rng(0).integers(0, 2 ** min(bits, 8), 40 * size, np.uint8)
    return np.concatenate([noise.view(dtype), np.array([0, 1, 2, 3, -1, -2, 5, 7]).astype(dtype)])


def pairs(dtype):
    return [np.ascontiguousarray(x).ravel() for x in np.meshgrid(samples(dtype), samples(dtype))]


def assert_all_equal(backend, expected, inputs):
    actual = apply(backend, list(expected), inputs, list(expected.values()))
    for (op, theirs), ours in zip(expected.items(), actual, strict=True):
        wide = np.float64 if theirs.dtype in FLOATS.values() else theirs.dtype
        np.testing.assert_array_equal(ours.astype(wide), theirs.astype(wide), op)


def comparison(direction):
    return f"compare {{comparison_direction = #stablehlo<comparison_direction {direction}>}}"


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_arithmetic_wraps(name, backend):
    dtype = INTEGERS[name]
    bits = ml_dtypes.iinfo(dtype).bits
    inputs = pairs(dtype)

    def exact(function):
        numbers = zip(*(map(int, x) for x in inputs), strict=True)
        return np.array([function(a, b) % 2**bits for a, b in numbers], np.uint64).astype(dtype)

    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1

    expected = {
        "add": exact(lambda a, b: a + b),
        "multiply": exact(lambda a, b: a * b),
        "divide": exact(quotient),
        "remainder": exact(lambda a, b: a - b * quotient(a, b)),
        "power": exact(lambda a, b: pow(a, abs(b), 2**bits) if b >= 0 or abs(a) == 1 else 0),
        "maximum": exact(max),
        "xor": exact(lambda a, b: a ^ b),
        "shift_left": exact(lambda a, b: a << min(b % 2**bits, bits)),
        "shift_right_logical": exact(lambda a, b: a % 2**bits >> min(b % 2**bits, bits)),
        "chlo.mulhi": exact(lambda a, b: a * b >> bits),
        comparison("LT"): exact(lambda a, b: a < b).astype(bool),
    }
    assert_all_equal(backend, expected, inputs)


@pytest.mark.parametrize("name", FLOATS)
def test_float_arithmetic_rounds_once(name, backend):
    dtype = FLOATS[name]
    inputs = pairs(dtype)
    a, b = (x.astype(np.float64 if name == "f64" else np.float32) for x in inputs)
    expected = {
        "add": (a + b).astype(dtype),
        "maximum": np.maximum(a, b).astype(dtype),
        comparison("GE"): a >= b,
        comparison("NE"): a != b,
    }
    if name != "f8E8M0FNU":  # ml_dtypes does not round f32's subnormals to it as the others
        expected["multiply"] = (a * b).astype(dtype)
    assert_all_equal(backend, expected, inputs)


@pytest.mark.parametrize("name", FLOATS)
def test_floats_are_classified(name, backend):
    x = samples(FLOATS[name])
    wide = x.astype(np.float64)
    expected = {
        "is_finite": np.isfinite(wide),
        "chlo.is_inf": np.isinf(wide),
        "chlo.is_pos_inf": np.isposinf(wide),
        "chlo.is_neg_inf": np.isneginf(wide),
        "sign": np.sign(wide).astype(x.dtype),
        "convert": wide,
    }
    assert_all_equal(backend, expected, [x])


@pytest.mark.parametrize("name", [name for name in FLOATS if name != "f8E8M0FNU"])
def test_next_after_steps_to_the_neighbouring_value(name, backend):
    dtype = FLOATS[name]
    a, b = pairs(dtype)
    if dtype.itemsize > 1:
        expected = np.nextafter(a, b)
    else:
        codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8)
        ladder = np.unique(codes.view(dtype).astype(np.float64))
        x, y = a.astype(np.float64), b.astype(np.float64)
        step = np.searchsorted(ladder, x) + (y > x) - (y < x)
        expected = np.where(np.isnan(x) | np.isnan(y), np.nan, ladder[step]).astype(dtype)
    assert_all_equal(backend, {"chlo.next_after": expected}, [a, b])


@pytest.mark.parametrize("name", TYPES)
def test_elements_move_unchanged(name, backend):
    x = np.resize(samples(TYPES[name]), (5, 19))
    ranges = "start_indices = array<i64: 1, 2>, limit_indices = array<i64: 5, 19>"
    expected = {
        "transpose {permutation = array<i64: 1, 0>}": x.T,
        "reverse {dimensions = array<i64: 1>}": x[:, ::-1],
        f"slice {{{ranges}, strides = array<i64: 2, 3>}}": x[1::2, 2::3],
        "broadcast {broadcast_sizes = array<i64: 2>}": np.stack([x, x]),
    }
    assert_all_equal(backend, expected, [x])


@pytest.mark.parametrize("source", TYPES)
def test_small_numbers_convert_to_every_type(source, backend):
    x = np.ones(19).astype(TYPES[source])
    likes = [np.ones(19).astype(dtype) for dtype in TYPES.values()]
    for ours, theirs in zip(
        apply(backend, ["convert"] * len(likes), [x], likes), likes, strict=True
    ):
        assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("name", [name for name in TYPES if name[:2] not in ("f6", "co")])
def test_bits_regroup_with_the_least_significant_first(name, backend):
    dtype = TYPES[name]
    info = ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo
    bits = 1 if name == "i1" else info(dtype).bits
    words = np.array([0x0123456789ABCDEF, 0x3210765430201000, 2**63 + 1], np.uint64)
    pieces = words[:, None] >> np.arange(0, 64, bits, dtype=np.uint64) & np.uint64(2**bits - 1)
    pieces = pieces.astype(f"u{dtype.itemsize}").view(dtype).squeeze()
    assert apply_one(backend, "bitcast_convert", [words], pieces).tobytes() == pieces.tobytes()
    np.testing.assert_array_equal(apply_one(backend, "bitcast_convert", [pieces], words), words)
