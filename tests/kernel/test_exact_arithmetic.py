"""Integers and fixed point of any width, against Python's own integers and fractions.

TENON_SEEDS="5000 100" chooses the first seed and the count.
"""

import math
import operator
import os
import random
import re
from fractions import Fraction

import numpy as np
import pytest
from commands import tenon as tenon_command
from numpy.testing import assert_array_equal

import tenon
from sample_kernels import I32, evaluate, integers, refuses, run, simulate
from tenon import kernel as tk

FIRST, COUNT = map(
    int, os.environ.get("TENON_SEEDS", "0 200" if os.environ.get("TENON_FULL") else "0 8").split()
)
ROUNDINGS = {
    "truncate": math.floor,
    "nearest": lambda x: math.floor(x + Fraction(1, 2)),
    "even": round,
    "zero": math.trunc,
}
SIZE = 24


def limits(dtype):
    low = -(1 << dtype.bits - 1) if dtype.signed else 0
    return low, low + (1 << dtype.bits) - 1


def stored(x, dtype):
    mode = re.search("rounding='(.*)'", str(dtype))
    bits = ROUNDINGS[mode[1] if mode else "truncate"](Fraction(x) * 2**dtype.fracs)
    low, high = limits(dtype)
    bits = (
        min(max(bits, low), high)
        if "saturate" in str(dtype)
        else (bits - low) % 2**dtype.bits + low
    )
    return Fraction(bits, 2**dtype.fracs)


def random_type(rng, widest):
    bits = min(
        widest,
        rng.choice(
            [
                rng.randint(1, 12),
                rng.randint(1, 70),
                rng.choice([8, 31, 32, 33, 63, 64, 65, 128]),
                rng.randint(1, widest),
            ]
        ),
    )
    modes = {
        "overflow": rng.choice(["wrap", "wrap", "saturate"]),
        "rounding": rng.choice(["truncate", *ROUNDINGS]),
    }
    return rng.choice([tk.Fixed, tk.UFixed])(bits, rng.choice([0, rng.randint(0, bits)]), **modes)


def random_values(rng, dtype, count):
    low, high = limits(dtype)

    def bits():
        small = rng.randint(low, high) >> rng.randrange(dtype.bits)
        return rng.choice(
            [
                low,
                high,
                0,
                max(low, -1),
                small,
                small,
                rng.randint(low, high),
                rng.randint(low, high),
            ]
        )

    return np.array([Fraction(bits(), 2**dtype.fracs) for _ in range(count)], object)


class Both:
    """An expression, and the exact values that it should have."""

    def __init__(self, expr, values):
        self.expr, self.values = expr, [Fraction(x) for x in values]
        low, high = limits(expr.dtype)
        assert all(low <= x * 2**expr.dtype.fracs <= high for x in self.values), expr


