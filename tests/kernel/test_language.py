import inspect

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from sample_kernels import F32, I32, evaluate, floats, integers, matmul, refuses, run
from tenon import kernel as tk


@pytest.mark.parametrize("rows", [0, 1, 5, 40])
def test_one_kernel_serves_every_size(rows):
    n = tk.var("n")
    s, _, _, c, k = matmul(n, 64, 48)
    i, j = c.axes
    j_outer, j_inner = s[c].split(j, 16)
    s[c].reorder(j_outer, k, j_inner)
    s[c].vectorize(j_inner)
    s[c].parallel(i)
    x, w = floats(rows, 64), floats(64, 48)
    assert_array_equal(run(s, x, w), x @ w)
    assert c.shape == (n, 48)
    assert c.dtype == F32


def test_sizes_come_from_formulas_and_from_scalars():
    n, m = tk.var("n"), tk.var("m")
    a = tk.placeholder((2 * n + 1,), I32, "a")
    out = tk.compute((n, m), lambda i, j: a[2 * i + 1] * j + n, dtype=I32)
    kernel = tk.build(tk.Schedule([a, m], [out]))
    assert_array_equal(kernel(np.arange(7, dtype=np.int32), 2), [[3, 4], [3, 6], [3, 8]])
    with refuses("input 0"):
        kernel(np.arange(6, dtype=np.int32), 2)
    with refuses("m would be -1"):
        kernel(np.arange(7, dtype=np.int32), -1)
    with refuses("no input's shape gives the var m"):
        tk.build(tk.Schedule([a], [out]))


@pytest.mark.parametrize("auto", [False, True])
def test_reductions(auto):
    a = tk.placeholder((5, 70), F32, "a")
    k = tk.reduce_axis(70)

    def better(best, next):
        wins = (next[1] > best[1]) | ((next[1] == best[1]) & (next[0] < best[0]))
        return tk.select(wins, next[0], best[0]), tk.select(wins, next[1], best[1])

    argmax = tk.comm_reducer(better, lambda _, value: (-1, tk.min_value(value)))
    position, largest = tk.compute((5,), lambda i: argmax((k, a[i, k]), k), "best")
    spread = tk.compute((5,), lambda i: tk.max(a[i, k], k) - tk.min(a[i, k], axis=k))
    positive = tk.compute((5,), lambda i: tk.sum(a[i, k], k, where=a[i, k] > 0) / 2)

    def prefix(i):
        upto = tk.reduce_axis(i + 1)
        return tk.sum(a[0, upto], upto)

    x = floats(5, 70)
    outputs = [position, largest, spread, positive, tk.compute((70,), prefix)]
    expected = [x.argmax(1), x.max(1), np.ptp(x, 1), x.clip(0).sum(1) / 2, x[0].cumsum()]
    for got, wanted in zip(run(tk.Schedule([a], outputs), x, auto=auto), expected, strict=True):
        assert_array_equal(got, wanted)


def test_narrow_floats_are_summed_in_32_bits():
    a = tk.placeholder((3000,), tk.BFloat16())
    k = tk.reduce_axis(3000)
    total = run(
        tk.Schedule([a], [tk.compute((), lambda: tk.sum(a[k], k))]), np.ones(3000, "bfloat16")
    )
    assert total == ml_dtypes.bfloat16(3000)


@pytest.mark.parametrize(
    "name", "exp log sqrt tanh sin cos floor ceil round abs expm1 log1p".split()
)
def test_math(name):
    x = np.linspace(0.1, 5, 37, dtype=np.float32)
    assert_allclose(evaluate(getattr(tk, name), x), getattr(np, name)(x), rtol=2e-6)


