from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toolbox import VECTORS, assert_products_stay_in_registers

from sample_kernels import F32, I32, blur, correlate, floats, integers, matmul, refuses, run
from tenon import kernel as tk

SAMPLES = Path(__file__).parent / "samples"


def check_matmul(s, m=13, k=9, n=21):
    x, w = floats(m, k), floats(k, n)
    assert_array_equal(run(s, x, w), x @ w)


def check_blur(s, height=11, width=19):
    x = integers(height + 2, width + 2)
    assert_array_equal(run(s, x), correlate(x, np.ones((3, 3), np.int32)))


@pytest.mark.parametrize("tail", ["guard", "peel", "overlap"])
@pytest.mark.parametrize("factors", [(4, 8), (5, 16), (20, 24)])
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_a_register_tile_with_any_tail(tail, factors, is_symbolic):
    s, _, _, c, k = matmul(tk.var("m"), 9, tk.var("n")) if is_symbolic else matmul()
    _, _, i, j = s[c].tile(*c.axes, *factors, tail=tail)
    s[c].reorder(k, i, j)
    s[c].unroll(i)
    s[c].vectorize(j)
    check_matmul(s)
    assert "check (" not in tk.emit(s, "loops")


def test_the_nest_reads_as_loops():
    s, _, rows, out = blur(16, 32)
    y, x = out.axes
    strip, y = s[out].split(y, 8)
    s[out].parallel(strip)
    s[out].vectorize(x)
    s[rows].compute_at(s[out], strip)
    assert str(s).splitlines() == [
        "parallel for y_outer in range(2):",
        "  allocate rows: Int(32)[10, 32] from [8 * y_outer, 0]",
        "  for y in range(8 * y_outer, 8 * y_outer + 10):",
        "    for x in range(32):",
        "      rows[y, x] = Int(32)(image[y, x] + image[y, x + 1] + image[y, x + 2])",
        "  for y_inner in range(8):",
        "    vectorized for x in range(32):",
        "      out[8 * y_outer + y_inner, x] = Int(32)(rows[8 * y_outer + y_inner, x]"
        " + rows[8 * y_outer + y_inner + 1, x] + rows[8 * y_outer + y_inner + 2, x])",
    ]
    check_blur(s, 16, 32)


def test_a_sliding_window_computes_each_element_once():
    def reads(slides):
        s, _, rows, out = blur()
        s[rows].compute_at(s[out], out.axes[0])
        if slides:
            s[rows].store_root()
            assert "Int(32)[4, 19], circular" in str(s)
        check_blur(s)
        return tk.build(s, count_reads=True)(integers(13, 21))[1].sum()

    assert (reads(True), reads(False)) == (3 * 13 * 19, 3 * 3 * 11 * 19)


def test_caches_panels_and_prefetches():
    s, a, b, c, k = matmul(tk.var("m"), 40, 50)
    total = s.cache_write(c)
    packed = s.cache_read(b, [total])
    block, _, _, _ = s[c].tile(*reversed(c.axes), 24, 4)
    s[total].compute_at(s[c], s[c].loops[1])
    s[packed].compute_at(s[c], block)
    s[packed].store_in_panels(1, 8)
    depth, step = s[total].split(k, 16)
    s[total].reorder(depth, step, *total.axes)
    s[total].unroll(total.axes[0])
    s[total].vectorize(total.axes[1])
    s[total].prefetch(a, depth)
    s[c].parallel(block)
    assert "prefetch" in tk.emit(s, "loops")
    check_matmul(s, 10, 40, 50)


@pytest.mark.parametrize("size", [0, 3, 100])
def test_rfactor_lets_a_sum_use_vectors_and_threads(size):
    a = tk.placeholder((tk.var("n"),), I32)
    k = tk.reduce_axis(a.shape[0], "k")
    total = tk.compute((), lambda: tk.sum(a[k] * a[k], k), "total", I32)
    s = tk.Schedule([a], [total])
    chunk, rest = s[total].split(k, 40)
    chunks = s.rfactor(total, chunk)
    lanes = s.rfactor(chunks, s[chunks].split(rest, 8)[1], -1)
    s[lanes].reorder(*lanes.reduce_axes, lanes.axes[1])
    s[lanes].vectorize(lanes.axes[1])
    s[lanes].parallel(lanes.axes[0])
    x = integers(size)
    assert run(s, x) == x @ x