def random_expression(rng, leaves, depth, widest):
    if depth == 0:
        constant = rng.choice(
            [rng.randint(-9, 300), rng.getrandbits(90), Fraction(rng.randint(-99, 99), 16)]
        )
        return (
            rng.choice(leaves)
            if rng.random() < 0.85
            else Both(tk.maximum(constant, constant), [constant] * SIZE)
        )
    a, b = (random_expression(rng, leaves, rng.randrange(depth), widest) for _ in range(2))
    if a.expr.dtype.bits + b.expr.dtype.bits > 4000:
        return a
    unit, width = Fraction(1, 2**a.expr.dtype.fracs), a.expr.dtype.bits
    finest = 2 ** max(a.expr.dtype.fracs, b.expr.dtype.fracs)
    dtype, n = random_type(rng, widest), rng.randint(0, 70)
    low = rng.randrange(width)
    count = rng.randint(1, width - low)
    amount = Both(b.expr.astype(tk.UInt(6)), [stored(y, tk.UInt(6)) for y in b.values])

    bit_period = width if len(set(amount.values)) == 1 else 64  # a constant must name a real bit

    def same(function):
        return function, function

    def bitwise(function):
        return function, lambda x, y: Fraction(function(int(x * finest), int(y * finest)), finest)

    def unsigned(x):
        return int(x / unit) % 2**width

    ours, theirs = rng.choice(
        [
            *map(same, [operator.add, operator.sub, operator.mul] * 3),
            *map(same, [operator.lt, operator.le, operator.eq, operator.ne]),
            *map(same, [lambda x, _: -x, lambda x, _: abs(x)]),
            *map(bitwise, [operator.and_, operator.or_, operator.xor]),
            (operator.truediv, lambda x, y: y and math.trunc(x / y / unit) * unit),
            (operator.floordiv, lambda x, y: y and x // y),
            (operator.mod, lambda x, y: x % y if y else x),
            (tk.minimum, min),
            (tk.maximum, max),
            (lambda x, y: tk.select(x > y, x + 1, y), lambda x, y: x + 1 if x > y else y),
            (
                lambda x, _: ~x,
                lambda x, _: -x - unit + (0 if a.expr.dtype.signed else unit * 2**width),
            ),
            (lambda x, _: x << n, lambda x, _: x * 2**n),
            (lambda x, _: x >> n, lambda x, _: x / 2**n // unit * unit),
            (lambda x, _: x << amount.expr, lambda x, y: x * 2 ** int(stored(y, tk.UInt(6)))),
            (
                lambda x, _: x >> amount.expr,
                lambda x, y: x / 2 ** int(stored(y, tk.UInt(6))) // unit * unit,
            ),
            (lambda x, _: x[low : low + count], lambda x, _: unsigned(x) >> low & 2**count - 1),
            (
                lambda x, _: x[amount.expr % bit_period],
                lambda x, y: unsigned(x) >> int(stored(y, tk.UInt(6))) % bit_period & 1,
            ),
            (lambda x, _: tk.popcount(x), lambda x, _: unsigned(x).bit_count()),
            *[(lambda x, _: x.astype(dtype), lambda x, _: stored(x, dtype))] * 4,
        ]
    )
    return Both(ours(a.expr, b.expr), map(theirs, a.values, b.values))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_expressions(seed, tmp_path):
    rng = random.Random(seed)
    widest = [16, 70, 200, 2047][seed % 4]
    inputs = [tk.placeholder((SIZE,), random_type(rng, widest), name) for name in "abc"]
    arrays = [random_values(rng, t.dtype, SIZE) for t in inputs]
    outputs, expected = [], []
    for _ in range(3 if widest > 200 else 8):
        dtype = random_type(rng, widest)

        def element(i, dtype=dtype):
            both = random_expression(
                rng, [Both(t[i], x) for t, x in zip(inputs, arrays, strict=True)], 3, widest
            )
            expected.append([stored(x, dtype) for x in both.values])
            return both.expr

        outputs.append(tk.compute((SIZE,), element, "out", dtype))
    s = tk.Schedule(inputs, outputs)
    for results in (run(s, *arrays), tk.build(s, guard=True)(*arrays)):
        for out, result, wanted in zip(outputs, results, expected, strict=True):
            assert [Fraction(x) for x in result.tolist()] == wanted, str(tk.Schedule(inputs, [out]))
    if seed % 3 == 0:
        simulate(s, tmp_path, *arrays)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 2))
def test_random_windows(seed, tmp_path):
    rng = random.Random(seed)
    strides, dilations = ([rng.randint(1, 2) for _ in range(2)] for _ in range(2))
    taps, shape = [rng.randint(3, 4) for _ in range(2)], [rng.randint(2, 5) for _ in range(2)]
    size = [
        (n - 1) * s + (t - 1) * d + 1 + rng.randint(0, 1)
        for n, s, t, d in zip(shape, strides, taps, dilations, strict=True)
    ]
    images = [tk.placeholder(size, random_type(rng, 80), name) for name in "pq"]
    arrays = [random_values(rng, t.dtype, math.prod(size)).reshape(size) for t in images]
    r, c = tk.reduce_axis(taps[0], "r"), tk.reduce_axis(taps[1], "c")

    def term(p, q, y, x, r, c):
        at = y * strides[0] + r * dilations[0], x * strides[1] + c * dilations[1]
        return p[at] * (r - c + 2) - q[at]

    out = tk.compute(
        shape, lambda y, x: tk.sum(term(*images, y, x, r, c), [r, c]), "out", random_type(rng, 100)
    )
    s = tk.Schedule(images, [out])
    buffers = list(images)
    for axis in out.axes:
        for k in rng.sample([0, 1], 2):
            buffers[k] = s.reuse_at(buffers[k], out, axis)
    s[out].pipeline(out.axes[1])
    wanted = [
        stored(sum(term(*arrays, *at, *tap) for tap in np.ndindex(*taps)), out.dtype)
        for at in np.ndindex(*shape)
    ]
    assert [Fraction(x) for x in run(s, *arrays).ravel().tolist()] == wanted
    assert [reads.max() for reads in tk.build(s, count_reads=True)(*arrays)[1:]] == [1, 1]
    if seed % 3 == 0:
        simulate(s, tmp_path, *arrays)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 2))
