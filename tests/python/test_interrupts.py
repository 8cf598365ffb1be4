"""Ctrl-C and forks, in the middle of a call."""

import contextlib
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from onnx import TensorProto, helper

import tenon
from onnx_graphs import Graph, ints
from processes import in_child, interrupt, sigint_soon
from tenon import kernel as tk

FOR_EVER = 2**62
COMPILED = ["native", "portable"]
BACKENDS = [*COMPILED, "reference"]


def counter(size=1, backend="native"):
    """`add` adds 1 to a global in each step, and calls `pause` after each, if it is asked to."""
    state = f"tensor<{size}xi32>"
    text = f"""
    ml_program.global private mutable @g(dense<0> : {state}) : {state}
    func.func public @add(%steps: tensor<i64>, %pauses: tensor<i1>) {{
      %g = ml_program.global_load @g : {state}
      %zero = stablehlo.constant dense<0> : tensor<i64>
      %one = stablehlo.constant dense<1> : tensor<i64>
      %ones = stablehlo.constant dense<1> : {state}
      %r:2 = stablehlo.while(%i = %zero, %a = %g) : tensor<i64>, {state}
      cond {{
        %c = stablehlo.compare LT, %i, %steps : (tensor<i64>, tensor<i64>) -> tensor<i1>
        stablehlo.return %c : tensor<i1>
      }} do {{
        %j = stablehlo.add %i, %one : tensor<i64>
        %b = stablehlo.add %a, %ones : {state}
        "stablehlo.if"(%pauses) ({{
          stablehlo.custom_call @pause() {{has_side_effect = true}} : () -> ()
          stablehlo.return
        }}, {{ stablehlo.return }}) : (tensor<i1>) -> ()
        stablehlo.return %j, %b : tensor<i64>, {state}
      }}
      ml_program.global_store @g = %r#1 : {state}
      return
    }}
    func.func public @read() -> {state} {{
      %g = ml_program.global_load @g : {state}
      return %g : {state}
    }}
    func.func public @clear() {{
      %zeros = stablehlo.constant dense<0> : {state}
      ml_program.global_store @g = %zeros : {state}
      return
    }}"""
    return tenon.compile(text, backend=backend)


class Pause:
    def __init__(self):
        self.has_begun, self.may_end = threading.Event(), threading.Event()

    def __call__(self):
        self.has_begun.set()
        self.may_end.wait()

    @contextlib.contextmanager
    def of_another_thread(self, module):
        thread = threading.Thread(target=module.add, args=(2, True))
        thread.start()
        self.has_begun.wait()
        try:
            yield
        finally:
            self.may_end.set()
            thread.join()


@pytest.fixture(autouse=True)
def pause():
    pause = Pause()
    tenon.register_function("pause", pause)
    yield pause
    tenon.unregister_function("pause")


TOO_LARGE_TO_SAVE = 3_000_000


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_interrupted_loop_leaves_the_globals_as_they_were(backend):
    module = counter(1000, backend)
    module.add(3, False)
    interrupt(module.add, FOR_EVER, False)
    module.add(1, False)
    assert set(module.read()) == {4}


def test_an_interruption_within_a_host_function_does_too():
    module = counter(1000)
    interrupt(module.add, 1, True)
    assert set(module.read()) == {0}


def test_a_torn_global_is_refused_until_it_is_replaced():
    module = counter(TOO_LARGE_TO_SAVE)
    interrupt(module.add, FOR_EVER, False)
    with pytest.raises(tenon.Error, match="'read' reads the global @g, which a call left partly"):
        module.read()
    module.clear()
    assert not module.read().any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_call_that_waits_for_its_turn_is_interrupted(backend, pause):
    module = counter(backend=backend)
    with pause.of_another_thread(module):
        interrupt(module.read)
    assert module.read() == 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_child_has_the_globals_from_before_another_threads_call(backend, pause):
    module = counter(backend=backend)
    module.add(5, False)
    with pause.of_another_thread(module):
        assert in_child(lambda: (module.add(1, False), module.read())[1]) == 6
    assert module.read() == 7


