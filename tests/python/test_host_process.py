"""Compiling takes nothing from the state of its process, and leaves nothing behind in it."""

import contextlib
import ctypes
import gc
import os
import platform

import numpy as np
import pytest

import tenon
from onnx_graphs import Graph, noise
from processes import sigint_soon
from tenon import kernel as tk
from test_convolutions import block, images

LIBC, LIBM = ctypes.CDLL(None), ctypes.CDLL("libm.so.6")

# Bits of MXCSR, which is the last word of glibc's fenv_t.
FLOAT_MODES = {"flushing": 0x8040, "down": 0x2000, "up": 0x4000, "to_zero": 0x6000}


@contextlib.contextmanager
def float_mode(name):
    if platform.machine() != "x86_64":
        pytest.skip("sets the control register of x86-64")
    before, after = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(before)
    changed = (ctypes.c_uint32 * 8)(*before[:7], before[7] | FLOAT_MODES[name])
    LIBM.fesetenv(changed)
    try:
        yield
    finally:
        LIBM.fegetenv(after)
        LIBM.fesetenv(before)
    assert after[7] >> 6 == changed[7] >> 6


LITERALS = """func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<2xbf16>) {
  %a = stablehlo.constant dense<[1.0e-38, 0.1, -0.7, 1.0e-44]> : tensor<4xf32>
  %b = stablehlo.constant dense<[0.3, 3.0, 7.0, 0.9]> : tensor<4xf32>
  %q = stablehlo.divide %a, %b : tensor<4xf32>
  %y = stablehlo.add %x, %q : tensor<4xf32>
  %h = stablehlo.constant dense<[0.1, 1.0e-39]> : tensor<2xbf16>
  return %y, %h : tensor<4xf32>, tensor<2xbf16>
}"""


def literals_in_a_kernel():
    x = tk.placeholder((4,), tk.Float(32), "x")
    y = tk.compute((4,), lambda i: x[i] * 0.1 + tk.cast(tk.Float(32), 1e-40) - 0.7, "y")
    return tk.build(tk.Schedule([x], [y]))


@pytest.mark.parametrize("mode", FLOAT_MODES)
def test_the_floating_point_mode_changes_no_byte(mode, tmp_path):
    g = Graph()
    network = g.model(block(g, images(g, 32, 16, 16), 32))
    g = Graph()
    weight = noise(64, 48) * np.float32([1, 1e-38, 1e-42] * 16)
    product = g.model(g.op("MatMul", g.input("x", noise(2, 64)), weight))
    x = np.zeros(4, np.float32)

    def everything():
        for built in (
            tenon.compile(LITERALS),
            tenon.compile(network, threads=1),
            tenon.compile(product, quantize="int4", threads=1),
            tenon.compile(product, quantize="int8"),
            literals_in_a_kernel(),
        ):
            built.save(tmp_path / "m.tenon")
            yield (tmp_path / "m.tenon").read_bytes()
        yield tenon.compile(LITERALS, backend="reference").main(x)[0].tobytes()

    with float_mode(mode):
        found = list(everything())
    assert [a == b for a, b in zip(found, everything(), strict=True)] == [True] * 6


@pytest.mark.parametrize("mode", FLOAT_MODES)
def test_the_floating_point_mode_changes_no_number_that_python_hands_over(mode):
    tiny = np.float32([1e-40, -1e-40, 0.1, -0.7])
    module = tenon.compile(LITERALS)

    def everything():
        yield module.main([1e-40, 0.1, -0.7, 2**24 + 1])[0].tobytes()
        x = tk.placeholder((4,), tk.Fixed(16, 8), "x")
        table, rows = tk.constant(tiny), tk.constant([tiny])
        floats = tk.compute((4,), lambda i: table[i] + rows[0, i] + tiny[0])
        kernel = tk.build(tk.Schedule([x], [floats, tk.compute((4,), lambda i: x[i])]))
        yield from (result.tobytes() for result in kernel(tiny))

    with float_mode(mode):
        found = list(everything())
    assert found == list(everything())


def layers(count, first_width=8):
    """Each has a shape, and so kernels, of its own."""
    g = Graph()
    x = g.input("x", noise(1, first_width), ["n", first_width])
    for i in range(count):
        shape = (first_width + i % 199, first_width + (i + 1) % 199)
        x = g.op("Softmax", g.op("MatMul", x, np.ones(shape, np.float32)))
    return g.model(x).SerializeToString()


class Heap(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in [*"abcd", "mapped", *"fg", "used", *"ij"])


def allocated():
    gc.collect()
    heap = ctypes.CFUNCTYPE(Heap)(("mallinfo2", LIBC))()
    return heap.used + heap.mapped


def test_building_a_kernel_again_keeps_no_memory():
    a, r = tk.placeholder((64, 64), tk.Float(32)), tk.reduce_axis(64)
    s = tk.Schedule([a], [tk.compute((64, 64), lambda i, j: tk.sum(a[i, r] * a[r, j], axis=r))])

    def allocated_after(builds):
        for _ in range(builds):
            tk.emit(s, "loops")
        return allocated()

    before = allocated_after(10)
    assert allocated_after(60) - before < 60 * 400


def test_compiling_new_programs_keeps_no_memory():
    def allocated_after(models):
        for model in models:
            tenon.compile(model)
        return allocated()

    models = [layers(10, 8 + 11 * i) for i in range(12)]
    before = allocated_after(models[::3])
    assert allocated_after(models) - before < 4000 * len(models)


def long_kernel():
    y = x = tk.placeholder((64, 64), tk.Float(32), "x")
    for stage in range(150):
        y = tk.compute((64, 64), lambda i, j, y=y: tk.tanh(y[j, i]) + y[i, j], f"y{stage}")
    return tk.Schedule([x], [y])


@pytest.mark.parametrize(
    ("make", "compile"), [(lambda: layers(600), tenon.compile), (long_kernel, tk.build)]
)
def test_ctrl_c_stops_a_compilation(make, compile):
    threads = []

    def count_and_stop(*_):
        threads.append(len(os.listdir("/proc/self/task")))
        raise KeyboardInterrupt

    source = make()
    before = len(os.listdir("/proc/self/task"))
    with sigint_soon(count_and_stop), pytest.raises(KeyboardInterrupt):
        compile(source)
    # A handler runs after a compilation too, but then the compiler's threads have gone.
    assert threads[0] > before + 1
    assert tenon.compile(layers(1)).main(noise(2, 8)).shape == (2, 9)