def test_conversions_to_and_from_floats_round_once(seed, tmp_path):
    rng = random.Random(seed)
    dtype = random_type(rng, [30, 300][seed % 2])
    exact = random_values(rng, dtype, SIZE)
    reals = np.array(
        [
            rng.choice(
                [
                    float(x),
                    float(x) * 1.5,
                    rng.gauss() * 2.0 ** rng.randint(-80, 80),
                    (rng.randint(-9, 9) + 0.5) / 2**dtype.fracs,
                ]
            )
            for x in exact
        ]
    )
    a, b = tk.placeholder((SIZE,), dtype), tk.placeholder((SIZE,), tk.Float(64))
    s = tk.Schedule(
        [a, b], tk.compute((SIZE,), lambda i: (a[i], b[i]), dtype=[tk.Float(64), dtype])
    )
    as_floats, as_exact = run(s, exact, reals)
    assert as_floats.tolist() == [float(x) for x in exact]
    if dtype.fracs == 0:  # toward zero, and saturating
        mode = re.search("rounding='(.*)'", str(dtype))
        dtype = (tk.Int if dtype.signed else tk.UInt)(
            dtype.bits, overflow="saturate", rounding=mode[1] if mode else "zero"
        )
    assert [Fraction(x) for x in as_exact.tolist()] == [stored(x, dtype) for x in reals]
    table = tk.constant(reals, a.dtype) if dtype.bits <= 64 else None
    literals = tk.compute(
        (), lambda: tuple(table[k] if table else tk.const(reals[k], a.dtype) for k in range(6))
    )
    assert [Fraction(x.item()) for x in tk.build(tk.Schedule([], literals))()] == [
        stored(x, dtype) for x in reals[:6]
    ]
    if seed % 4 == 0:
        simulate(s, tmp_path, exact, reals)


def test_types_widen_so_that_nothing_is_lost():
    def of(dtype):
        return tk.placeholder((), dtype)

    assert (of(I32) * of(I32) + of(I32)).dtype == tk.Int(65)
    assert (of(tk.UInt(8)) + of(tk.Int(8))).dtype == tk.Int(10)
    assert (of(tk.UInt(8)) + of(tk.UInt(3))).dtype == tk.UInt(9)
    assert (of(tk.UInt(8)) - of(tk.UInt(3))).dtype == tk.Int(9)
    assert (of(tk.Fixed(12, 4)) * of(tk.UFixed(5, 5))).dtype == tk.Fixed(17, 9)
    assert (of(tk.Fixed(12, 4)) + of(tk.Fixed(9, 7))).dtype == tk.Fixed(16, 7)
    assert isinstance((of(tk.Fixed(12, 4)) * 0.25).dtype, tk.Fixed)


@pytest.mark.parametrize(
    ("dtype", "crosses_as"),
    [
        (tk.UInt(3), np.uint8),
        (tk.Int(9), np.int16),
        (tk.Int(64), np.int64),
        (tk.Int(65), int),
        (tk.Fixed(53, 3), np.float64),
        (tk.Fixed(54, 3), Fraction),
    ],
)
def test_what_crosses_into_numpy(dtype, crosses_as, tmp_path):
    a = tk.placeholder((2,), dtype)
    tk.build(tk.Schedule([a], [a])).save(tmp_path / "k.tenon")
    result = tenon.load(tmp_path / "k.tenon").main([1, 5])
    assert (type(result[0]), list(result)) == (crosses_as, [1, 5])