def test_a_child_is_refused_a_global_that_the_fork_tore(pause):
    module = counter(TOO_LARGE_TO_SAVE)
    with pause.of_another_thread(module):
        assert "partly written" in str(in_child(module.read))
    assert set(module.read()) == {2}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_handler_that_does_not_raise_runs_and_the_call_goes_on(backend):
    module, times = counter(backend=backend), []
    steps, seconds = 1000, 0
    while seconds < 0.05:
        steps, start = steps * 2, time.process_time()
        module.add(steps, False)
        seconds = time.process_time() - start
    module.clear()
    steps = min(int(steps / seconds * 0.6), 2**31 - 1)
    with sigint_soon(lambda *_: times.append(1)):
        module.add(steps, False)
        while not times:
            time.sleep(0.01)
    assert (times, module.read()) == ([1], steps)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_onnx_loop_before_a_size_that_depends_on_data(backend):
    body = Graph(prefix="b")
    body.input("i", ints(0)[0]), body.input("go", np.bool_(True)), body.input("y", np.ones(2, "f4"))
    outputs = body.op("Identity", "go"), body.op("Neg", "y")
    inner = body.graph(*outputs)
    inner.output[0].CopyFrom(helper.make_tensor_value_info(outputs[0], TensorProto.BOOL, []))
    g = Graph()
    y = g.op("Loop", g.input("n", ints(0)[0]), None, g.input("x", np.ones(2, "f4")), body=inner)
    main = tenon.compile(g.model(g.op("NonZero", y)), backend=backend).main
    interrupt(main, FOR_EVER, [0, 1])
    assert main(3, [0, 1]).tolist() == [[1]]


@pytest.mark.parametrize(("backend", "threads"), [*zip(BACKENDS, [1, 2, 1], strict=True)])
def test_one_huge_product(backend, threads):
    def total(x):
        column = lax.iota(np.float32, 1000 if backend == "reference" else 10**7) * x
        rows = jnp.broadcast_to(column, (len(column), len(column)))
        return jnp.sin(rows @ rows if backend == "reference" else rows - rows.T).sum()

    program = jax.jit(total).lower(np.float32(1))
    interrupt(tenon.compile(program, backend=backend, threads=threads).main, 1.0)


def spinner(rows):
    """Each row takes as long as its element is positive."""
    a = tk.placeholder((rows,), tk.Int(32), "a")
    with tk.stage("spin"), tk.for_(0, rows) as i, tk.while_(a[i] > 0):
        a[i] = a[i] | 1
    return tk.Schedule([a], [a])


@pytest.mark.parametrize("backend", COMPILED)
def test_a_kernels_endless_while(backend):
    kernel = tk.build(spinner(2), backend=backend)
    interrupt(kernel, [0, 1])
    assert kernel([0, -1]).tolist() == [0, -1]


def test_a_long_trial_of_a_kernel():
    a, k = tk.placeholder((1,), tk.Float(32), "a"), tk.reduce_axis(0, 2**36)
    total = tk.compute((1,), lambda i: tk.sum(tk.sin(a[i] * k), axis=k))
    interrupt(tk.tune, tk.Schedule([a], [total]), progress=False)
    interrupt(tk.measure_ranges, tk.Schedule([a], [total]), [1.0])


def test_a_child_can_compile_while_another_thread_was_compiling():
    x, is_done = np.ones((20, 20), np.float32), threading.Event()
    program = jax.jit(lambda x: jax.nn.softmax(x @ x)).lower(x).as_text()

    def keep_compiling():
        while not is_done.is_set():
            tenon.emit(program, "asm")

    thread = threading.Thread(target=keep_compiling)
    thread.start()
    try:
        for size in range(1, 6):
            time.sleep(0.01)
            assert in_child(lambda size=size: counter(size).read().size) == size
    finally:
        is_done.set()
        thread.join()