def test_inlining_never_changes_a_rounding():
    a = tk.placeholder((200,), F32)
    k = tk.reduce_axis(200)
    squares = tk.compute((200,), lambda i: a[i] * a[i])
    s = tk.Schedule([a], [tk.compute((), lambda: tk.sum(squares[k], k))])
    x = np.random.default_rng(0).random(200, np.float32)
    before = run(s, x)
    s[squares].inline()
    assert run(s, x) == before


def refusals():
    def on_matmul(step):
        return matmul, lambda s, a, b, c, k: step(s, c, k), check_matmul

    def on_blur(step):
        return blur, lambda s, image, rows, out: step(s, rows, out), check_blur

    return {
        r"parallel\(c, k\).*dependence.*k = 0.*rfactor": on_matmul(
            lambda s, c, k: s[c].parallel(k)
        ),
        r"vectorize\(c, k\).*dependence": on_matmul(lambda s, c, k: s[c].vectorize(k)),
        r"split\(c, k.*add to a total": on_matmul(lambda s, c, k: s[c].split(k, 2, tail="overlap")),
        r"split\(c, k.*factor is 0": on_matmul(lambda s, c, k: s[c].split(k, 0)),
        r"split\(c, j.*factor is -1": on_matmul(lambda s, c, k: s[c].tile(*c.axes, 2, -1)),
        "k is not directly within i": on_matmul(lambda s, c, k: s[c].fuse(c.axes[0], k)),
        "only one of j and k": on_matmul(lambda s, c, k: s[c].fuse(c.axes[1], k)),
        "k is listed twice": on_matmul(lambda s, c, k: s[c].reorder(k, k)),
        r"inline\(c\).*is an output": on_matmul(lambda s, c, k: s[c].inline()),
        "i is not a loop of a reduction": on_matmul(lambda s, c, k: s.rfactor(c, c.axes[0])),
        "y is not a loop of out.*another": on_blur(lambda s, r, out: s[out].unroll(r.axes[0])),
        "compute_at comes first": on_blur(lambda s, r, out: s[r].store_at(out, out.axes[0])),
        "rows does not read rows": on_blur(lambda s, r, out: s[r].compute_at(r, r.axes[0])),
        "out does not read image": on_blur(lambda s, r, out: s.cache_read("image", [out])),
    }


@pytest.mark.parametrize("message", refusals())
def test_an_illegal_step_says_why_and_leaves_the_schedule_usable(message):
    program, step, check = refusals()[message]
    s, *parts = program()
    before = str(s), s.steps
    with refuses(rf"test_schedules.py:\d+: error: .*{message}"):
        step(s, *parts)
    assert (str(s), s.steps) == before
    check(s)


def test_a_step_is_refused_if_it_breaks_an_earlier_one():
    s, _, rows, out = blur()
    y, x = out.axes
    s[rows].compute_at(s[out], x)
    s[rows].store_at(s[out], y)
    with refuses("parallel loop x of out would share the storage of rows"):
        s[out].parallel(x)
    with refuses("rows would be computed within the vectorized loop x"):
        s[out].vectorize(x)
    with refuses("not around x of out"):
        s[out].reorder(x, y)
    s[out].split(y, 4)
    with refuses("because it has been split"):
        s[out].parallel(y)
    check_blur(s)


def test_an_ordered_reduction_keeps_its_order():
    a = tk.placeholder((3, 4), I32)
    p, q = tk.reduce_axis(3, "p"), tk.reduce_axis(4, "q")
    horner = tk.comm_reducer(lambda total, x: 3 * total + x, 0, commutative=False)
    out = tk.compute((), lambda: horner(a[p, q], [p, q]), "out")
    s = tk.Schedule([a], [out])
    with refuses("other order; the reduction is not commutative"):
        s[out].reorder(q, p)
    with refuses("not commutative"):
        s.rfactor(out, p)
    s[out].split(s[out].fuse(p, q), 5)
    x = integers(3, 4)
    assert run(s, x) == np.polyval(x.ravel(), 3)


def test_unrolling_has_a_budget():
    s, _, _, c, _ = matmul(tk.var("m"), 9, 5000)
    with refuses("no constant bound"):
        s[c].unroll(c.axes[0])
    with refuses("more than 2048 copies"):
        s[c].unroll(c.axes[1])


def test_a_tuned_schedule_is_printed_saved_and_replayed(tmp_path, capsys):
    s, *_ = matmul(tk.var("m"), 64, 96)
    tuned = tk.tune(s, seconds=1, sizes={"m": 50})
    assert "tuning [###" in capsys.readouterr().err
    assert "vectorized" in str(tuned)
    assert "vectorized" not in str(s)
    tuned.save(tmp_path / "saved")
    again = matmul(tk.var("m"), 64, 96)[0].load(tmp_path / "saved")
    assert str(again) == str(tuned)
    check_matmul(again, 17, 64, 96)
    with refuses("the var m needs a value"):
        tk.tune(s, seconds=1)


