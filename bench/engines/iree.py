"""IREE at its best: static shapes, the host's CPU, -O3, data tiling, and weights as constants."""

import dataclasses
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx
from iree import compiler, runtime
from safetensors.numpy import load_file

from bench import machine, onnx_graphs
from bench.workloads import Workload

STACK_BYTES = 1 << 20
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # Its own layer norms exceed the default. Its limit on vectors stays, though it refuses some
    # products: with that raised, a small MLP was still compiling after 20 minutes.
    f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES}",
    "--iree-global-opt-enable-warn-on-uninitialized-values=false",  # they would break up the table
]

runtime.flags.parse_flags(
    f"--task_topology_group_count={machine.threads()}",
    f"--task_worker_stack_size={8 * STACK_BYTES}",  # the default overflows with such frames
)


def _import(workload: Workload, folder: Path) -> Path:
    """Writes the program as IREE reads it, with the inputs and the state as its arguments."""
    path = folder / "program.mlirbc"
    if workload.onnx:
        onnx.save(onnx_graphs.with_static_shapes(workload), folder / "model.onnx")
        tool = [sys.executable, "-m", "iree.compiler.tools.import_onnx", "--opset-version=20"]
        subprocess.run([*tool, folder / "model.onnx", "-o", path], check=True, capture_output=True)
        return path
    params = load_file(workload.params_file) if workload.params_file else workload.params
    params = jax.device_put(params)
    closed = dataclasses.replace(
        workload, function=lambda _, *inputs: workload.function(params, *inputs), params={}
    )
    module: Any = closed.lower().compiler_ir()
    with path.open("wb") as file:
        module.operation.write_bytecode(file)
    return path


def _compile(program: Path) -> bytes:
    return bytes(compiler.compile_file(str(program), extra_args=FLAGS))


def call(workload: Workload) -> Callable[[], Any]:
    with tempfile.TemporaryDirectory() as folder:
        module = runtime.load_vm_flatbuffer(
            _compile(_import(workload, Path(folder))), driver="local-task"
        )
    main = module["main_graph" if workload.onnx else "main"]
    to_device = functools.partial(runtime.asdevicearray, module._context.config.device)
    inputs = [to_device(x) for x in workload.inputs]
    if workload.state is None:
        return lambda: np.asarray(main(*inputs))

    state = [to_device(x) for x in jax.tree.leaves(workload.state)]

    def step() -> np.ndarray:
        nonlocal state
        result, *state = main(*inputs, *state)
        return np.asarray(result)

    return step


def compile(workload: Workload) -> Callable[[], Any]:
    """Like the others, it is not given the values of a JAX function's weights."""
    folder = tempfile.TemporaryDirectory()
    program = Path(folder.name, "program.mlir")
    program.write_text(workload.lower().as_text())
    return lambda _keep_alive=folder: _compile(program)  # type: ignore[misc]
