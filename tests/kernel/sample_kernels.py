"""Programs and checks that the kernel language's tests share."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon import kernel as tk

F32, I32 = tk.Float(32), tk.Int(32)


def integers(*shape, low=-9, high=10, dtype=np.int32):
    """Small enough that float sums of them are exact in any order."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def floats(*shape):
    return integers(*shape, dtype=np.float32)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def run(schedule, *inputs, auto=False):
    """The results, which native code and portable code must agree on, under guard."""
    native = tk.build(schedule, guard=True, threads=3, auto=auto)(*inputs)
    portable = tk.build(schedule, guard=True, backend="portable", auto=auto)(*inputs)
    for ours, theirs in zip(as_tuple(native), as_tuple(portable), strict=True):
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-6)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return native


def evaluate(function, *arrays, dtypes=None, dtype=None):
    """`function` of each element, both plainly and as the automatic schedule does it."""
    dtypes = dtypes or [array.dtype for array in arrays]
    inputs = [tk.placeholder(np.shape(x), t) for x, t in zip(arrays, dtypes, strict=True)]
    out = tk.compute(inputs[0].shape, lambda *i: function(*(x[i] for x in inputs)), "out", dtype)
    schedule = tk.Schedule(inputs, [out])
    result = run(schedule, *arrays)
    np.testing.assert_array_equal(run(schedule, *arrays, auto=True), result)
    return result


def refuses(pattern):
    return pytest.raises(tenon.Error, match=pattern)


def matmul(m=13, k=9, n=21):
    a, b = tk.placeholder((m, k), F32, "a"), tk.placeholder((k, n), F32, "b")
    r = tk.reduce_axis(k, "k")
    c = tk.compute((m, n), lambda i, j: tk.sum(a[i, r] * b[r, j], axis=r), "c")
    return tk.Schedule([a, b], [c]), a, b, c, r


def blur(height=11, width=19):
    image = tk.placeholder((height + 2, width + 2), I32, "image")
    rows = tk.compute(
        (height + 2, width),
        lambda y, x: image[y, x] + image[y, x + 1] + image[y, x + 2],
        "rows",
        I32,
    )
    out = tk.compute(
        (height, width), lambda y, x: rows[y, x] + rows[y + 1, x] + rows[y + 2, x], "out", I32
    )
    return tk.Schedule([image], [out]), image, rows, out


def correlate(image, taps, stride=1, dilation=1):
    span = [(size - 1) * dilation + 1 for size in taps.shape]
    windows = np.lib.stride_tricks.sliding_window_view(image, span)
    return (windows[::stride, ::stride, ::dilation, ::dilation] * taps).sum(
        (2, 3), dtype=image.dtype
    )


def simulate(schedule, folder, *inputs, **options):
    """Compiles the HLS output, and runs its test bench against the CPU's results."""
    package = Path(importlib.util.find_spec("hls4ml").origin).parent
    project = tk.hls_project(schedule, **options)
    project.write(folder, inputs)
    headers = package / "templates" / "vivado" / "ap_types"
    sources = [
        "-include",
        f"{project.name}.cpp",
        f"{project.name}_test.cpp",
    ]  # the headers are read once
    compiled = subprocess.run(
        ["g++", "-std=c++14", "-w", "-isystem", headers, *sources, "-o", "bench"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert compiled.returncode == 0, compiled.stderr[:4000] + project.source
    ran = subprocess.run(["./bench"], cwd=folder, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "passed\n", ""), (
        ran.stdout + project.source
    )
    return project
