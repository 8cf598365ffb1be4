import hashlib
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sample_kernels import (
    F32,
    I32,
    blur,
    correlate,
    floats,
    integers,
    matmul,
    refuses,
    run,
    simulate,
)
from tenon import kernel as tk

IMAGE, TAPS = integers(6, 6, low=-(2**31), high=2**31), integers(3, 3, low=-(2**31), high=2**31)


def convolution():
    image, taps = tk.placeholder((6, 6), I32, "image"), tk.placeholder((3, 3), I32, "taps")
    r, c = tk.reduce_axis(3, "r"), tk.reduce_axis(3, "c")
    out = tk.compute(
        (4, 4), lambda y, x: tk.sum(image[y + r, x + c] * taps[r, c], axis=[r, c]), "out", dtype=I32
    )
    return tk.Schedule([image, taps], [out]), image, out


@pytest.mark.parametrize("buffers", [0, 1, 2])
def test_a_convolution_with_reuse_buffers(buffers, tmp_path):
    s, source, out = convolution()
    for axis in out.axes[:buffers]:
        source = s.reuse_at(source, out, axis)
    s[out].pipeline(out.axes[1])
    assert_array_equal(run(s, IMAGE, TAPS), correlate(IMAGE, TAPS))
    reads = tk.build(s, count_reads=True)(IMAGE, TAPS)[1]
    assert (reads.sum(), reads.max()) == ((36, 1) if buffers else (144, 9))
    project = simulate(s, tmp_path, IMAGE, TAPS)
    assert project.inputs[0] == ("image", 36, reads.sum())
    assert "#pragma HLS pipeline II=1" in project.source
    assert "csynth_design" in project.files["kernel.tcl"]


def test_the_report_gives_bits_and_intervals():
    s, image, out = convolution()
    s[out].pipeline(out.axes[1])
    assert tk.hls_project(s).pipelines[0][1:] == (1, 9, "9 accesses to image on 1 port")
    s.reuse_at(s.reuse_at(image, out, out.axes[0], "lines"), out, out.axes[1], "window")
    s.partition("taps")
    project = tk.hls_project(s)
    assert project.pipelines[0].estimated_interval == 1
    assert [b.bits for b in project.buffers if b.kind == "reuse buffer"] == [18 * 32, 9 * 32]
    assert "estimate" in project.report

    s, _, _, c, k = matmul()
    s[c].pipeline(k)
    assert tk.hls_project(s).pipelines[0][2:] == (4, "a recurrence through c_total")


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::3])
def test_primitives_compose_in_any_order(order):
    s, image, out = convolution()
    steps = [
        lambda: s.reuse_at(s.reuse_at(image, out, s[out].loops[-4]), out, s[out].loops[-3]),
        lambda: s[out].parallel(s[out].split(out.axes[0], 3)[0]),
        lambda: s.buffer_at(out, s[out].loops[-4]),
        lambda: (s[out].pipeline(out.axes[1]), s.partition("taps", "cyclic", 2, 2)),
    ]
    for k in order:
        steps[k]()
    assert_array_equal(run(s, IMAGE, TAPS), correlate(IMAGE, TAPS))
    assert "type=cyclic factor=2 dim=2" in tk.emit_hls(s)


@pytest.mark.parametrize("edge", ["clamp", "zero"])
def test_reuse_at_the_edges(edge, tmp_path):
    image = tk.placeholder((7, 9), I32, "image")

    def at(y, x):
        if edge == "clamp":
            return image[tk.clamp(y, 0, 6), tk.clamp(x, 0, 8)]
        return tk.select(tk.all(y >= 0, y < 7, x >= 0, x < 9), image[y, x], 0)

    out = tk.compute(
        (7, 9), lambda y, x: sum(at(y + r - 1, x + c - 1) for r, c in np.ndindex(3, 3)), "out", I32
    )
    s = tk.Schedule([image], [out])
    s.reuse_at(s.reuse_at(image, out, out.axes[0]), out, out.axes[1])
    x = integers(7, 9)
    padded = np.pad(x, 1, "edge" if edge == "clamp" else "constant")
    assert_array_equal(run(s, x), correlate(padded, np.ones((3, 3), np.int32)))
    assert (tk.build(s, count_reads=True)(x)[1] == 1).all()
    simulate(s, tmp_path, x)


