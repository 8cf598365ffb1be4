"""Tenon, through its Python package; and tenon-run, for memory."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

import tenon
from bench import flax_script, kernels, llm, onnx_models
from bench.machine import BUILD
from bench.workloads import Workload


def _programs(workload: Workload) -> dict[str, Any]:
    return workload.export() if workload.export else {workload.entry: workload.lower()}


def _params(workload: Workload) -> Path | dict[str, Any]:
    return workload.params_file or workload.params


def _arguments(workload: Workload) -> list[np.ndarray]:
    # The state is updated in place, so the same arrays serve every call.
    return [*workload.inputs, *jax.tree.leaves(workload.state)]


def call(
    workload: Workload, backend: Literal["native", "portable"] = "native"
) -> Callable[[], Any]:
    if workload.flax_task:
        return flax_script.step(workload.flax_task, "tenon")
    if workload.pytorch:
        from bench import pytorch_tasks  # only when it is wanted: it takes a while

        return pytorch_tasks.step(workload.pytorch, "tenon")
    if workload.onnx:
        rounds = workload.rounding == "bf16"
        main = tenon.compile(workload.onnx, precision="bf16" if rounds else "f32").main
        return lambda: main(*workload.inputs)
    if workload.schedule is not None:
        kernel = kernels.build(workload)
        return lambda: kernel(*workload.inputs)
    quantize = llm.quantization(workload.precision or "")
    module = tenon.compile(
        _programs(workload), _params(workload), quantize=quantize, backend=backend
    )
    if workload.prompt is not None:
        module.prefill(workload.prompt, np.int32(0), *jax.tree.leaves(workload.state))
    function, arguments = module.functions[workload.entry], _arguments(workload)
    return lambda: function(*arguments)


def compile(workload: Workload) -> Callable[[], Any]:
    if workload.flax_task:
        return flax_script.first_run(workload.flax_task, "tenon")
    if model := workload.onnx:
        return lambda: tenon.compile(model)
    program = _programs(workload)[workload.entry]
    text = program.mlir_module() if workload.export else program.as_text(debug_info=True)
    return lambda: tenon.emit(text, "module", _params(workload))


def first_call(workload: Workload) -> Callable[[], float] | None:
    from bench import pytorch_tasks

    return pytorch_tasks.first_call(workload.pytorch, "tenon") if workload.pytorch else None


def memory(workload: Workload) -> Callable[[], Any]:
    if model := workload.onnx:
        script = "import tenon\nmain = tenon.compile(model).main\nmain(**inputs)\nmain(**inputs)"
        return lambda: onnx_models.peak_bytes(model, script)
    module = tenon.emit(_programs(workload), "module", _params(workload))

    def peak_bytes() -> int:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "module.tenon").write_bytes(module)
            # GNU time, because a child of this process would start with this process's peak.
            command = ["time", "--format=%M", "--output=peak", str(BUILD / "tenon-run"), "run"]
            command += ["module.tenon", "--function", workload.entry]
            command += ["--params", str(workload.params_file)]
            for i, array in enumerate(_arguments(workload)):
                np.save(folder / f"{i}.npy", array)
                command += ["--input", f"{i}.npy"]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            return 1024 * int((folder / "peak").read_text())

    return peak_bytes
