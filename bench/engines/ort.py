"""ONNX Runtime at its best: fully optimized, with its fused operators and bound results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench import machine, onnx_graphs, onnx_models
from bench.workloads import Workload


def _open(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = machine.threads()
    return onnxruntime.InferenceSession(model, options)


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.onnx:
        session = _open(workload.onnx)
        names = [port.name for port in session.get_inputs()]
        return _bound(session, dict(zip(names, workload.inputs, strict=True)))
    written = onnx_graphs.write(workload)
    return _bound(_open(written[0]), written[1]) if written else None


def compile(workload: Workload) -> Callable[[], Any] | None:
    model = workload.onnx
    return (lambda: _open(model)) if model else None


def memory(workload: Workload) -> Callable[[], Any] | None:
    model = workload.onnx
    script = (
        "import onnxruntime\noptions = onnxruntime.SessionOptions()\n"
        f"options.intra_op_num_threads = {machine.threads()}\n"
        "run = onnxruntime.InferenceSession(model, options).run\n"
        "run(None, inputs)\nrun(None, inputs)"
    )
    return (lambda: onnx_models.peak_bytes(model, script)) if model else None


def _bound(session: Any, inputs: dict[str, np.ndarray]) -> Callable[[], Any]:
    results, binding = [port.name for port in session.get_outputs()], session.io_binding()
    outputs = session.run(results, inputs)
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name, array in zip(results, outputs, strict=True):
        binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(array))

    def run(_keep_alive: object = inputs) -> Any:
        session.run_with_iobinding(binding)
        return outputs[0]

    return run