def test_literals_take_the_type_that_they_meet():
    x = np.linspace(-4, 4, 19)
    assert_array_equal(evaluate(lambda v: v * 0.1 + 1, x), x * 0.1 + 1, strict=True)
    assert_array_equal(evaluate(lambda v: v % 1.5 + v // 2, x), x % 1.5 + x // 2)
    assert evaluate(lambda v: v * 0.5, integers(9)).dtype == np.float32


def test_floats_become_integers_by_saturating():
    x = np.array([-1e30, -2.7, 2.7, 300, np.nan, np.inf], np.float32)
    assert_array_equal(evaluate(lambda v: v.astype("int8"), x), [-128, -2, 2, 127, 0, 127])


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("size", [0, 1, 37])
def test_select_guards_an_access(size, auto):
    n = tk.var("n")
    a = tk.placeholder((n,), F32)
    inside = tk.compute((n + 4,), lambda i: tk.select(tk.all(i >= 2, i < n + 2), a[i - 2], -1))
    outside = tk.compute((n + 4,), lambda i: tk.select((i < 2) | (i - 2 >= n), -1, a[i - 2]))
    x = floats(size)
    for result in run(tk.Schedule([a], [inside, outside]), x, auto=auto):
        assert_array_equal(result, np.pad(x, 2, constant_values=-1))


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("backend", ["native", "portable"])
def test_an_index_from_data_is_checked(backend, auto):
    table, keys = tk.placeholder((10,), F32, "table"), tk.placeholder((21,), I32)
    found = tk.compute((21,), lambda i: table[keys[i]])
    guarded = tk.compute((21,), lambda i: tk.select(keys[i] >= 0, table[keys[i]], 99))
    options = {"backend": backend, "auto": auto, "guard": True}
    plain, careful = (
        tk.build(tk.Schedule([table, keys], [t]), **options) for t in (found, guarded)
    )
    x, k = floats(10), integers(21, low=0)
    assert_array_equal(plain(x, k), x[k])
    k[20] = -1
    assert_array_equal(careful(x, k), np.where(k >= 0, x[k], 99))
    for k[20] in (-1, 10):
        with refuses(r"test_language.py:\d+: an index into table is outside axis 0"):
            plain(x, k)


def test_data_may_bound_a_reduction():
    starts, values = tk.placeholder((4,), I32), tk.placeholder((tk.var(),), F32)

    def row(i):
        k = tk.reduce_axis(starts[i], starts[i + 1])
        return tk.sum(values[k], k)

    s = tk.Schedule([starts, values], [tk.compute((3,), row)])
    sums = run(s, np.array([0, 2, 2, 5], np.int32), np.arange(5, dtype=np.float32), auto=True)
    assert_array_equal(sums, [1, 0, 9])


@pytest.mark.parametrize(
    ("size", "index", "example"),
    [
        (8, lambda i: i + 1, r"a\[i \+ 1\] is out of bounds: with i = 7, it is a\[8\]"),
        (8, lambda i: i - 1, r"with i = 0, it is a\[-1\]"),
        (8, lambda i: i * i, r"with i = \d, it is a\[\d+\]"),
        (8, lambda i: 8, r"it is a\[8\], and the shape is \[8\]"),
        (tk.var("n"), lambda i: i + 1, r"with n = 1, i = 0, it is a\[1\]"),
    ],
)
def test_an_access_that_is_certainly_out_of_bounds_is_refused_with_an_example(size, index, example):
    a = tk.placeholder((size,), F32, "a")
    with refuses(example):
        tk.compute((size,), lambda i: a[index(i)])


def test_an_access_that_some_sizes_put_out_of_bounds_refuses_those_calls():
    a, b = tk.placeholder((tk.var("n"),), F32, "a"), tk.placeholder((tk.var("m"),), F32, "b")
    add = tk.build(tk.Schedule([a, b], [tk.compute(a.shape, lambda i: a[i] + b[i])]), guard=True)
    assert_array_equal(add(floats(3), floats(4)), floats(3) + floats(4)[:3])
    with refuses(r"b\[i\] would be outside axis 0, with n = 4 and m = 3"):
        add(floats(4), floats(3))


A, K = tk.placeholder((4, 4), F32, "a"), tk.reduce_axis(4, "k")
MISTAKES = {
    "has 2 axes, and is given 3": lambda: A[0, 0, 0],
    "an index into a is Float": lambda: A[0.5, 0],
    "uses k outside any reduction": lambda: tk.compute((4,), lambda i: A[i, K]),
    "the shape has 1 axes": lambda: tk.compute((4,), lambda i, j: A[i, j]),
    "Python cannot test": lambda: tk.compute((4,), lambda i: 1 if A[i, 0] > 0 else 0),
    "bitwise operation is Float": lambda: A[0, 0] & 1,
    "i is not a reduce_axis": lambda: tk.sum(A[0, 0], A.axes[0]),
    "reduced over twice": lambda: tk.sum(tk.sum(A[K, K], K), K),
    "a size is -1": lambda: tk.placeholder((-1,)),
    "a width is 2048": lambda: tk.Int(2048),
    "expected an expression": lambda: tk.compute((4,), lambda i: None),
    "placeholder a, which is not among": lambda: tk.Schedule([], [tk.compute((), lambda: A[0, 0])]),
    "give it a dtype": lambda: tk.compute((), lambda: tk.cast(tk.Int(2047), A[0, 0]) + 1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_cites_its_line(message):
    line = inspect.getsourcelines(MISTAKES[message])[1]
    with refuses(rf"test_language.py:{line}: error: .*{message}"):
        MISTAKES[message]()


def test_long_pipelines_and_deep_expressions():
    a = last = tk.placeholder((50,), I32)
    for _ in range(150):
        last = tk.compute((50,), lambda i, t=last: t[i] + t[49 - i], dtype=I32)

    def deep(i):
        x = a[i]
        for _ in range(300):
            x = tk.select(x > 0, x - 1, x + 3).astype(I32)
        return x + sum(a[i] for _ in range(1000))

    x = expected = integers(50)
    walked = x.copy()
    for _ in range(150):
        expected = expected + expected[::-1]
    for _ in range(300):
        walked = np.where(walked > 0, walked - 1, walked + 3)
    chain, nested = tk.build(tk.Schedule([a], [last, tk.compute((50,), deep, dtype=I32)]))(x)
    assert_array_equal(chain, expected)
    assert_array_equal(nested, walked + 1000 * x)
    with refuses("nested more than"):
        sum((A[0, 0],) * 30_000)


def test_a_table_is_part_of_the_kernel():
    squares = tk.constant(np.arange(300, dtype=np.int32) ** 2)
    halves = tk.constant([0.5, -0.3], tk.Fixed(8, 2))
    keys = np.arange(0, 250, 7, dtype=np.uint8)
    assert_array_equal(
        evaluate(lambda k: squares[k] + halves[k & 1], keys),
        keys.astype(int) ** 2 + np.where(keys & 1, -0.5, 0.5),
    )


def test_a_kernel_is_an_ordinary_module(tmp_path):
    s, *_ = matmul(tk.var("n"))
    tk.build(s, targets=["x86-64", "aarch64-linux", "portable"]).save(tmp_path / "k.tenon")
    x, w = floats(30, 9), floats(9, 21)
    for backend in ("native", "portable"):
        assert_array_equal(tenon.load(tmp_path / "k.tenon", backend=backend).main(x, w), x @ w)