def test_a_stored_schedule_of_version_1_replays():
    s = matmul()[0].load(SAMPLES / "matmul-v1.schedule")
    assert s.steps == (SAMPLES / "matmul-v1.schedule").read_text()
    check_matmul(s)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", " \r\n\r\n")])
def test_a_schedule_that_an_editor_saved_again_replays(encoding, newline, tmp_path):
    text = (SAMPLES / "matmul-v1.schedule").read_text()
    (tmp_path / "edited").write_bytes(text.replace("\n", newline).encode(encoding))
    assert matmul()[0].load(tmp_path / "edited").steps == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a saved schedule"),
        ("tenon-schedule 2\nend\n", "version 2"),
        ("tenon-schedule 1\nparallel c i\n", "cut short"),
        ("tenon-schedule 1\nparallel c i\nexplode c\nend\n", "no such primitive"),
        ("tenon-schedule 1\nsplit c i\nend\n", "argument is missing"),
        ("tenon-schedule 1\nsplit d i 2 guard\nend\n", "nothing named d"),
    ],
)
def test_a_bad_saved_schedule_changes_nothing(text, message):
    s = matmul()[0]
    with refuses(message):
        s.replay(text)
    assert s.steps == matmul()[0].steps


@pytest.mark.parametrize("shape", [(1, 300, 70), (200, 70, 1), (130, 600, 75), (7, 5000, 33)])
def test_the_automatic_schedule_of_a_product(shape):
    s, *_ = matmul(*shape)
    chosen = tk.auto_schedule(s)
    assert "vectorized" in str(chosen)
    check_matmul(chosen, *shape)


@pytest.mark.parametrize("target", VECTORS)
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (3, 2), (5, 1), (7, 2)])
def test_the_automatic_schedule_of_a_convolution_does_not_spill(size, stride, target):
    side = 19 * stride + size
    x, w = floats(16, side, side), floats(64, 16, size, size)
    image, taps = tk.placeholder(x.shape, F32), tk.placeholder(w.shape, F32)
    c, r, k = tk.reduce_axis(16), tk.reduce_axis(size), tk.reduce_axis(size)
    out = tk.compute(
        (64, 20, 20),
        lambda f, i, j: tk.sum(
            image[c, stride * i + r, stride * j + k] * taps[f, c, r, k], [c, r, k]
        ),
    )
    s = tk.Schedule([image, taps], [out])
    assert_products_stay_in_registers(tk.emit(s, "asm", target), target)
    expected = [sum(correlate(*pair, stride) for pair in zip(x, f, strict=True)) for f in w]
    assert_array_equal(run(tk.auto_schedule(s, target), x, w), expected)


def test_the_automatic_schedule_fuses_a_pipeline():
    s, image, rows, _ = blur(300, 500)
    assert "allocate" not in str(tk.auto_schedule(s))
    check_blur(tk.auto_schedule(s), 300, 500)

    roots = tk.compute(rows.shape, lambda y, x: tk.sqrt(abs(rows[y, x])))
    s = tk.Schedule([image], [tk.compute((300, 500), lambda y, x: roots[y, x] - roots[y + 2, x])])
    assert "circular" in str(tk.auto_schedule(s))
    assert_array_equal(run(s, integers(302, 502), auto=True), run(s, integers(302, 502)))

    _, a, b, c, _ = matmul(64, 64, 64)
    relu = tk.compute(c.shape, lambda i, j: tk.maximum(c[i, j] + b[0, j], 0), "relu")
    s = tk.Schedule([a, b], [relu])
    assert "c" not in [stage.name for stage in tk.auto_schedule(s).stages]
    x = floats(64, 64)
    assert_array_equal(run(s, x, x, auto=True), np.maximum(x @ x + x[0], 0))


def test_the_automatic_schedule_blocks_a_long_sum():
    a = tk.placeholder((tk.var("n"),), F32)
    k = tk.reduce_axis(a.shape[0])
    total = tk.build(tk.Schedule([a], [tk.compute((), lambda: tk.sum(a[k], k))]), guard=True)
    assert total(np.full(3_000_001, 0.1, np.float32)) == pytest.approx(300_000.1, rel=1e-5)