def test_a_reuse_buffer_that_cannot_apply_says_why():
    s, a, _, c, k = matmul()
    with refuses("nothing to reuse: the window of a is 1 wide"):
        s.reuse_at(a, c, k)
    with refuses("none of the indices into a move with j"):
        s.reuse_at(a, c, c.axes[1])
    s, image, out = convolution()
    s.reuse_at(image, out, out.axes[0])
    with refuses("parallel loop y"):
        s[out].parallel(out.axes[0])
    with refuses("out does not read image"):
        s.reuse_at(image, out, out.axes[1])
    with refuses("dimension, counted from 1, is 3"):
        s.partition(image, "block", 3, 2)


def test_streams_make_a_dataflow_region(tmp_path):
    s, image, rows, out = blur()
    with refuses("stream rows would be read in 3 places"):
        s.stream(rows)
    s.reuse_at(rows, out, out.axes[0])
    s.reuse_at(image, rows, rows.axes[1])
    s.to(rows, out, fifo_depth=4)
    s.stream(image)
    s.stream(out)
    with refuses("not be read in the order"):
        s[rows].reorder(*reversed(rows.axes))
    x = integers(13, 21)
    assert_array_equal(run(s, x), correlate(x, np.ones((3, 3), np.int32)))
    source = simulate(s, tmp_path, x).source
    for pragma in ("dataflow", "stream variable=rows depth=4", "interface mode=axis port=image"):
        assert f"#pragma HLS {pragma}" in source


@pytest.mark.parametrize(
    ("index", "message"),
    [(lambda i: i // 2, "more than once"), (lambda i: i + 1, "not every element")],
)
def test_each_element_of_a_stream_is_read_once(index, message):
    a = tk.placeholder((9,), I32)
    with refuses(message):
        tk.Schedule([a], [tk.compute((8,), lambda i: a[index(i)])]).stream(a)


def test_names_become_identifiers_and_floats_and_schedules_survive(tmp_path):
    n = tk.var("n")
    a, b = tk.placeholder((n, 6), F32, "int"), tk.placeholder((), F32, "2 µs__x")
    k = tk.reduce_axis(6, "for")
    first = tk.compute(
        (n,), lambda std: tk.max(a[std, k], k) + tk.sum(tk.exp(a[std, k] / 9), k), "t"
    )
    second = tk.compute((n,), lambda t: tk.minimum(first[t], b) * first[n - 1 - t] + t, "t")
    s = tk.Schedule([a, b], [second])
    outer, inner = s[second].split(second.axes[0], 4, tail="peel")
    s[second].unroll(inner)
    s[first].compute_at(second, outer)
    with refuses("the var n needs a value"):
        tk.emit_hls(s)
    project = simulate(s, tmp_path, floats(10, 6), np.float32(12), sizes={n: 10}, name="my kernel")
    assert project.name == "my_kernel"
    with refuses("hardware cannot call the host function f"):
        tk.emit_hls(tk.Schedule([], [tk.compute((), lambda: tk.call("f"))]))


PROGRAM = """
import random, sys
junk = [bytearray(random.randrange(5000)) for _ in range(random.randrange(2000))][::3]
from tenon import kernel as tk
for _ in range(random.randrange(20)):
    tk.compute((3,), lambda i: i)
image, r = tk.placeholder((12, 16), tk.UInt(4), "t"), tk.reduce_axis(3, "r")
words = tk.pack(image, 2, 1, "t")
first = tk.compute((10, 8), lambda y, x: tk.sum(words[y + r, x], r), "t")
out = tk.compute((8, 6), lambda y, x: tk.sum(first[y + r, x + r], r), "t")
s = tk.Schedule([image], [out])
s.reuse_at(words, first, first.axes[0])
s.reuse_at(s.reuse_at(first, out, out.axes[0]), out, out.axes[1])
kernel = tk.build(s, targets=["host", "portable"])
print(s, *tk.hls_project(s).files.values(), kernel([range(16)] * 12), flush=True)
kernel.save(sys.argv[1])
"""


@pytest.mark.parametrize("processes", [4, pytest.param(50, marks=pytest.mark.full)])
def test_output_depends_on_no_address(processes, tmp_path):
    path = tmp_path / "k.tenon"

    def digest(number):
        environment = {
            **os.environ,
            "MALLOC_PERTURB_": str(1 + 5 * number),
            "MALLOC_TOP_PAD_": str(4096 * number),
            "PYTHONHASHSEED": str(number),
        }
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM, path], env=environment, capture_output=True, check=True
        )
        return hashlib.sha256(done.stdout + path.read_bytes()).digest()

    assert len(set(map(digest, range(processes)))) == 1
