import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sample_kernels import F32, I32, floats, integers, refuses, run, simulate
from tenon import kernel as tk


def insertion_sort(a):
    with tk.stage("sort"), tk.for_(1, a.shape[0]) as i:
        key, j = tk.scalar(a[i], "key"), tk.scalar(i - 1, "j")
        with tk.while_(j >= 0):
            with tk.if_(a[j] <= key):
                tk.break_()
            a[j + 1] = a[j]
            j.v -= 1
        a[j + 1] = key


@tk.def_
def sign(x):
    with tk.if_(x < 0):
        tk.return_(tk.const(-1, tk.Int(2)))
    with tk.elif_(x == 0):
        tk.return_(0)
    return 1


@tk.def_(dtype=I32)
def find(a, wanted):
    with tk.for_(a.shape[0]) as i, tk.if_(a[i] == wanted):
        tk.return_(i)
    return -1


def histogram(a):
    counts = tk.zeros((19,), I32, "counts")
    with tk.for_(a.shape[0]) as i:
        counts[a[i] + 9] += 1
    return counts, i


@pytest.mark.parametrize("auto", [False, True])
def test_an_update_leaves_what_was_read_before_it_and_the_input(auto):
    a = tk.placeholder((tk.var(),), I32)
    before = tk.compute(a.shape, lambda i: a[i])
    insertion_sort(a)
    after = tk.compute(a.shape, lambda i: a[i] - before[i], dtype=I32)
    x = integers(30)
    ordered, difference = run(tk.Schedule([a], [a, after]), x, auto=auto)
    assert_array_equal(x, integers(30))
    assert_array_equal(ordered, np.sort(x))
    assert_array_equal(difference, np.sort(x) - x)


def test_sub_functions_return_from_anywhere():
    a = tk.placeholder((30,), I32)
    out = tk.compute((30,), lambda i: 100 * sign(a[i]) + find(a, i), dtype=I32)
    x = integers(30)
    places = [list(x).index(i) if i in x else -1 for i in range(30)]
    assert_array_equal(run(tk.Schedule([a], [out]), x), 100 * np.sign(x) + places)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(("value", "expected"), [(0, 5), (1, 20), (2, 30), (3, 40)])
def test_just_one_branch_runs(value, expected, is_nested):
    a = tk.placeholder((), I32)

    def branches():
        with tk.if_(a == 0):
            a.v = 5
        with tk.elif_((a == 1) | (a == 5)):
            a.v = 20
        with tk.elif_(a == 2):
            a.v = 30
        with tk.else_():
            a.v = 40

    if is_nested:
        with tk.stage():
            branches()
    else:
        branches()
    assert run(tk.Schedule([a], [a]), np.int32(value)) == expected


def test_steps_locals_and_update():
    a = tk.placeholder((10,), F32)
    out = tk.zeros((10,))
    with tk.stage():
        doubled = tk.compute((10,), lambda i: 2 * a[i])
        with tk.for_(9, -1, -3) as i:
            out[i] = doubled[9 - i]
    tk.update(out, lambda i: out[i] + tk.select(i > 0, out[i - 1], 0))
    x, expected = floats(10), np.zeros(10)
    expected[9::-3] = 2 * x[::3]
    s = tk.Schedule([a], [out])
    assert_array_equal(run(s, x), expected.cumsum())
    assert "allocate zeros" not in str(s)  # each update is in place


def test_dependences_decide_which_loops_may_change():
    a = tk.placeholder((12, 12), I32, "a")
    with tk.stage("wave"), tk.for_(1, 12, name="y") as y, tk.for_(11, name="x") as x:
        a[y, x] += a[y - 1, x + 1]
    s = tk.Schedule([a], [a])
    expected = run(s, integers(12, 12))
    with refuses(r"parallel\(wave, y\).*iterations \(y = \d+, x = \d+\) and .* a_2\[\d+, \d+\]"):
        s["wave"].parallel(y)
    with refuses("other order"):
        s["wave"].reorder(x, y)
    outer, inner = s["wave"].split(x, 4)
    s["wave"].parallel(outer)
    s["wave"].vectorize(inner)
    assert_array_equal(run(s, integers(12, 12)), expected)


def test_a_histogram_is_serial_and_checked():
    a = tk.placeholder((50,), I32)
    counts, i = histogram(a)
    s = tk.Schedule([a], [counts])
    with refuses("dependence"):
        s[counts].parallel(i)
    assert_array_equal(run(s, integers(50)), np.bincount(integers(50) + 9, minlength=19))
    with refuses("an index into counts is outside"):
        run(s, 2 * integers(50))


def test_mistakes_leave_no_scope_open():
    a = tk.placeholder((4,), I32)
    with refuses("does not follow an if_"), tk.stage(), tk.else_():
        pass
    with refuses("break_ is outside"):
        tk.break_()
    with refuses("with i = 4"), tk.for_(5) as i:
        a[i] = 1
    with refuses("uses i outside its loop"):
        a[0] = i
    with tk.stage():
        local = tk.scalar(1, "local")
        a[0] = local
    with refuses("uses local outside the scope"):
        a[1] = local
    assert_array_equal(run(tk.Schedule([a], [a]), np.zeros(4, np.int32)), [1, 0, 0, 0])


def test_imperative_stages_reach_hls(tmp_path):
    a = tk.placeholder((30,), I32, "a")
    found = tk.compute((30,), lambda i: sign(a[i]) * find(a, i), "found")
    counts, _ = histogram(a)
    insertion_sort(a)
    simulate(tk.Schedule([a], [a, found, counts]), tmp_path, integers(30))