@pytest.mark.parametrize(
    ("dtype", "stored", "low", "high"),
    [
        (tk.Int(5, overflow="saturate"), "1xi8", -16, 15),
        (tk.UInt(9), "1xui16", 0, 511),
        (tk.Fixed(20, 4), "1xi32", -(2**19), 2**19 - 1),
        (tk.Int(63), "1xi64", -(2**62), 2**62 - 1),
        (tk.Int(65), "1x2xui64", -(2**64), 2**64 - 1),
        (tk.UInt(130), "1x4xui64", 0, 2**130 - 1),
    ],
    ids=str,
)
def test_an_input_that_does_not_fit_is_refused(dtype, stored, low, high, tmp_path):
    a = tk.placeholder((1,), dtype)
    copy = tk.build(tk.Schedule([a], [a]))
    copy.save(tmp_path / "k.tenon")
    width = max(8, 1 << (dtype.bits - 1).bit_length())
    for bits in (low - 1, low, high, high + 1):
        number = Fraction(bits, 2**dtype.fracs)
        (tmp_path / "x").write_bytes((bits % 2**width).to_bytes(width // 8, "little"))
        outcome = tenon_command("run", tmp_path / "k.tenon", f"--input={stored}=@{tmp_path}/x")
        if low <= bits <= high:
            assert copy([number])[0] == number
            outcome.succeeds()
        else:
            with refuses("outside the range of"):
                copy([number])
            outcome.fails("element 0 of input 0", f"outside the range of {dtype}")


def test_an_input_that_is_no_integer_is_refused():
    a = tk.placeholder((2,), tk.Int(4))
    copy = tk.build(tk.Schedule([a], [a]))
    with refuses("holds 1.5"):
        copy([1.5, 1])
    with refuses("holds 'x'"):
        copy(["x", 1])


def test_an_int65_that_is_stored_as_int32_is_plain_vector_code():
    a, b = tk.placeholder((4096,), I32), tk.placeholder((4096,), I32)
    s = tk.Schedule([a, b], [tk.compute((4096,), lambda i: a[i] * b[i] + a[i], dtype=I32)])
    assert set(re.findall(r"%\d+: (\w+) =", tk.emit(s, "loops", "x86-64-v3"))) == {"i32x8"}
    code = tk.emit(s, "asm", "x86-64-v3")
    assert "vpmulld" in code
    assert not re.search("vpmuldq|vpmuludq|vpaddq|adc", code)


def test_bits_and_structs():
    pixel = tk.Struct({"red": tk.UInt(5), "level": tk.Fixed(6, 2), "is_set": tk.Bool()})
    a = tk.placeholder((8,), tk.UInt(8))
    packed = tk.compute(
        (8,), lambda i: {"level": a[i] / 4.0 - 3, "red": a[i], "is_set": a[i][0]}, dtype=pixel
    )
    with tk.for_(8) as i:
        packed[i].red = packed[i].red + 1
        a[i][4:8] = 5
    fields = tk.compute((8,), lambda i: (packed[i].red, packed[i].level, packed[i].is_set))
    x = np.arange(28, 36, dtype=np.uint8)
    red, level, is_set, changed = run(tk.Schedule([a], [*fields, a]), x)
    assert_array_equal(red, (x + 1) % 32)
    assert_array_equal(level, x / 4 - 3)
    assert_array_equal(is_set, x % 2 == 1)
    assert_array_equal(changed, x & 15 | 80)
    with refuses(r"bit 8 is outside UInt\(8\)"):
        a[0][4:9]
    assert_array_equal(evaluate(lambda v: v[31], np.float32([1, -1])), [0, 1])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("factor", [2, 8, 24])
def test_pack_and_unpack(axis, factor):
    nibbles = tk.placeholder((24, 48), tk.Int(4))
    words = tk.pack(nibbles, factor=factor, axis=axis)
    again = tk.unpack(words, factor=factor, axis=axis, dtype=tk.Int(4))
    x = integers(24, 48, low=-8, high=8, dtype=np.int8)
    packed, unpacked = run(tk.Schedule([nibbles], [words, again]), x, auto=True)
    first = (x[:factor, 0] if axis == 0 else x[0, :factor]).tolist()
    assert words.dtype == tk.UInt(4 * factor)
    assert packed[0, 0] == sum((v & 15) << 4 * k for k, v in enumerate(first))
    assert_array_equal(unpacked, x)


def test_packing_drops_nothing():
    with refuses("its length, 10, is not a multiple of 4"):
        tk.pack(tk.placeholder((10,), tk.UInt(4)), 4)
    with refuses("do not make 3 equal parts"):
        tk.unpack(tk.placeholder((10,), tk.UInt(8)), 3)
    any_length = tk.placeholder((tk.var(),), tk.UInt(4))
    with refuses("its length, 7, is not a multiple of 2"):
        tk.build(tk.Schedule([any_length], [tk.pack(any_length, 2)]))(np.zeros(7, np.uint8))


def test_quantize_retypes_an_algorithm_and_reports_its_errors():
    signal, k = tk.placeholder((40,), tk.Float(32), "signal"), tk.reduce_axis(3)
    taps = tk.constant([0.3, 0.4, 0.3], name="taps")
    smooth = tk.compute((38,), lambda i: tk.sum(signal[i + k] * taps[k], k) * 0.5, "smooth")
    s = tk.Schedule([signal], [smooth])
    s[smooth].vectorize(smooth.axes[0])
    s.quantize([signal, "taps"], tk.Fixed(10, 6))
    s.quantize(smooth, tk.Fixed(8, 4))
    x = 7 * np.sin(np.arange(40))
    rounded = (
        np.convolve(np.floor(x * 64), np.floor(np.array([0.3, 0.4, 0.3]) * 64), "valid") / 8192
    )
    result = run(s, x)
    assert_array_equal(result, np.floor(rounded * 16) / 16)
    assert "float" not in tk.emit_hls(s).split("void kernel")[1]

    report = tk.measure_ranges(s, x)
    exact = np.convolve(x, [0.15, 0.2, 0.15], "valid")
    assert (report["signal"].integer_bits, report["smooth"].dtype) == (4, tk.Fixed(8, 4))
    assert report["smooth"].high == pytest.approx(exact.max())
    assert report["smooth"].max_error == pytest.approx(abs(result - exact).max(), rel=1e-4)
    assert "taps" in str(report)
    with refuses("not both integers"):
        s.downsize(smooth, tk.Int(4))


def test_downsize_reaches_every_version_of_a_tensor():
    a = tk.placeholder((5,), I32)
    total = tk.scalar(0, "total")
    with tk.for_(5) as i:
        total.v += a[i]
    s = tk.Schedule([a], [total])
    s.downsize(total, tk.UInt(4))
    assert run(s, np.full(5, 7, np.int32)) == np.uint8(35 % 16)


def test_every_operator_takes_truth_values_as_0_and_1():
    cases = [
        *((f, f) for f in (operator.add, operator.sub, operator.mul, operator.lt, operator.ge)),
        *((f, f) for f in (operator.and_, operator.or_, operator.xor, operator.eq, operator.ne)),
        *((f, f) for f in (operator.lshift, operator.rshift, lambda x, _: -x, lambda x, _: abs(x))),
        (operator.truediv, lambda x, y: y and x),
        (operator.floordiv, lambda x, y: y and x),
        (operator.mod, lambda x, y: 0 if y else x),
        (tk.minimum, min),
        (tk.maximum, max),
        (lambda x, _: tk.popcount(x), lambda x, _: x),
    ]
    a, b = (tk.placeholder((4,), tk.Bool(), name) for name in "ab")
    outputs = [tk.compute((4,), lambda i, f=f: f(a[i], b[i]), dtype=I32) for f, _ in cases]
    x, y = [0, 0, 1, 1], [0, 1, 0, 1]
    results = run(tk.Schedule([a, b], outputs), np.array(x, bool), np.array(y, bool))
    assert [r.tolist() for r in results] == [list(map(f, x, y)) for _, f in cases]
