"""Modules, their functions and kernels, through pickle and copy.deepcopy."""

import copy
import multiprocessing
import pickle
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from commands import LEDGER, V, W, save_weights

import tenon
import tenon.kernel as tk
from onnx_graphs import Graph, noise

X = noise(2, 3)
PARAMS = {"w": W, "v": V}
DRAW = """func.func @main() -> tensor<8xf32> {
  %low = stablehlo.constant dense<0.0> : tensor<f32>
  %high = stablehlo.constant dense<1.0> : tensor<f32>
  %shape = stablehlo.constant dense<8> : tensor<1xi64>
  %y = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}"""
CALL = """func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %y = stablehlo.custom_call @twice(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}"""


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(params=[pickled, copy.deepcopy])
def duplicate(request):
    return request.param


def test_a_copy_has_the_weights_and_goes_on_from_the_same_state(duplicate, backend, tmp_path):
    file = save_weights(PARAMS, tmp_path / "w.safetensors")
    module = tenon.compile(LEDGER, file, backend=backend)
    file.write_bytes(b"")
    module.tally(5)
    twin = duplicate(duplicate(module))
    np.testing.assert_array_equal(twin.project(X), module.project(X))
    assert (twin.tally(1), twin.tally(1), module.tally(10)) == (106, 107, 115)


def test_functions_that_are_copied_together_share_a_module(duplicate, backend):
    module = tenon.compile(LEDGER, PARAMS, backend=backend)
    tally, twin = duplicate((module.tally, module))
    assert (tally(1), twin.tally(1), module.tally(1)) == (101, 102, 101)


def test_a_copy_keeps_its_settings_and_saves_the_same_file(duplicate, tmp_path):
    g = Graph()
    model = g.model(g.op("MatMul", g.input("x", X), W))
    limited = tenon.compile(LEDGER, PARAMS, quantize="int8", memory_limit=1 << 20)
    with pytest.raises(tenon.Error, match="the limit is 1"):
        duplicate(limited).project(noise(100_000, 3))
    for module in (limited, tenon.compile(model), tenon.compile(model, targets="arm64-ios")):
        module.save(tmp_path / "a")
        duplicate(module).save(tmp_path / "b")
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_copy_draws_its_own_numbers_unless_there_is_a_seed(backend):
    for seed in (None, 7):
        module = tenon.compile(DRAW, backend=backend, seed=seed)
        module.main()
        assert np.array_equal(pickled(module).main(), module.main()) == (seed is not None)


def test_a_copy_waits_for_its_host_functions():
    tenon.register_function("twice", lambda x: 2 * x)
    data = pickle.dumps(tenon.compile(CALL))
    tenon.unregister_function("twice")
    main = pickled(pickle.loads(data).main)
    tenon.register_function("twice", lambda x: x + x)
    np.testing.assert_array_equal(main(X), 2 * X)
    tenon.unregister_function("twice")


def test_a_kernel_keeps_its_formats(duplicate):
    x = tk.placeholder((2,), tk.Fixed(12, 4))
    kernel = tk.build(tk.Schedule([x], [tk.compute((2,), lambda i: x[i] + x[i])]))
    for function in (kernel, kernel.module.main):
        assert duplicate(function)([1.5, -2.25]).tolist() == [3, -4.5]


def test_only_a_kernel_that_has_its_schedule_can_become_part_of_a_module():
    x = tk.placeholder((2, 3), tk.Float(32))
    kernel = tk.build(tk.Schedule([x], [tk.compute((2, 3), lambda i, j: x[i, j] * 2)]))
    module = tenon.compile(CALL, kernels={"twice": copy.deepcopy(kernel)})
    np.testing.assert_array_equal(pickled(module).main(X), 2 * X)
    with pytest.raises(tenon.Error, match="build it again"):
        tenon.compile(CALL, kernels={"twice": pickled(kernel)})
    with pytest.raises(tenon.Error, match=r"save.*tenon\.load"):
        pickle.dumps(tenon.compile(CALL, kernels={"twice": kernel}, backend="reference"))


def test_a_spawned_worker_calls_a_function():
    module = tenon.compile(LEDGER, PARAMS)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(pool.submit(module.project, X).result(), module.project(X))


def test_a_module_is_freed_without_the_cycle_collector():
    module = tenon.compile(LEDGER, PARAMS)
    alive = weakref.ref(module._executable)
    del module
    assert alive() is None
